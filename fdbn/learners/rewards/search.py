"""Which tables a target is the sum of: grow them where the residuals point, then prune."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, combinations

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.common.progress import track
from fdbn.learners.rewards.regression import Fit, Sample, Scope

MAX_CELLS = 2**15
MAX_TABLES = 200
MAX_ROUNDS = 30
# Row visits that one sweep over larger scopes may cost.
SWEEP_BUDGET = 2e8
REUSE_FROM = 10**5
# A new table's variance as a share of the noise's. Each is tried.
SHARES = (1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)


def promise(fit: Fit, scopes: Ints) -> Floats:
    """About how much evidence a table over each scope would add, judged on the residuals alone.

    `scopes` is (scope, column). One whose table would be too large has −∞.
    """
    sample, gains = fit.sample, np.full(len(scopes), -np.inf)
    error = sample.count @ fit.residual**2 + sample.scatter.sum() + 1e-300
    weighted = np.column_stack([sample.count, sample.count * fit.residual / math.sqrt(error)])
    columns, sums = np.ascontiguousarray(sample.codes.T), np.zeros((MAX_CELLS, 2))
    _promise(columns, np.array(sample.sizes), scopes, weighted, sample.total, sums, gains)
    return gains


@kernel
def _promise(
    columns: Ints, sizes: Ints, scopes: Ints, weighted: Floats, rows: float, sums: Floats,
    gains: Floats,
) -> None:  # fmt: skip
    cells, terms = np.empty(len(weighted), np.uint32), np.empty((3, len(SHARES)))
    for s in range(len(scopes)):
        size = 1
        for i in range(len(cells)):
            cells[i] = 0
        for k in range(scopes.shape[1]):
            column, values = scopes[s, k], np.uint32(sizes[scopes[s, k]])
            size *= sizes[column]
            for i in range(len(cells)):
                cells[i] = cells[i] * values + columns[column, i]
        if size > len(sums):
            continue
        for i in range(len(cells)):
            sums[cells[i], 0] += weighted[i, 0]
            sums[cells[i], 1] += weighted[i, 1]
        # For each share: the error left, and the price as a product and the logs taken out of it.
        for h in range(len(SHARES)):
            terms[0, h], terms[1, h], terms[2, h] = 1.0, 1.0, 0.0
        for i in range(min(size, len(cells))):
            cell = i if size <= len(cells) else np.int64(cells[i])
            count, total = sums[cell, 0], sums[cell, 1]
            sums[cell, 0] = sums[cell, 1] = 0
            for h, share in enumerate(SHARES):
                terms[0, h] -= total * total * share / (1 + count * share)
                terms[1, h] *= 1 + count * share
                if terms[1, h] > 1e200:
                    terms[1, h], terms[2, h] = 1.0, terms[2, h] + math.log(terms[1, h])
        for h in range(len(SHARES)):
            price = math.log(terms[1, h]) + terms[2, h]
            gains[s] = max(gains[s], (-rows * math.log(max(terms[0, h], 1e-9)) - price) / 2)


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
            for _ in track(range(MAX_ROUNDS), "Learning the rewards"):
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
        tried = set(fit.scopes)
        for sweep in self._sweeps(fit):
            gains: dict[Scope, float] = {}
            for scopes in sweep:
                gain = promise(fit, scopes) - self.cost(tuple(scopes[0]))
                gains.update(
                    zip(map(tuple, scopes[gain > 0].tolist()), gain[gain > 0], strict=True)
                )
            ranked = sorted(gains.keys() - tried, key=lambda scope: (-gains[scope], scope))
            tried.update(ranked)
            for batch in (self._apart(ranked, gains), *([scope] for scope in ranked[:3])):
                grown = (*fit.scopes, *batch)
                if batch and len(grown) <= MAX_TABLES and self.allowed(grown):
                    trial = Fit(self.sample, grown, fit.ratio, self._near(fit))
                    if self.score(trial) > self.score(fit):
                        return trial
        return None

    def _sweeps(self, fit: Fit) -> Iterator[list[Ints]]:
        """Single columns, the tables widened by one, pairs and triples, as arrays by size."""
        columns = self.columns
        yield [np.array(columns)[:, None]] if columns else []
        wider = ([sorted({*scope, c}) for c in columns if c not in scope] for scope in fit.scopes)
        yield [np.array(scopes) for scopes in wider if scopes]
        for size in (2, 3):
            if 0 < math.comb(len(columns), size) * len(self.sample.codes) * size <= SWEEP_BUDGET:
                flat = chain.from_iterable(combinations(columns, size))
                yield [np.fromiter(flat, np.int64).reshape(-1, size)]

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
            dropped: list[list[Scope]] = [] if fit.needs(scope, self.cost(scope)) else [[]]
            for addition in (*dropped, *([s] for s in narrower)):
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

    def _near(self, fit: Fit) -> Fit | None:
        """Cutting and joining sparse matrices only pays where counting afresh is slow."""
        return fit if len(self.sample.codes) * len(fit.scopes) ** 2 > REUSE_FROM else None

    def _better(self, fit: Fit, scopes: list[Scope]) -> Fit:
        trial = Fit(self.sample, tuple(scopes), fit.ratio, self._near(fit))
        return trial if self.score(trial) > self.score(fit) else fit
