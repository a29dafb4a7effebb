"""Which tables a target is the sum of: grow them where the residuals point, then prune."""

import math
from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np

from fdbn.learners.rewards.regression import Fit, Sample, Scope

MAX_CELLS = 2**15
MAX_TABLES = 200
MAX_ROUNDS = 30
# Row visits that one sweep over larger scopes may cost.
SWEEP_BUDGET = 2e8
_SHARES = np.array([1e-2, 1e-1, 1, 1e1, 1e2, 1e3])[:, None]


def promise(fit: Fit, scope: Scope) -> float:
    """About how much evidence a table over `scope` would add, judged on the residuals alone."""
    sample = fit.sample
    cells = sample.cells(scope)
    count = np.bincount(cells, sample.count)
    total = np.bincount(cells, sample.count * fit.residual)[count > 0]
    count = count[count > 0]
    error = sample.count @ fit.residual**2 + sample.scatter.sum() + 1e-300
    explained = (total**2 * _SHARES / (1 + count * _SHARES)).sum(axis=1)
    left = np.maximum(1 - explained / error, 1e-9)
    return float(np.max(-sample.total * np.log(left) - np.log1p(count * _SHARES).sum(axis=1)) / 2)


class TableSearch:
    """`allowed` says whether a set of scopes may be used together."""

    def __init__(self, sample: Sample, allowed: Callable[[Iterable[Scope]], bool]) -> None:
        self.sample, self.allowed = sample, allowed
        self.columns = [c for c in range(len(sample.sizes)) if np.ptp(sample.codes[:, c]) > 0]

    def cost(self, scope: Scope) -> float:
        """The prior's price for naming a scope among all those of its size."""
        return math.log(math.comb(len(self.sample.sizes), len(scope))) + len(scope)

    def score(self, fit: Fit) -> float:
        return fit.evidence - sum(map(self.cost, fit.scopes))

    def run(self, scopes: tuple[Scope, ...] = ((),)) -> Fit:
        """The best fit found from `scopes`, whose first is the empty scope: the constant."""
        fit = Fit(self.sample, scopes)
        for _ in range(2):  # pruning can uncover a term that a proxy was hiding
            for _ in range(MAX_ROUNDS):
                grown = None if fit.exact else self.grow(fit)
                if grown is None:
                    break
                fit = grown
            pruned = self.prune(fit)
            if pruned is fit:
                break
            fit = pruned
        return self.underpin(fit)

    def grow(self, fit: Fit) -> Fit | None:
        """A better fit with more tables, trying the simplest additions first."""
        singles = [(column,) for column in self.columns]
        wider = [(*scope, column) for scope in fit.scopes for column in self.columns]
        sweeps: list[Iterable[Scope]] = [singles, wider]
        for size in (2, 3):
            if math.comb(len(self.columns), size) * len(self.sample.codes) * size <= SWEEP_BUDGET:
                sweeps.append(combinations(self.columns, size))
        tried = set(fit.scopes)
        for sweep in sweeps:
            fresh = sorted({tuple(sorted(set(scope))) for scope in sweep} - tried)
            tried.update(fresh)
            fresh = [scope for scope in fresh if self.sample.size(scope) <= MAX_CELLS]
            gains = {scope: promise(fit, scope) - self.cost(scope) for scope in fresh}
            ranked = sorted((s for s in gains if gains[s] > 0), key=lambda s: -gains[s])
            for batch in (self._apart(ranked, gains), *([scope] for scope in ranked[:3])):
                scopes = (*fit.scopes, *batch)
                if batch and len(scopes) <= MAX_TABLES and self.allowed(scopes):
                    trial = Fit(self.sample, scopes, fit.ratio)
                    if self.score(trial) > self.score(fit):
                        return trial
        return None

    @staticmethod
    def _apart(ranked: list[Scope], gains: dict[Scope, float]) -> list[Scope]:
        """The leading scopes that share no column, which can be added at once."""
        batch: list[Scope] = []
        for scope in ranked:
            leading = gains[scope] > gains[ranked[0]] / 4
            if leading and all(set(scope).isdisjoint(other) for other in batch):
                batch.append(scope)
        return batch

    def prune(self, fit: Fit) -> Fit:
        """Drop the tables, and the columns of tables, that do not earn their price."""
        noise = math.sqrt(fit.ratio * self.sample.variance / self.sample.total)
        idle = {s for s, t in zip(fit.scopes, fit.tables(), strict=True) if s and np.ptp(t) < noise}
        if idle:
            fit = self._better(fit, [s for s in fit.scopes if s not in idle])
        queue = list(fit.scopes[1:])
        while queue:
            scope = queue.pop()
            rest = [other for other in fit.scopes if other != scope]
            narrower = [s for s in combinations(scope, len(scope) - 1) if s not in rest]
            for addition in ([], *([s] for s in narrower)):
                trial = self._better(fit, rest + addition)
                if trial is not fit:
                    fit = trial
                    queue += addition
                    break
        return fit

    def underpin(self, fit: Fit) -> Fit:
        """Add coarser tables beneath those with unseen cells, to predict what is in them."""
        queue = [
            s for s in fit.scopes if len(np.unique(self.sample.cells(s))) < self.sample.size(s)
        ]
        while queue:
            scope = queue.pop()
            for coarser in combinations(scope, len(scope) - 1):
                if coarser not in fit.scopes:
                    fit = self._better(fit, [*fit.scopes, coarser])
                    queue += [coarser] * (coarser in fit.scopes)
        return fit

    def _better(self, fit: Fit, scopes: list[Scope]) -> Fit:
        trial = Fit(self.sample, tuple(scopes), fit.ratio)
        return trial if self.score(trial) > self.score(fit) else fit
