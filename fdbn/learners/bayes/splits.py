"""A further parent that matters in only some rows of a table, as a wall does in a grid.

As an ordinary parent it would have to pay for learning every row again. Here each row either
ignores it, or is split by it into rows of their own, so it pays only where it matters.
"""

import numpy as np
from scipy.special import gammaln

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.bayes.evidence import Evidence
from fdbn.learners.bayes.masks import members
from fdbn.learners.bayes.rows import Rows, dirichlet

# The prior odds that a table has such a parent, and then the chance that it splits a given row.
ODDS = 1.0
SPLIT = 0.25
MOST_CELLS = 2**14


class Splits:
    """The posterior over which of `slots`, if any, splits some of the rows of `base`.

    `arcs` is each one's probability of splitting at least one row.
    """

    def __init__(
        self, evidence: Evidence, group: int, parents: int, base: Rows, slots: Ints
    ) -> None:
        self.base, self.parents, self.slots = base, parents, slots
        counts, first = evidence.counts_by_slot(group, parents, slots)
        pseudo = base.pseudo_counts()
        self._shapes, self._first = counts + pseudo, np.append(first, len(counts))
        empty = _log_beta(pseudo)
        apart = np.add.reduceat(_log_beta(self._shapes) - empty, first)
        together = _log_beta(np.add.reduceat(counts, first) + pseudo) - empty
        odds = apart - together + np.log(SPLIT)
        either = np.logaddexp(odds, np.log(1 - SPLIT))
        # Each row's probability of being split (slot, row), given that the slot is the one.
        self._chances = np.exp(odds - either)
        log_odds = either.sum(axis=1) - evidence.prior.gap_costs[slots] + np.log(ODDS / len(slots))
        weights = np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0))
        self._cumulative = weights.cumsum()
        self.arcs = weights * (1 - np.prod(1 - self._chances, axis=1))

    def mean(self, place: int) -> tuple[int, Floats]:
        """The parents' mask and the mean table, if the slot at `place` is the one."""
        shapes = self._shapes[self._first[place] : self._first[place + 1]]
        own = shapes / shapes.sum(axis=2, keepdims=True)
        return self._mixed(place, self._chances[place], own, self.base.mean())

    def draw(self, rng: np.random.Generator) -> tuple[tuple[int, ...], Floats]:
        """Parents and a table."""
        parents, table = self.parents, self.base.draw(rng)
        place = int(self._cumulative.searchsorted(rng.random()))
        if (
            place < len(self.slots)
            and (split := rng.random(len(table)) < self._chances[place]).any()
        ):
            shapes = self._shapes[self._first[place] : self._first[place + 1]]
            own = dirichlet(shapes.reshape(-1, table.shape[1]), rng).reshape(shapes.shape)
            parents, table = self._mixed(place, split * 1.0, own, table)
        return members(parents), table

    def _mixed(self, place: int, shares: Floats, own: Floats, table: Floats) -> tuple[int, Floats]:
        """Split and whole rows blended, with the further parent in its place among the others."""
        slot = int(self.slots[place])
        earlier = self.base.space.count(parent for parent in self.base.parents if parent < slot)
        mixed = shares[:, None] * own + (1 - shares)[:, None] * table
        mixed = mixed.reshape(len(own), earlier, -1).swapaxes(0, 1)
        return self.parents | 1 << slot, mixed.reshape(-1, table.shape[1])


def possible_splits(evidence: Evidence, group: int, parents: int, base: Rows) -> Splits | None:
    """The posterior, if any slot could split the table without making it too large."""
    slots = evidence.prior.further(parents)
    slots = slots[evidence.prior.sizes[slots] * base.shape[0] * base.shape[1] <= MOST_CELLS]
    return Splits(evidence, group, parents, base, slots) if len(slots) else None


def _log_beta(shapes: Floats) -> Floats:
    return gammaln(shapes).sum(axis=-1) - gammaln(shapes.sum(axis=-1))
