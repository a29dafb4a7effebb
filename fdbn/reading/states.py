"""Tables of states, and a policy's answer for them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints
from fdbn.errors import listing
from fdbn.log import Clock
from fdbn.policy import Policy
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import parse
from fdbn.reading.tables.sources import Source, load_table
from fdbn.reading.variables import encode, labels_of, lookup
from fdbn.situations import Situations
from fdbn.space import MISSING, Space


def _state_columns(source: Source, space: Space, clock: Clock | None = None) -> list[Column]:
    """The variables' columns and, with a `clock`, the step's."""
    names = [*space.names, *([clock.name] if clock else [])]
    table = load_table(source, "the table of states", names, aligned=True)
    found = table.pick(names)
    for name in space.names:
        if name not in found:
            raise table.lacks(name, f"It needs every state variable: {listing(space.names, 25)}.")
    if clock and clock.name not in found:
        fix = f"The policy depends on the time left. The first step is {clock.first:g}."
        raise table.lacks(clock.name, fix)
    table.others(list(found.values()))
    return [found[name] for name in names]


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
    table = policy.frame(answer(policy, source).chances)
    return table.set_axis(source.index) if isinstance(source, pd.DataFrame) else table


def answer(policy: Policy, source: Source) -> Answer:
    """What a policy does in a table of states. Where it cannot say, today's practice decides."""
    space, clock = policy.space, policy.clock
    columns = _state_columns(source, space, clock)
    pairs = list(zip(columns, space.variables, strict=False))
    codes = np.stack([c.spread(lookup(c, v), MISSING) for c, v in pairs], axis=1)
    values = space.values(codes, {})
    for x, (column, variable) in enumerate(pairs):
        if variable.numbers is not None:
            raw = column.spread(parse(column), np.nan)
            values[:, x] = np.where(np.isfinite(raw), raw, values[:, x])
    time = np.zeros(len(codes), dtype=int)
    if clock:
        steps = (columns[-1].spread(parse(columns[-1]), np.nan) - clock.first) / clock.stride
        time = np.where(np.abs(steps) < 2**31, steps.round(), -1).astype(int)
    origin, unknown = columns[0].origin, np.isnan(values).any(axis=1) | (time < 0)
    origin.count(unknown.sum(), "state", "Found {} with an empty cell or a new value.")
    return Answer(columns, policy.at(Situations(codes, values, time)), origin.notes)
