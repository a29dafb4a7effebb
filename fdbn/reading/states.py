"""Tables of states, and a policy's answer for them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints
from fdbn.errors import InputError, listing
from fdbn.policy import Policy
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.sources import Source, load_table
from fdbn.reading.variables import encode, labels_of, lookup
from fdbn.space import MISSING, Space


def _state_columns(source: Source, space: Space) -> list[Column]:
    table = load_table(source, "the table of states", space.names, aligned=True)
    found = table.pick(space.names)
    for name in space.names:
        if name not in found:
            raise table.lacks(name, f"It needs every state variable: {listing(space.names, 25)}.")
    table.others(list(found.values()))
    return list(found.values())


def read_states(source: Source, space: Space) -> Ints:
    """The codes (row, variable) of a table in which every cell is a known value."""
    columns = _state_columns(source, space)
    for column in columns:
        column.require_filled("Give every variable a value.")
    codes = [encode(column, v) for column, v in zip(columns, space.variables, strict=True)]
    return np.stack(codes, axis=1).astype(np.int16)


@dataclass(frozen=True)
class Answer:
    """`chances` (row, action) for the states in `columns`, and `notes` on how they were read."""

    columns: list[Column]
    chances: Floats
    notes: list[str]

    def states(self) -> pd.DataFrame:
        """The states as they were written."""
        cells = (c.spread(np.array(labels_of(c), dtype=object), None) for c in self.columns)
        return pd.DataFrame(dict(enumerate(cells)))


def probabilities(policy: Policy, source: Source) -> pd.DataFrame:
    index = source.index if isinstance(source, pd.DataFrame) else None
    return pd.DataFrame(answer(policy, source).chances, columns=list(policy.actions), index=index)


def answer(policy: Policy, source: Source) -> Answer:
    """What a policy does in a table of states.

    With an empty cell or a value never seen, the state goes to the policy's `otherwise`, the
    baseline, which can answer if it does not depend on that variable.
    """
    space = policy.space
    columns = _state_columns(source, space)
    parts = [c.spread(lookup(c, v), MISSING) for c, v in zip(columns, space.variables, strict=True)]
    codes = np.stack(parts, axis=1)
    chances = np.zeros((len(codes), len(policy.actions)))
    waiting = np.arange(len(codes))
    current: Policy | None = policy
    while current is not None and len(waiting):
        needed = list(current.depends_on())
        able = waiting[(codes[waiting][:, needed] != MISSING).all(axis=1)]
        # A gap that is left does not matter to this policy, so any value serves.
        states = codes[able].clip(0)
        covered = current.covers(states)
        if covered.any():
            chances[able[covered]] = current(states[covered])
        waiting = np.setdiff1d(waiting, able[covered], assume_unique=True)
        current = current.otherwise
    if len(waiting):
        raise _no_answer(space, columns, codes[waiting[0]], waiting[0], needed)
    origin, incomplete = columns[0].origin, (codes == MISSING).any(axis=1)
    origin.count(
        incomplete.sum(), "state", "Followed the baseline in {} with an empty or new value."
    )
    return Answer(columns, chances, origin.notes)


def _no_answer(
    space: Space, columns: list[Column], state: Ints, row: int, needed: list[int]
) -> InputError:
    where = columns[0].origin.at(row)
    gaps = [place for place in needed if state[place] == MISSING]
    if not gaps:
        return InputError(
            f"{where}: the policy has no row for {space.describe(state)}, where the log never "
            "acts. Add that state to the baseline, or act there as you did before."
        )
    column, variable = columns[gaps[0]], space.variables[gaps[0]]
    values = "a number" if variable.edges is not None else f"one of: {listing(variable.labels)}"
    cell = column.cell(row)
    problem = f"the log never showed the value {cell!r}" if cell else "the cell is empty"
    return InputError(
        f"{where}, column {column.name!r}: {problem}, and the baseline is not known there. "
        f"Act there as you did before, or give {values}."
    )
