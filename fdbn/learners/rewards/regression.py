"""Bayesian regression of a number on a sum of small tables.

y = Σ_k table_k[values of the columns in scope k] + noise, with every cell ~ N(0, τ²) and the noise
~ N(0, σ²). A cell that no row touches keeps its prior, which is how a draw admits that it has never
seen a combination. The design has one 1 per row and table, so everything is sparse.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from fdbn.common.arrays import Floats, Ints
from fdbn.state_index import distinct

Scope = tuple[int, ...]

# σ²/τ² for a target that the tables fit exactly. It keeps the linear system well conditioned.
EXACT = 1e-7
SMALL = 64


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct rows of `codes` (row, column), each with its targets' count, mean and scatter."""

    codes: Ints
    sizes: tuple[int, ...]
    count: Floats
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, codes: Ints, sizes: tuple[int, ...], target: Floats) -> "Sample":
        rows, place, count = distinct(codes, sizes)
        mean = np.bincount(place, target) / count
        scatter = np.bincount(place, (target - mean[place]) ** 2).astype(float)
        return cls(np.asfortranarray(rows), sizes, count.astype(float), mean, scatter)

    def take(self, rows: Ints) -> "Sample":
        codes = np.asfortranarray(self.codes[rows])
        return Sample(codes, self.sizes, self.count[rows], self.mean[rows], self.scatter[rows])

    @cached_property
    def total(self) -> float:
        return float(self.count.sum())

    @cached_property
    def centre(self) -> float:
        return float(self.count @ self.mean / self.total)

    @cached_property
    def variance(self) -> float:
        """τ²: the variance of the target itself."""
        spread = self.count @ (self.mean - self.centre) ** 2 + self.scatter.sum()
        return max(float(spread / self.total), (1e-9 * self.centre) ** 2, 1e-200)

    def size(self, scope: Scope) -> int:
        return math.prod(self.sizes[column] for column in scope)

    def cells(self, scope: Scope) -> Ints:
        """Each row's cell in a table over `scope`."""
        cells = np.zeros(len(self.codes), dtype=np.int64)
        for column in scope:
            cells *= self.sizes[column]
            cells += self.codes[:, column]
        return cells


def _ones_at(cells: Ints, width: int) -> sparse.csr_array:
    """A matrix (row, cell) with a 1 at each row's `cells` (table, row)."""
    starts = len(cells) * np.arange(cells.shape[1] + 1)
    return sparse.csr_array((np.ones(cells.size), cells.T.ravel(), starts), (cells.shape[1], width))


class Fit:
    """The posterior of the tables over `scopes`, and the `evidence` (log likelihood) for them.

    `ratio` is a first guess at σ²/τ², which is then fitted to the residuals. A `near` fit to the
    same sample spares counting again the leading scopes that it has too.
    """

    def __init__(
        self,
        sample: Sample,
        scopes: tuple[Scope, ...],
        ratio: float = 0.1,
        near: "Fit | None" = None,
    ) -> None:
        self.sample, self.scopes = sample, scopes
        self._ends = np.cumsum([sample.size(scope) for scope in scopes])
        cells = np.array([sample.cells(scope) for scope in scopes])
        cells[1:] += self._ends[:-1, None]
        self._design = _ones_at(cells, self._ends[-1])
        known = list(takewhile(near.scopes.__contains__, scopes)) if near else []
        fresh = _ones_at(cells[len(known) :], self._ends[-1]) * sample.count[:, None]
        self._gram = fresh.T.tocsr() @ self._design
        if near and known:
            spans = dict(
                zip(near.scopes, np.split(np.arange(near._ends[-1]), near._ends[:-1]), strict=True)
            )
            old = np.concatenate([spans[scope] for scope in known])
            new = self._gram[len(old) :]
            top = sparse.hstack([near._gram[old][:, old], new[:, : len(old)].T])
            self._gram = sparse.vstack([top, new])
        self._gram = self._gram.tocsc()
        self._moment = (sample.count * (sample.mean - sample.centre)) @ self._design
        for _ in range(6):
            self._solve(ratio)
            # At the optimum σ² is the penalised squared error per row.
            ratio = max(self._error / sample.total / sample.variance, EXACT)
            if 0.5 < ratio / self.ratio < 2:
                break

    def _solve(self, ratio: float) -> None:
        sample, cells = self.sample, len(self._moment)
        self.ratio = ratio
        system = self._gram + ratio * sparse.eye_array(cells, format="csc")
        self._factors = splu(system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0)
        self._weights = self._factors.solve(self._moment)
        self.residual: Floats = sample.mean - sample.centre - self._design @ self._weights
        self._squares = sample.count * self.residual**2 + sample.scatter
        self._error = float(self._squares.sum() + ratio * self._weights @ self._weights)
        noise = ratio * sample.variance
        volume = np.log(np.abs(self._factors.U.diagonal())).sum() - cells * np.log(ratio)
        self.evidence = -0.5 * float(sample.total * np.log(noise) + volume + self._error / noise)

    @property
    def exact(self) -> bool:
        """Whether nothing is left to explain."""
        return self.ratio < 2 * EXACT

    def needs(self, scope: Scope, price: float) -> bool:
        """Whether a small table surely earns its `price`, as can be seen without a fit."""
        end, size = self._ends[self.scopes.index(scope)], self.sample.size(scope)
        if size > SMALL:
            return False
        own, rows = slice(end - size, end), self.sample.total
        doubt = self._factors.solve(np.eye(self._ends[-1], size, size - end))[own]
        worse = self._weights[own] @ np.linalg.solve(doubt, self._weights[own])
        loss = rows * np.log1p(worse / (self._error + rows * self.ratio * self.sample.variance))
        return bool(loss > 2 * price + size * np.log1p(rows / self.ratio))

    def tables(self, rng: np.random.Generator | None = None) -> list[Floats]:
        """One flat table per scope: the posterior mean or, given `rng`, a draw."""
        weights = self._weights.copy()
        if rng is not None:
            # Solving with the data and the prior both perturbed gives an exact posterior draw.
            # Rows that scatter more than the rest, as rare large losses do, are perturbed more.
            noise = self.ratio * self.sample.variance
            spread = np.sqrt(np.maximum(noise * self.sample.count, self._squares))
            data = self._design.T @ (spread * rng.standard_normal(len(spread)))
            prior = self.ratio * np.sqrt(self.sample.variance) * rng.standard_normal(len(weights))
            weights += self._factors.solve(data + prior)
        weights[: self._ends[0]] += self.sample.centre
        return np.split(weights, self._ends[:-1])
