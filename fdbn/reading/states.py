"""Tables of states, and a policy's answer for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.errors import listing
from fdbn.policy import Policy, deferred
from fdbn.reading.tables.column import Column, counted
from fdbn.reading.tables.numbers import parse
from fdbn.reading.tables.sources import Source, load_table
from fdbn.reading.tables.table import Table
from fdbn.reading.variables import encode, lookup
from fdbn.situations import Situations
from fdbn.space import CODE, MISSING, Space


def state_table(source: Source, names: Sequence[str]) -> Table:
    return load_table(source, "the table of states", names, aligned=True)


def _state_columns(table: Table, names: Sequence[str], needed: Sequence[str]) -> dict[str, Column]:
    found = table.pick(names)
    for name in needed:
        if name not in found:
            raise table.lacks(name, f"It needs these variables: {listing(needed, 25)}.")
    table.others(list(found.values()))
    return found


def read_states(source: Source, space: Space) -> Ints:
    """The codes (row, variable) of a table in which every cell is a known value."""
    columns = _state_columns(state_table(source, space.names), space.names, space.names).values()
    for column in columns:
        column.require_filled("Give every variable a value.")
    codes = [encode(column, v) for column, v in zip(columns, space.variables, strict=True)]
    return np.stack(codes, axis=1).astype(CODE)


@dataclass(frozen=True)
class Answer:
    """`chances` (row, action) for the states in `columns`.

    `gaps` are the rows with an empty cell or a new value in a column that the policy needs.
    """

    policy: Policy
    columns: dict[str, Column]
    situations: Situations
    chances: Floats
    gaps: Bools

    def gaps_in_words(self) -> str:
        """How many rows had a gap, and what they got."""
        chances, otherwise = self.chances[self.gaps], self.policy.otherwise
        left = deferred(chances) > 1 - 1e-9
        usual: Any = np.zeros(len(chances), dtype=bool)
        if otherwise is not None:
            usual = np.isclose(chances, otherwise.at(self.situations.take(self.gaps))).all(axis=1)
        fates = {
            "got as_today": left,
            "followed the baseline": usual & ~left,
            "got the policy's own answer": ~usual & ~left,
        }
        told = ", ".join(f"{rows.sum():,} {fate}" for fate, rows in fates.items() if rows.any())
        return f"Found {counted(len(chances), 'row')} with an empty cell or a new value: {told}."


def column_names(policy: Policy) -> list[str]:
    """The columns that a table of states may have for `policy`."""
    return [*policy.space.names, *([policy.clock.name] if policy.clock else [])]


def probabilities(policy: Policy, source: Source) -> pd.DataFrame:
    table = policy.frame(answer(policy, state_table(source, column_names(policy))).chances)
    return table.set_axis(source.index) if isinstance(source, pd.DataFrame) else table


def answer(policy: Policy, table: Table) -> Answer:
    """What a policy does in a table of states. Where it cannot say, today's practice decides."""
    space, clock, needed = policy.space, policy.clock, list(policy.depends_on())
    columns = _state_columns(table, column_names(policy), [space.names[x] for x in needed])
    codes = np.full((len(table), len(space)), MISSING, dtype=CODE, order="F")
    values = np.full(codes.shape, np.nan, order="F")
    for x, variable in enumerate(space.variables):
        if column := columns.get(variable.name):
            found = lookup(column, variable)
            numbers = Space((variable,)).values(found[:, None], {})[:, 0]
            if variable.numbers is not None or variable.edges is not None:
                raw = parse(column)
                numbers = np.where(np.isfinite(raw), raw, numbers)
            codes[:, x] = column.spread(found, MISSING)
            values[:, x] = column.spread(numbers, np.nan)
    time = np.zeros(len(table), dtype=int)
    if clock:
        if clock.name not in columns:
            fix = f"The policy depends on the step, so add it. It starts at {clock.first:g}."
            raise table.lacks(clock.name, fix)
        column = columns[clock.name]
        steps = np.round((column.spread(parse(column), np.nan) - clock.first) / clock.stride)
        time = np.where((steps >= 0) & (steps < 2**31), steps, -1).astype(int)
    situations = Situations(codes, values, time)
    gaps = (codes[:, needed] == MISSING).any(axis=1) | (time < 0)
    chances = policy.at(situations)
    # The shares of a mixture add up to 0.9999999999999998, which a test for 1 would miss.
    return Answer(policy, columns, situations, np.where(chances > 1 - 1e-12, 1.0, chances), gaps)
