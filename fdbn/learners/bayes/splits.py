"""A further parent that matters in only some rows of a table, as a wall does in a grid.

As an ordinary parent it would have to pay for learning every row again. Here each row either
ignores it, or is split by it into rows of their own, so it pays only where it matters.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from fdbn.common.arrays import Floats
from fdbn.learners.bayes.evidence import Evidence
from fdbn.learners.bayes.masks import members
from fdbn.learners.bayes.rows import Rows, dirichlet

# The prior odds that a table has such a parent, and then the chance that it splits a given row.
ODDS = 1.0
SPLIT = 0.25
MOST_CELLS = 2**14


@dataclass(frozen=True, eq=False)
class Split:
    """The table's rows as split by `slot`: the posterior `shapes` (row, slot's value, value).

    `chances` (row,) are the rows' probabilities of being split, given that `slot` is the one.
    """

    slot: int
    parents: int
    shapes: Floats
    chances: Floats
    log_odds: float


class Splits:
    """The posterior over which slot, if any, splits some of the rows of `base`."""

    def __init__(self, evidence: Evidence, group: int, parents: int, base: Rows) -> None:
        self.base, prior = base, evidence.prior
        cells = base.shape[0] * base.shape[1]
        slots = [
            slot
            for slot in prior.free
            if not parents >> slot & 1
            and cells * prior.sizes[slot] <= MOST_CELLS
            and prior[parents | 1 << slot] > -np.inf
        ]
        self.splits: list[Split] = []
        if slots:
            pseudo = base.pseudo_counts()
            self.splits = [self._split(evidence, group, parents, slot, pseudo) for slot in slots]
        odds = np.array([*(s.log_odds + np.log(ODDS / len(slots)) for s in self.splits), 0.0])
        self.weights = np.exp(odds - np.logaddexp.reduce(odds))

    def arcs(self) -> dict[Split, float]:
        """Each slot's probability of splitting at least one row."""
        pairs = zip(self.splits, self.weights, strict=False)
        return {split: weight * (1 - np.prod(1 - split.chances)) for split, weight in pairs}

    def mean(self, split: Split) -> Floats:
        own = split.shapes / split.shapes.sum(axis=2, keepdims=True)
        return self._mixed(split, split.chances, own, self.base.mean())

    def draw(self, rng: np.random.Generator) -> tuple[tuple[int, ...], Floats]:
        """Parents and a table."""
        table = self.base.draw(rng)
        for split in self.splits[self.weights.cumsum().searchsorted(rng.random()) :][:1]:
            if (chosen := rng.random(len(table)) < split.chances).any():
                own = dirichlet(split.shapes.reshape(-1, table.shape[1]), rng)
                table = self._mixed(split, chosen * 1.0, own.reshape(split.shapes.shape), table)
                return members(split.parents), table
        return self.base.parents, table

    def _earlier_rows(self, slot: int) -> int:
        return self.base.space.count(parent for parent in self.base.parents if parent < slot)

    def _mixed(self, split: Split, shares: Floats, own: Floats, table: Floats) -> Floats:
        """Split and whole rows blended, with the further parent in its place among the others."""
        mixed = shares[:, None, None] * own + ((1 - shares)[:, None] * table)[:, None]
        mixed = mixed.reshape(self._earlier_rows(split.slot), -1, *own.shape[1:])
        return mixed.swapaxes(1, 2).reshape(-1, table.shape[1])

    def _split(
        self, evidence: Evidence, group: int, parents: int, slot: int, pseudo: Floats
    ) -> Split:
        (rows, values), size = self.base.shape, evidence.prior.sizes[slot]
        counts: Floats = np.zeros(
            (self._earlier_rows(slot), size, rows // self._earlier_rows(slot), values)
        )
        counts.put(*evidence.counts(group, parents | 1 << slot))
        counts = counts.swapaxes(1, 2).reshape(rows, size, values)
        apart = _log_beta(counts + pseudo[:, None]).sum(axis=1) - (size - 1) * _log_beta(pseudo)
        odds = apart - _log_beta(counts.sum(axis=1) + pseudo) + np.log(SPLIT)
        either = np.logaddexp(odds, np.log(1 - SPLIT))
        shapes = counts + pseudo[:, None]
        log_odds = float(either.sum()) - evidence.prior.gap_cost(slot)
        return Split(slot, parents | 1 << slot, shapes, np.exp(odds - either), log_odds)


def _log_beta(shapes: Floats) -> Floats:
    return gammaln(shapes).sum(axis=-1) - gammaln(shapes.sum(axis=-1))
