"""The posterior over one table's rows, given its actions and parents."""

from bisect import bisect
from dataclasses import replace
from functools import cached_property

import numpy as np

from fdbn.common.arrays import Floats, Ints, choose
from fdbn.cpd import CPD, Doubt
from fdbn.learners.bayes.evidence import Evidence
from fdbn.learners.bayes.kernels import ANY, MOVE, ROW, STAY
from fdbn.learners.bayes.masks import members

# Sticks per unit of concentration after which about e⁻¹² of a row's prior mass is left.
STICKS = 12
# A row is known when draws lie within this total-variation distance of it, in root mean square.
KNOWN_WITHIN = 0.1


class Rows:
    """A mixture, over the row priors, of independent Dirichlet rows. Counts are kept sparse."""

    def __init__(self, evidence: Evidence, group: int, parents: int) -> None:
        self.space, self.variable = evidence.space, evidence.variable
        self.parents = members(parents)
        self.shape = self.space.count(self.parents), self.space.sizes[self.variable]
        found = evidence.counts(group, parents)
        self.cells, self.seen = found
        self.log_evidence, terms = evidence.weigh(found, parents)
        self.weights = np.exp(terms - self.log_evidence)
        self.pseudo = evidence.row_priors.pseudo
        self._cumulative = self.weights.cumsum()[:-1].tolist()
        self._kept = np.zeros(0, dtype=np.int64)
        self._spread = self.pseudo[ANY]
        if self.variable in self.parents:
            rows, values = np.arange(self.shape[0]), self.shape[1]
            stride = self.space.count(slot for slot in self.parents if slot > self.variable)
            self._kept, self._spread = rows * values + rows // stride % values, self.pseudo[MOVE]

    @cached_property
    def counts(self) -> Ints:
        counts = np.zeros(self.shape, dtype=np.int64)
        counts.put(self.cells, self.seen)
        return counts

    @property
    def concentration(self) -> float:
        """The pseudo-counts in a row: their posterior geometric mean."""
        return float(np.exp(self.weights @ np.log(self.pseudo[ROW])))

    def pseudo_counts(self) -> Floats:
        """The most probable row prior, as (row, value)."""
        prior = self.weights.argmax()
        pseudo = np.full(self.shape, self._spread[prior])
        pseudo.put(self._kept, self.pseudo[STAY, prior])
        return pseudo

    def mean(self) -> Floats:
        shares = self.weights / (self.counts.sum(axis=1, keepdims=True) + self.pseudo[ROW])
        table = self.counts * shares.sum(axis=1, keepdims=True) + (shares @ self._spread)[:, None]
        if len(self._kept):
            table.reshape(-1)[self._kept] += shares @ (self.pseudo[STAY] - self.pseudo[MOVE])
        return table / table.sum(axis=1, keepdims=True)

    def draw(self, rng: np.random.Generator) -> Floats:
        prior = bisect(self._cumulative, rng.random())
        spread, extra = self._spread[prior], self.pseudo[STAY, prior] - self.pseudo[MOVE, prior]
        if self.shape[1] > STICKS * (spread * self.shape[1] + 1):
            return self._draw_wide(spread * self.shape[1], extra, rng)
        shapes = np.full(self.shape[0] * self.shape[1], spread)
        shapes[self.cells] += self.seen
        if extra:
            shapes[self._kept] += extra
        return dirichlet(shapes.reshape(self.shape), rng)

    def _draw_wide(self, spread: float, extra: float, rng: np.random.Generator) -> Floats:
        """The same draw by stick-breaking, which visits only the values that get some mass."""
        rows, values = self.shape
        left = rng.random((rows, int(STICKS * spread) + 2)) ** (1 / spread)
        left[:, -1] = 0
        sticks = -np.diff(left.cumprod(axis=1), axis=1, prepend=1)
        prior_mass = dirichlet(np.tile([spread, extra if len(self._kept) else 0], (rows, 1)), rng)
        # The floor keeps a row with no data from rounding to nothing.
        prior_mass *= rng.standard_gamma(spread + extra * bool(len(self._kept)), (rows, 1)) + 1e-200
        atoms = rng.integers(values, size=sticks.shape) + values * np.arange(rows)[:, None]
        cells = np.concatenate([self.cells, atoms.ravel(), self._kept])
        mass = np.concatenate(
            [
                rng.standard_gamma(self.seen),
                (sticks * prior_mass[:, :1]).ravel(),
                prior_mass[: len(self._kept), 1],
            ]
        )
        mass /= np.bincount(cells // values, mass)[cells // values]
        return np.bincount(cells, mass, rows * values).astype(float, copy=False).reshape(self.shape)


def judged(cpd: CPD, likeliest: bool) -> CPD:
    """Posterior means with their doubts. If `likeliest`, rows with data get maximum likelihood."""
    table, counts = cpd.table, np.asarray(cpd.counts)
    seen = counts.sum(axis=1)
    # The half count keeps a row from being known on the strength of the prior alone.
    spread = np.sqrt(table * (1 - table).clip(0)).sum(axis=1) / np.sqrt(4 * seen + 4)
    known = spread + 0.5 / (seen + 1) <= KNOWN_WITHIN
    if likeliest:
        table = np.divide(counts, seen[:, None], out=table.copy(), where=seen[:, None] > 0)
    return replace(cpd, table=table, doubt=np.where(known, Doubt.NONE, Doubt.FEW_DATA))


def dirichlet(shapes: Floats, rng: np.random.Generator) -> Floats:
    """One Dirichlet draw for each row of `shapes` (row, value)."""
    table = rng.standard_gamma(shapes)
    totals = table @ np.ones(shapes.shape[1])
    if totals.min() < 1e-300:
        # Under tiny shapes every gamma can round to 0. Such a row is all on one value.
        lost = np.flatnonzero(totals < 1e-300)
        table[lost, choose(shapes[lost], rng)] = totals[lost] = 1
    table /= totals[:, None]
    return table
