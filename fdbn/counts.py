"""Counts of one variable's next values, and the estimates that follow from them."""

import numpy as np

from fdbn.arrays import Floats, Ints
from fdbn.cpd import table_shape
from fdbn.space import MISSING, Space


class Counts:
    """`table` (row of `parents`, next value of `variable`), which grows as transitions arrive."""

    def __init__(self, space: Space, variable: int, parents: tuple[int, ...]) -> None:
        self.space, self.variable, self.parents = space, variable, parents
        self.table: Ints = np.zeros(table_shape(space, variable, parents), dtype=np.int64)

    def add(self, slots: Ints) -> "Counts":
        """Count transitions (row, slot). One with an empty cell in this family is passed over."""
        family = [*self.parents, len(self.space) + self.variable]
        cells = self.space.rows(family, slots)
        whole = (slots[:, family] != MISSING).all(axis=1)
        np.add.at(self.table.reshape(-1), cells[whole], 1)
        return self

    def estimate(self) -> Floats:
        return backed_off(self.table, self.space.shape(self.parents))


def backed_off(counts: Ints, parent_sizes: tuple[int, ...]) -> Floats:
    """Maximum-likelihood rows of `counts` (row, value).

    A row with no data drops its parents, last first, until it has some; with none at all it is
    uniform.
    """
    totals = counts.sum(axis=1, keepdims=True)
    if totals.all():
        return counts / totals
    if not parent_sizes:
        return np.full(counts.shape, 1 / counts.shape[1])
    last = parent_sizes[-1]
    coarse = backed_off(counts.reshape(-1, last, counts.shape[1]).sum(axis=1), parent_sizes[:-1])
    return np.divide(counts, totals, out=np.repeat(coarse, last, axis=0), where=totals > 0)
