"""The features of a factored value function: conjunctions such as `m3 = 0 and m4 = 0`.

The values of all variables are numbered through, and a batch of states is held as *chances*
(value, state), with a last row of ones. A feature multiplies a few of those rows. For known states
the rows are 0 or 1. For independent next variables they are the marginals, and the same product is
then the feature's expected value.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.model import Model
from fdbn.space import CODE, Space

DEGREE = 4
ONES = -1
MAX_SINGLES = 800
MAX_PAIRS = 400
LANES = 128


@dataclass(frozen=True, eq=False)
class Sums:
    """Sum `targets[k]` gains `weights[k]` times the product of the `rows[k]` of some chances."""

    count: int
    targets: Ints
    weights: Floats
    rows: Ints

    def __call__(
        self, chances: Floats, scales: Floats | None = None, kinds: Ints | None = None
    ) -> Floats:
        """The sums (target, state). Product k may also be multiplied by `scales[kinds[k]]`."""
        out = np.zeros((self.count, chances.shape[1]))
        if scales is None:
            scales, kinds = chances[ONES:], np.zeros(0, dtype=np.int64)
        _accumulate(self.targets, self.weights, self.rows, chances, scales, kinds, out)
        return out


@kernel(fastmath=True)
def _accumulate(
    targets: Ints, weights: Floats, rows: Ints, chances: Floats, scales: Floats, kinds: Ints,
    out: Floats,
) -> None:  # fmt: skip
    # Unsigned indices spare the test for negative ones, which would stop the loops vectorising.
    ones = len(chances) - 1
    for start in range(0, out.shape[1], LANES):
        first, last = np.uint64(start), np.uint64(min(start + LANES, out.shape[1]))
        for k in range(len(targets)):
            target, weight = np.uint64(targets[k]), weights[k]
            a = np.uint64(ones if rows[k, 0] == ONES else rows[k, 0])
            b = np.uint64(ones if rows[k, 1] == ONES else rows[k, 1])
            c = np.uint64(ones if rows[k, 2] == ONES else rows[k, 2])
            d = np.uint64(ones if rows[k, 3] == ONES else rows[k, 3])
            # Loading the rows takes the time, so rows of ones are left out where that is common.
            if len(kinds):
                kind = np.uint64(kinds[k])
                for i in range(first, last):
                    product = chances[a, i] * chances[b, i] * chances[c, i] * chances[d, i]
                    out[target, i] += weight * scales[kind, i] * product
            elif rows[k, 2] == ONES and rows[k, 3] == ONES:
                for i in range(first, last):
                    out[target, i] += weight * chances[a, i] * chances[b, i]
            else:
                for i in range(first, last):
                    product = chances[a, i] * chances[b, i] * chances[c, i] * chances[d, i]
                    out[target, i] += weight * product


def first_values(space: Space) -> Ints:
    """The number of each variable's first value, and then the count of all values."""
    return np.cumsum([0, *space.sizes])


def indicators(space: Space, states: Ints, kind: type = float) -> Floats:
    """The chances (value, state) of known `states` (state, variable)."""
    owners, codes = _numbering(space.sizes)
    chances: Floats = np.ones((len(owners) + 1, len(states)), dtype=kind)
    chances[:ONES] = np.ascontiguousarray(states.T)[owners] == codes
    return chances


@lru_cache(maxsize=8)
def _numbering(sizes: tuple[int, ...]) -> tuple[Ints, Ints]:
    """Each value's variable (value,) and code (value, 1)."""
    codes = np.concatenate([np.arange(size, dtype=CODE) for size in sizes])
    return np.repeat(np.arange(len(sizes)), sizes), codes[:, None]


@dataclass(frozen=True, eq=False)
class Basis:
    """`products` (feature, DEGREE) lists each feature's values, padded with `ONES`."""

    space: Space
    products: Ints

    def __post_init__(self) -> None:
        values = sum(self.space.sizes)
        known = ((self.products >= ONES) & (self.products < values)).all()
        if self.products.shape[1:] != (DEGREE,) or self.products.dtype.kind != "i" or not known:
            raise ValueError("expected features over the variables' values")

    def __len__(self) -> int:
        return len(self.products)

    @classmethod
    def of(cls, model: Model, states: Ints) -> "Basis":
        """A constant, single values, and pairs of values along the model's arcs.

        Each variable's commonest value in `states` is left out, as the rest imply it. Where there
        are too many singles or pairs, the commonest stay.
        """
        space, firsts = model.space, first_values(model.space)
        counts = np.bincount((states + firsts[:-1]).ravel(), minlength=firsts[-1])
        for first, size in zip(firsts, space.sizes, strict=False):
            counts[first + counts[first : first + size].argmax()] = -1
        singles = np.argsort(-counts, kind="stable")[: min((counts >= 0).sum(), MAX_SINGLES)]
        singles = np.sort(singles)
        arcs = np.zeros((len(space), len(space)), dtype=bool)
        for x, cpds in enumerate(model.groups):
            arcs[x, [slot % len(space) for cpd in cpds for slot in cpd.parents]] = True
        owners = np.searchsorted(firsts, singles, side="right") - 1
        pairs = singles[np.argwhere(np.tril(arcs | arcs.T, -1)[np.ix_(owners, owners)])]
        pairs = pairs[np.argsort(-counts[pairs].prod(axis=1), kind="stable")[:MAX_PAIRS]]
        products = np.full((1 + len(singles) + len(pairs), DEGREE), ONES)
        products[1 : 1 + len(singles), 0], products[1 + len(singles) :, :2] = singles, pairs
        return cls(space, products)

    @cached_property
    def _each(self) -> Sums:
        return Sums(len(self), np.arange(len(self)), np.ones(len(self)), self.products)

    def __call__(self, states: Ints) -> Floats:
        """The features (feature, state) of `states` (state, variable): 0 or 1, in 32 bits."""
        known = indicators(self.space, states, np.uint8)
        return reduce(np.multiply, known[self.products.T]).astype(np.float32)

    def expected(self, chances: Floats) -> Floats:
        """The expected features (feature, state) under `chances` (value, state)."""
        return self._each(chances)

    def combined(self, weights: Floats) -> Sums:
        """The one sum of the features with these `weights`."""
        return Sums(1, np.zeros(len(self), dtype=np.int64), weights, self.products)

    def grown(
        self, states: Ints, shares: Floats, errors: Floats, most: int, least: float
    ) -> "Basis":
        """With up to `most` more features, each an old one times a single value.

        They are the ones that explain most of the `errors` (state,), and at least the part `least`
        of their variance. The `shares` of the states add up to 1.
        """
        degrees = (self.products != ONES).sum(axis=1)
        singles = np.flatnonzero(degrees == 1)
        stems = np.flatnonzero((degrees > 0) & (degrees < DEGREE))
        features = self(states)
        features -= (features @ shares.astype(np.float32))[:, None]
        left, right = features[stems], features[singles]
        errors = errors - shares @ errors

        def moments(a: Floats, b: Floats, weights: Floats) -> Floats:
            return a @ (b * weights.astype(np.float32)).T

        variances = moments(left**2, right**2, shares) - moments(left, right, shares) ** 2
        explained = moments(left, right, shares * errors) ** 2 / np.maximum(variances, 1e-6)
        owner = np.searchsorted(first_values(self.space), self.products, side="right")
        explained[(owner[stems, :, None] == owner[singles, 0]).any(axis=1)] = 0
        products = dict.fromkeys(map(tuple, self.products.tolist()))
        floor = least * (shares @ errors**2)
        for cell in np.argsort(-explained, axis=None, kind="stable"):
            if len(products) >= len(self) + most or explained.flat[cell] <= floor:
                break
            stem, single = divmod(cell, len(singles))
            values = [*self.products[stems[stem], :-1].tolist(), self.products[singles[single], 0]]
            products[tuple(sorted(values, reverse=True))] = None
        return Basis(self.space, np.array(list(products)))
