"""One action's transitions, merged by state."""

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.cpd import table_shape
from fdbn.space import CODE, MISSING, Space
from fdbn.state_index import distinct

TALLY_CELLS = 2**27


class Tally:
    """The distinct `states` (row, variable), and how often each next value followed each."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.states: Ints = np.empty((0, len(space)), dtype=CODE)
        self._edges = np.cumsum([0, *space.sizes])
        self._counts: Floats = np.empty((0, self._edges[-1]))

    def add(self, states: Ints, following: Ints) -> None:
        old = len(self.states)
        merged, rows, _ = distinct(np.concatenate([self.states, states]), self.space.sizes)
        width = int(self._edges[-1])
        limits.require(
            len(merged) * width,
            TALLY_CELLS,
            "counts (one action's distinct states times the values of all variables)",
            "Use fewer variables or values, or the default learner.",
        )
        counts = np.zeros((len(merged), width))
        counts[rows[:old]] = self._counts
        cells = (rows[old:, None] * width + self._edges[:-1] + following)[following != MISSING]
        np.add.at(counts.reshape(-1), cells, 1.0)
        self.states, self._counts = merged, counts

    def counts(self, variable: int) -> Floats:
        """Counts (row of `states`, next value of `variable`)."""
        return self._counts[:, self._edges[variable] : self._edges[variable + 1]]

    def table(self, variable: int, parents: tuple[int, ...]) -> Ints:
        """Counts (row of `parents`, next value of `variable`)."""
        rows, values = table_shape(self.space, variable, parents)
        whole = (self.states[:, parents] != MISSING).all(axis=1)
        cells = self.space.rows(parents, self.states)[whole, None] * values + np.arange(values)
        counts = self.counts(variable)[whole]
        table = np.bincount(cells.ravel(), counts.ravel(), rows * values)
        return table.astype(np.int64).reshape(rows, values)
