"""Counting with the structure given."""

from abc import abstractmethod

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.counts import Counts, row_totals
from fdbn.cpd import CPD, Doubt, table_shape
from fdbn.learners.kwik.tables import COUNTERS
from fdbn.learners.kwik.thresholds import Thresholded
from fdbn.space import Space

Structure = list[list[tuple[int, ...]]]


class FixedStructure(Thresholded):
    """Maximum-likelihood tables over parents that do not change."""

    @abstractmethod
    def structure(self) -> Structure:
        """The parents' slots for each action and variable."""

    @abstractmethod
    def derived_counts(self, accuracy: float, parameters: int) -> list[int]:
        """The theory's count threshold for each variable."""

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        super().start(space, actions)
        families = [list(enumerate(parents)) for parents in self.structure()]
        shapes = [table_shape(space, *family) for row in families for family in row]
        cells = sum(rows * values for rows, values in shapes)
        limits.require(cells, COUNTERS, "cells in the tables", "Use the default learner.")
        self._counts = [[Counts(space, *family) for family in row] for row in families]
        self._needed = [self.min_count] * len(space)
        if self.accuracy is not None:
            self._needed = self.derived_counts(self.accuracy, cells)
            self.min_count = max(self._needed)

    def observe(self, action: int, slots: Ints) -> None:
        for counts in self._counts[action]:
            counts.add(slots)

    def network(self, action: int) -> tuple[CPD, ...]:
        return tuple(map(self._cpd, self._counts[action]))

    def estimate(self, counts: Counts) -> Floats:
        return counts.estimate()

    def _cpd(self, counts: Counts) -> CPD:
        return counted_cpd(counts, self.estimate(counts), self._needed[counts.variable])


def counted_cpd(counts: Counts, table: Floats, needed: int) -> CPD:
    """A CPD whose rows are known once their state has been seen `needed` times."""
    now = counts.space.count(slot for slot in counts.parents if slot < len(counts.space))
    # The threshold is on the state's count: the next values of others only split it up.
    few = row_totals(counts.table.reshape(now, -1)) < needed
    doubt = (few * Doubt.FEW_DATA.value).astype("int8").repeat(len(counts.table) // now)
    return CPD(counts.variable, counts.parents, table, counts.table.copy(), doubt)
