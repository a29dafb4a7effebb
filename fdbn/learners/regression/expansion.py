"""From columns of values to features, and a fitted function of those."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import legvander

from fdbn.common.arrays import Floats, Ints

KNOTS = 24
LEVELS = 32
SAMPLE = 20_000
CACHED = 2**16
# A feature is dropped if less than this part of it is new.
NEW = 0.1
SHAPES = ("line", "bend", "wiggle", "levels", "empty")
LINE, BEND, WIGGLE, LABEL, EMPTY = range(len(SHAPES))


@dataclass(frozen=True, eq=False)
class Curve:
    """One column's features: `table` (knot, feature), linear between `knots` and flat beyond.

    The table's last row is for an empty cell. `shapes` (feature,) index `SHAPES`.
    """

    knots: Floats
    table: Floats
    shapes: Ints

    @classmethod
    def of(cls, values: Floats, ordered: bool) -> "Curve":
        """Features with mean 0 and variance 1. All but a number's levels are orthogonal."""
        known = values[~np.isnan(values)]
        knots, counts = np.unique(known, return_counts=True)
        if not len(knots):
            return cls(np.zeros(1), np.zeros((2, 0)), np.zeros(0, dtype=int))
        ranks = (counts.cumsum() - counts / 2) / len(known)
        smooth, levels = np.zeros((len(knots), 0)), np.zeros((len(knots), 0))
        if len(knots) > LEVELS and ordered:
            grid = np.linspace(0, 1, KNOTS // 2 + 1)
            places = np.r_[
                np.searchsorted(ranks, grid),
                np.searchsorted(knots, knots[0] + grid * np.ptp(knots)),
            ]
            places = np.unique(places.clip(0, len(knots) - 1))
            knots, ranks, levels = knots[places], ranks[places], levels[places]
        elif len(knots) > 2:
            levels = np.arange(len(knots))[:, None] == np.argsort(-counts, kind="stable")[:LEVELS]
        if len(knots) > 1:
            line = (knots - knots[0]) / np.ptp(knots)
            # Half rank and half value: the crowded middle and the long tails both get their share.
            smooth = np.column_stack([line, legvander(line + ranks - 1, 7)[:, 1:]])
            smooth = smooth[:, : 8 if ordered else len(knots) == 2]
        table = np.column_stack([smooth, levels]).astype(float)
        shapes = np.r_[
            [LINE, *[BEND] * 3, *[WIGGLE] * 4][: smooth.shape[1]], [LABEL] * len(levels.T)
        ]
        sample = known[:: len(known) // SAMPLE + 1]
        return cls(knots, np.vstack([table, 0 * table[0]]), np.array(shapes, int))._standardised(
            np.r_[sample, knots[[0, -1]]], 1 - len(known) / len(values)
        )

    def _standardised(self, sample: Floats, empty: float) -> "Curve":
        features, table = self(sample), self.table[:-1].copy()
        kept: list[int] = []
        table -= features.mean(axis=0)
        features -= features.mean(axis=0)
        for k, shape in enumerate(self.shapes):
            # A group with a redundant feature never seems sure, and a label has no other group.
            before = features[:, k].std()
            earlier = kept if shape < LABEL or self.shapes[0] == LABEL else []
            overlap = features[:, earlier].T @ features[:, k] / len(sample)
            for array in (features, table):
                array[:, k] -= array[:, earlier] @ overlap
            if (spread := features[:, k].std()) > NEW * before:
                features[:, k], table[:, k] = features[:, k] / spread, table[:, k] / spread
                kept = [*kept, k]
        table, shapes = np.vstack([table[:, kept], np.zeros(len(kept))]), self.shapes[kept]
        if empty:
            gap = (np.arange(len(table)) == len(table) - 1) / (empty * (1 - empty)) ** 0.5
            table, shapes = np.column_stack([table, gap]), np.r_[shapes, EMPTY]
        return Curve(self.knots, table, shapes)

    def __call__(self, values: Floats) -> Floats:
        """The features (row, feature)."""
        place = np.interp(values, self.knots, np.arange(len(self.knots)))
        place[np.isnan(values)] = len(self.knots)
        low = place.astype(int)
        slopes = np.diff(self.table, axis=0, append=self.table[-1:])
        return self.table[low] + (place - low)[:, None] * slopes[low]


@dataclass(frozen=True, eq=False)
class Expansion:
    """A constant, then the features of each column's curve."""

    curves: tuple[Curve, ...]

    @classmethod
    def of(cls, values: Floats, ordered: Sequence[bool]) -> "Expansion":
        """For `values` (row, column), NaN where empty. A column that is not `ordered` has codes."""
        return cls(tuple(map(Curve.of, values.T, ordered)))

    @cached_property
    def column(self) -> Ints:
        """Each feature's column, and -1 for the constant."""
        return np.repeat(
            np.arange(-1, len(self.curves)), [1, *(len(c.shapes) for c in self.curves)]
        )

    @cached_property
    def shape(self) -> Ints:
        return np.concatenate([[-1], *(curve.shapes for curve in self.curves)]).astype(int)

    def smooth(self, terms: Ints) -> Ints:
        """`terms` (term, 2) without wiggles and twists, which swing wildly where data are few."""
        shapes = self.shape[terms]
        single = (terms[:, 1] == 0) & (shapes[:, 0] != WIGGLE)
        return terms[single | (shapes <= LINE).all(axis=1)]

    def __call__(self, values: Floats, needed: Ints | None = None) -> Floats:
        """The features (row, feature). Columns with none of the `needed` ones are left at 0."""
        features = np.zeros((len(values), len(self.column)), order="F")
        features[:, 0] = 1
        for x in np.unique(self.column if needed is None else self.column[needed]):
            if x >= 0:
                features[:, self.column == x] = self.curves[x](values[:, x])
        return features


@dataclass(frozen=True, eq=False)
class Surface:
    """A sum over the products of the features in `terms` (term, 2), by action.

    `weights` is (term, action). `errors` (term, action, draw) are draws of the weights' error.
    """

    terms: Ints
    weights: Floats
    errors: Floats

    @classmethod
    def of(
        cls, terms: Ints, contrasts: Floats, chosen: Ints, weights: Floats, draws: Floats
    ) -> "Surface":
        """From a design's `chosen` coefficients, their `weights`, and `draws` (chosen, draw)."""
        term, contrast = np.divmod(chosen, contrasts.shape[1])
        used, place = np.unique(term, return_inverse=True)
        tables = np.zeros((len(used), len(contrasts), 1 + draws.shape[1]))
        parts = np.column_stack([weights, draws])[:, None] * contrasts.T[contrast, :, None]
        np.add.at(tables, place, parts)
        return cls(terms[used], tables[..., 0], tables[..., 1:])

    @classmethod
    def sum(cls, surfaces: Sequence["Surface"]) -> "Surface":
        terms, place = np.unique(
            np.vstack([s.terms for s in surfaces]), axis=0, return_inverse=True
        )
        summing = np.eye(len(terms))[place.ravel()].T
        errors = np.tensordot(summing, np.vstack([s.errors for s in surfaces]), 1)
        return cls(terms, summing @ np.vstack([s.weights for s in surfaces]), errors)

    @classmethod
    def mean(cls, surfaces: Sequence["Surface"]) -> "Surface":
        """The average of fits to overlapping data, taken to be no surer than one of them."""
        total = cls.sum(surfaces)
        return cls(total.terms, total.weights / len(surfaces), total.errors / len(surfaces) ** 0.5)

    def take(self, actions: Ints) -> "Surface":
        return Surface(self.terms, self.weights[:, actions], self.errors[:, actions])

    def by_action(self) -> "Surface":
        """The terms that differ between actions."""
        rows = np.ptp(self.weights, axis=1) > 0
        return Surface(self.terms[rows], self.weights[rows], self.errors[rows])

    def __call__(self, features: Floats) -> Floats:
        """The values (row, action)."""
        return products(features, self.terms) @ self.weights

    def spread(self, features: Floats) -> Floats:
        """The standard error (row, action) of the values."""
        return self.leads(features, np.zeros((len(features), self.weights.shape[1])))[1]

    def leads(self, features: Floats, mix: Floats) -> Floats:
        """Each action's lead (row, action) over the `mix`, and its standard error, stacked."""
        tables = np.concatenate([self.weights[..., None], self.errors], axis=2)
        terms, found = products(features, self.terms).T, np.empty((2, *mix.T.shape))
        flat = (
            np.moveaxis(tables, 0, 2).reshape(-1, len(terms))
            if len(terms)
            else np.zeros((np.prod(tables.shape[1:]), 0))
        )
        for start in range(0, len(mix), size := CACHED // len(flat) + 1):
            part = slice(start, start + size)
            values = (flat @ terms[:, part]).reshape(*tables.shape[1:], -1)
            values -= np.einsum("adr,ra->dr", values, mix[part])
            squares = np.einsum("adr,adr->ar", values[:, 1:], values[:, 1:])
            found[:, :, part] = values[:, 0], np.sqrt(squares / self.errors.shape[2])
        return found.transpose(0, 2, 1)


def products(features: Floats, terms: Ints) -> Floats:
    """The values (row, term) of `terms` (term, 2)."""
    columns = np.ascontiguousarray(features.T)
    values, paired = columns[terms[:, 0]], np.flatnonzero(terms[:, 1])
    for term in paired:
        values[term] *= columns[terms[term, 1]]
    return values.T


def rows_of(features: Floats, rows: Ints | slice) -> Floats:
    """Some rows, with each feature still in one piece, as `products` likes them."""
    return features[rows] if isinstance(rows, slice) else features.T.take(rows, axis=1).T
