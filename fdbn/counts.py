"""Counts of one variable's next values, and the estimates that follow from them."""

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.cpd import table_shape
from fdbn.space import MISSING, Space


class Counts:
    """`table` (row of `parents`, next value of `variable`), which grows as transitions arrive."""

    def __init__(self, space: Space, variable: int, parents: tuple[int, ...]) -> None:
        self.space, self.variable, self.parents = space, variable, parents
        self.table: Ints = np.zeros(table_shape(space, variable, parents), dtype=np.int64)
        self._shape = space.shape([*parents, variable])

    def add(self, slots: Ints) -> "Counts":
        """Count transitions (row, slot). One with an empty cell in this family is passed over."""
        family = [*self.parents, len(self.space) + self.variable]
        codes = slots[:, family]
        whole = codes[(codes != MISSING).all(axis=1)]
        np.add.at(self.table.reshape(-1), np.ravel_multi_index(tuple(whole.T), self._shape), 1)
        return self

    def estimate(self) -> Floats:
        return backed_off(self.table, self.space.shape(self.parents))


def backed_off(counts: Ints, parent_sizes: tuple[int, ...]) -> Floats:
    """Maximum-likelihood rows of `counts` (row, value).

    A row with no data drops its parents, last first, until it has some; with none at all it is
    uniform.
    """
    table = np.empty(counts.shape)
    back_off(np.ascontiguousarray(counts), np.array(parent_sizes, dtype=np.int64), table)
    return table


@kernel
def back_off(counts: Ints, parent_sizes: Ints, table: Floats) -> None:
    """Fill `table` as `backed_off` does. Rows that share their first parents form a block."""
    values = counts.shape[1]
    pooled = np.zeros((len(parent_sizes) + 1, values))
    totals = row_totals(counts)
    before = np.concatenate((np.zeros(1, dtype=np.int64), np.cumsum(totals)))
    # Blocks still to fill, depth first: (first row, rows, parents fixed).
    blocks = [(0, len(counts), 0)]
    while blocks:
        first, rows, depth = blocks.pop()
        total = before[first + rows] - before[first]
        for value in range(values):
            if total:
                seen = 0
                for row in range(first, first + rows):
                    seen += counts[row, value]
                pooled[depth, value] = seen / total
            else:
                pooled[depth, value] = pooled[depth - 1, value] if depth else 1 / values
        if total and rows > 1:
            part = rows // parent_sizes[depth]
            for start in range(first, first + rows, part):
                blocks.append((start, part, depth + 1))
        else:
            for row in range(first, first + rows):
                for value in range(values):
                    table[row, value] = pooled[depth, value]


@kernel
def row_totals(counts: Ints) -> Ints:
    """`counts.sum(axis=1)`, which NumPy is slow at when rows are short."""
    totals = np.zeros(len(counts), dtype=np.int64)
    for row in range(len(counts)):
        for value in range(counts.shape[1]):
            totals[row] += counts[row, value]
    return totals
