"""A log's table on its way to a `Log`: first its rows and roles, then its labels and codes."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from fdbn import binning
from fdbn.common.arrays import Floats, Ints
from fdbn.errors import InputError, listing
from fdbn.log import Log
from fdbn.reading.log import bins
from fdbn.reading.log.actions import joined
from fdbn.reading.log.coding import fill_from_neighbours, gather
from fdbn.reading.log.guesses import (
    FEW_VALUES,
    Numeric,
    is_measurement,
    mostly_numbers,
    refuse_clock,
    refuse_doubtful,
    why_not_state,
)
from fdbn.reading.log.options import ReadingOptions, as_list, is_none
from fdbn.reading.log.roles import assign_roles, describe, expected_names
from fdbn.reading.log.sequence import arrange
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import (
    ANY_GAP_WORD,
    chances,
    numbers,
    parse,
    without_gap_words,
    without_given,
    without_words,
)
from fdbn.reading.tables.sources import Source, load_table
from fdbn.reading.variables import (
    encode,
    gap_words_in,
    labels_of,
    lookup,
    note_words,
    refuse_slips,
    unite,
    without_gaps,
)
from fdbn.space import MISSING, Space, Variable


@dataclass
class Listing:
    """What the baseline and reward tables say of one variable: `columns`, or a whole `variable`."""

    columns: list[Column] = field(default_factory=list)
    variable: Variable | None = None

    @property
    def labels(self) -> set[str]:
        texts = [text for column in self.columns for text in labels_of(column)]
        return {*texts, *(self.variable.labels if self.variable else ())}


@dataclass(frozen=True)
class _Cells:
    """A variable's codes in the table's rows, its numbers in the transitions, and its gaps."""

    now: Ints
    later: Ints
    raw: list[Floats]
    empty: int
    filled: int


class LogTable:
    """A log whose variables are not final yet, since other tables may add to their values."""

    def __init__(self, source: Source, options: ReadingOptions) -> None:
        table = load_table(source, "the log", expected_names(options))
        self.origin, self._options = table.origin, options
        given = [] if is_none(options.missing) else as_list(options.missing)
        table.columns[:] = [without_given(column, given) for column in table.columns]
        self._gap_words = gap_words_in(table.columns) | table.origin.gap_words
        self._roles = roles = assign_roles(table, options)
        self._columns = {
            name: [column, *([roles.next_state[name]] if roles.next_state else [])]
            for name, column in roles.state.items()
        }
        self.names = list(roles.state)
        self.unused = [column.name for column in roles.unused]
        self.action_names = [column.name for column in roles.action]
        self.reward_names = [column.name for column in [roles.reward] if column]
        self.actions = unite("action", [joined(roles.action)], []).labels
        self.sure_actions = [a for a in self.actions if not re.fullmatch(ANY_GAP_WORD, a)]

    def _without_gaps(self, column: Column, listed: Collection[str]) -> Column:
        if self._options.missing is not None:
            return column
        return without_gaps(column, self._gap_words, listed)

    def settle(self, listings: dict[str, Listing], listed: Listing) -> tuple[Space, Variable]:
        """The state variables and the actions, given what other tables list of each."""
        roles = self._roles
        self._arrange(listed.labels)
        if not len(self._transitions.rows):
            raise InputError(
                f"{self.origin.name} has no transitions. {' '.join(self.origin.notes)} A "
                "transition needs an action and a next state: check --action, --episode and "
                "--step. If nothing follows a decision, give it 1 in a column 'terminated'."
            )
        requests = bins.requests(self._options.bins, self.names)
        if not roles.chosen:
            self._drop_identifiers({*listings, *requests})
        if self.unused and not roles.chosen:
            self.origin.note(f"Did not use: {listing(map(repr, self.unused))}.")
        if not self._columns:
            raise InputError(
                f"{self.origin.name} has no state variables. {' '.join(self.origin.notes)} "
                "Name their columns with --state."
            )
        variables = [self._variable(n, listings.get(n, Listing()), requests) for n in self._columns]
        known = listed.variable.labels if listed.variable else ()
        return Space(tuple(variables)), unite("action", [self._action], listed.columns, known)

    def _arrange(self, listed: Collection[str]) -> None:
        roles, late, noted = self._roles, self._options.late_reward, len(self.origin.notes)
        action = joined([self._without_gaps(part, listed) for part in roles.action])
        refuse_slips([action], listed)
        self._action, self._transitions = action, arrange(roles, action.codes != MISSING, late)
        # A word such as None that only ever ends a panel's episodes marks their closing rows.
        closing = action.matches(ANY_GAP_WORD) & ~np.isin(action.texts, list(listed))
        if closing.any() and not roles.next_state and self._options.missing is None:
            last = action.codes[self._transitions.closings]
            closing &= np.bincount(last[last != MISSING], minlength=len(closing)) == action.counts
            if closing.any():
                del self.origin.notes[noted:]
                self._action = without_words(action, closing)
                self._transitions = arrange(roles, self._action.codes != MISSING, late)

    def _drop_identifiers(self, wanted: Collection[str]) -> None:
        has_step = bool(self._roles.step) or self._options.step is not None
        for name, (column, *later) in list(self._columns.items()):
            if name in wanted:
                continue
            if not (later or has_step):
                refuse_clock(column, self._transitions)
            if reason := why_not_state(column, self._transitions):
                del self._columns[name]
                self.origin.note(f"Left {name!r} out of the state: it {reason}. See --state.")
            elif not later:
                refuse_doubtful(column)

    def _variable(self, name: str, listed: Listing, requests: dict[str, bins.Request]) -> Variable:
        labels = listed.labels
        columns = self._columns[name] = [self._without_gaps(c, labels) for c in self._columns[name]]
        if not any(len(column.values) for column in columns):
            columns[0].require_filled("The column has no values: leave it out with --state.")
        request = requests[name] if name in requests else self._default_bins(name, listed)
        if request is None:
            refuse_slips(columns, labels)
            note_words(columns[0], labels)
            known = listed.variable.labels if listed.variable else ()
            return unite(name, columns, listed.columns, known)

        columns = self._columns[name] = [without_gap_words(column) for column in columns]
        how = "at the given edges"
        if isinstance(request, int):
            fix = f"{name!r} is binned: correct the cell or empty it, or pass --bins {name}=none."
            values = np.concatenate([numbers(column, fix) for column in columns])
            how = "by quantiles"
            request = binning.quantile_edges(values, self._weights(columns), request)
        variable = binning.binned(name, request)
        if name in requests:
            self.origin.note(f"Binned {name!r} {how}: {listing(variable.labels, 20)}.")
        return variable

    def _default_bins(self, name: str, listed: Listing) -> bins.Request:
        columns = self._columns[name]
        if labels := listed.labels:
            # A table of bins sets the edges for a log of raw numbers. Other values are codes.
            edges = listed.variable.edges if listed.variable else binning.edges_in(labels)
            raw = edges is not None and any(np.isfinite(parse(column)).any() for column in columns)
            return edges if raw else None
        now, later = columns[0], columns[-1]
        if len(now.values) <= FEW_VALUES or not mostly_numbers(now):
            return None
        if is_measurement(Numeric(now, later, parse(now), parse(later)), self._transitions):
            return binning.DEFAULT_BINS
        self.origin.note(
            f"Kept all {len(now.values):,} values of {name!r}, which look like codes. "
            f"If near values mean nearly the same, pass --bins {name}={binning.DEFAULT_BINS}."
        )
        return None

    def _weights(self, columns: Sequence[Column]) -> Floats:
        """How often each value is a transition's state or next state: the same in either form."""
        rows, next_rows = self._transitions.rows, self._transitions.next_rows
        now, later = (
            np.bincount(codes[codes != MISSING], minlength=len(column.values))
            for column, codes in (
                (columns[0], columns[0].codes[rows]),
                (columns[-1], columns[-1].codes[next_rows[next_rows != MISSING]]),
            )
        )
        return (np.concatenate([now, later]) if len(columns) > 1 else now + later).astype(float)

    def where(self, transition: int) -> str:
        return self.origin.at(self._transitions.rows[transition])

    def _cells(self, variable: Variable, mend: bool) -> _Cells:
        """A variable's cells now and later, which uses up its columns."""
        columns = self._columns.pop(variable.name)
        codes = [encode(column, variable) for column in columns]
        raw = []
        if variable.edges is not None:
            parsed = [parse(column) for column in columns]
            if all(np.isfinite(values).all() for values in parsed):
                raw = [c.spread(values, np.nan) for c, values in zip(columns, parsed, strict=True)]
        empty, filled = sum(int((part == MISSING).sum()) for part in codes), 0
        found = self._transitions
        if mend and empty:
            cells = raw or [np.where(part == MISSING, np.nan, part) for part in codes]
            if filled := fill_from_neighbours(cells[0], cells[1], found):
                for part, full in zip(codes, cells, strict=True):
                    new = (part == MISSING) & ~np.isnan(full)
                    part[new] = (
                        np.digitize(full[new], variable.edges or (), True) if raw else full[new]
                    )
        if raw:
            later = np.where(found.next_rows == MISSING, np.nan, raw[-1][found.next_rows])
            raw = [raw[0][found.rows], later]
        return _Cells(codes[0], codes[-1], raw, empty, filled)

    def log(self, space: Space, actions: Variable) -> Log:
        """The log in codes. This uses up the table, to keep the peak of memory low."""
        found, roles, layout = self._transitions, self._roles, describe(self._roles)
        mend = bool(roles.next_state and (roles.episode or roles.step))
        panel = not roles.next_state
        propensity = chances(roles.propensity)[found.rows] if roles.propensity else None
        del self._roles, roles
        pa.default_memory_pool().release_unused()
        coded = [self._cells(variable, mend) for variable in space.variables]
        empty = [cells.empty for cells in coded]
        where = listing(f"{name} {n:,}" for name, n in zip(space.names, empty, strict=True) if n)
        self.origin.count(sum(empty), "empty state cell", f"Found {{}}: {where}.")
        sentence = "Filled {} from the same state in the adjoining row."
        self.origin.count(sum(cells.filled for cells in coded), "empty cell", sentence)
        now, later = [cells.now for cells in coded], [cells.later for cells in coded]
        raw = {
            side * len(space) + place: numbers
            for place, cells in enumerate(coded)
            for side, numbers in enumerate(cells.raw)
        }
        del coded
        starts = gather(now, found.openings) if len(found.openings) > 1 else None
        state = gather(now, found.rows)
        del now
        next_state = gather(later, found.next_rows)
        del later
        if panel:
            next_state[found.next_rows == MISSING] = MISSING
        taken = lookup(self._action, actions).astype(np.int64)
        return Log(
            space,
            actions.labels,
            state,
            taken[self._action.codes[found.rows]],
            found.reward,
            next_state,
            found.terminated,
            found.episode.astype(np.int64),
            found.step,
            self.origin.name,
            tuple(self.origin.notes),
            {"source": self.origin.form, "rows": f"{len(self.origin.rows):,}", **layout},
            None if starts is None else starts[(starts != MISSING).any(axis=1)],
            dict(sorted(raw.items())),
            propensity,
            found.clock,
        )
