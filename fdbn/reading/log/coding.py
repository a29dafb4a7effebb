"""From a table's columns to the arrays of a `Log`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.progress import track
from fdbn.errors import listing
from fdbn.log import Log
from fdbn.reading.log.sequence import Transitions
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import parse
from fdbn.reading.variables import encode, lookup
from fdbn.space import CODE, MISSING, Space, Variable

_BLOCK = 2**14


@dataclass(frozen=True)
class _Cells:
    """A variable's codes in the table's rows, its numbers in the transitions, and its gaps."""

    now: Ints
    later: Ints
    raw: list[Floats]
    empty: int
    filled: int


def coded_log(
    space: Space,
    actions: Variable,
    columns: dict[str, list[Column]],
    action: Column,
    found: Transitions,
    mend: bool,
) -> Log:
    """The log, which uses up `columns`. With `mend`, neighbouring rows fill each other's gaps."""
    origin, variables = action.origin, track(space.variables, "Coding", len(space))
    coded = [_cells(variable, columns.pop(variable.name), found, mend) for variable in variables]
    empty = [cells.empty for cells in coded]
    where = listing(f"{name} {n:,}" for name, n in zip(space.names, empty, strict=True) if n)
    origin.count(sum(empty), "empty state cell", f"Found {{}}: {where}.")
    sentence = "Filled {} from the same state in the adjoining row."
    origin.count(sum(cells.filled for cells in coded), "empty cell", sentence)
    now, later = [cells.now for cells in coded], [cells.later for cells in coded]
    raw = {
        side * len(space) + place: numbers
        for place, cells in enumerate(coded)
        for side, numbers in enumerate(cells.raw)
    }
    del coded
    starts = _gather(now, found.openings) if len(found.openings) > 1 else None
    state = _gather(now, found.rows)
    del now
    next_state = _gather(later, found.next_rows)
    next_state[found.next_rows == MISSING] = MISSING
    return Log(
        space,
        actions.labels,
        state,
        lookup(action, actions).astype(np.int64)[action.codes[found.rows]],
        found.reward,
        next_state,
        found.terminated,
        found.episode.astype(np.int64),
        found.step,
        origin.name,
        tuple(origin.notes),
        openings=None if starts is None else starts[(starts != MISSING).any(axis=1)],
        raw=dict(sorted(raw.items())),
        clock=found.clock,
    )


def _cells(variable: Variable, columns: list[Column], found: Transitions, mend: bool) -> _Cells:
    codes, raw = [encode(column, variable) for column in columns], []
    if variable.edges is not None:
        parsed = [parse(column) for column in columns]
        if all(np.isfinite(values).all() for values in parsed):
            raw = [c.spread(values, np.nan) for c, values in zip(columns, parsed, strict=True)]
    empty, filled = sum(int((part == MISSING).sum()) for part in codes), 0
    if mend and empty:
        cells = raw or [np.where(part == MISSING, np.nan, part) for part in codes]
        filled = _fill_from_neighbours(cells[0], cells[1], found)
        for part, full in zip(codes, cells, strict=True):
            new = (part == MISSING) & ~np.isnan(full)
            part[new] = np.searchsorted(variable.edges or (), full[new]) if raw else full[new]
    if raw:
        later = np.where(found.next_rows == MISSING, np.nan, raw[-1][found.next_rows])
        raw = [raw[0][found.rows], later]
    return _Cells(codes[0], codes[-1], raw, empty, filled)


def _gather(columns: Sequence[Ints], rows: Ints) -> Ints:
    """The codes (row, column) at `rows`, built in blocks that fit the processor's cache."""
    codes = np.empty((len(rows), len(columns)), dtype=CODE)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK].astype(np.intp)
        codes[start : start + _BLOCK] = np.array([column[block] for column in columns]).T
    return codes


def _fill_from_neighbours(now: Floats, following: Floats, found: Transitions) -> int:
    """Fill the gaps in a variable's pair of columns, and count them.

    The transition form writes most states twice, so one copy can stand in for the other. That is
    done only for a variable whose copies never disagree.
    """
    follows = (np.diff(found.step) == 1) & (np.diff(found.episode) == 0) & ~found.terminated[:-1]
    earlier, later = found.rows[:-1][follows], found.rows[1:][follows]
    left, right = following[earlier], now[later]
    if (np.abs(left - right) > 0).any():
        return 0
    following[earlier] = now[later] = np.fmax(left, right)
    return int((np.isnan(left) != np.isnan(right)).sum())
