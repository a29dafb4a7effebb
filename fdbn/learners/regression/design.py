"""The groups on offer to a regression, and their Gram matrix.

A *coefficient* multiplies one term, which is a product of two features, by one contrast between
actions. They are numbered term by term. Only one Gram matrix of the terms is kept for each action.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.regression.expansion import (
    EMPTY,
    LABEL,
    LINE,
    SHAPES,
    Expansion,
    products,
    rows_of,
)

# The features of a column that enter its products with another.
PAIRED = 3
EVERY_ACTION = -1
TOLD_APART = 32
# All lines are on offer together if they are few, or have this many rows each. The time grows with
# the cube of their number, so there is also a most.
FEW, ROWS_EACH, MOST = 64, 5, 400


class Group(NamedTuple):
    """Coefficients that share a prior variance. `contrast` 0 is the same for all actions."""

    columns: tuple[int, ...]
    shape: str
    contrast: int


class Design:
    """`features` (row, feature) of an `expansion`, with each row's `action` and `weight`.

    `pairs` are the columns whose products are on offer. Rows of weight 0 are left out. The `plain`
    columns have the same effect under every action, and the `single` ones enter no product.
    """

    def __init__(
        self,
        expansion: Expansion,
        features: Floats,
        action: Ints | None = None,
        actions: int = 1,
        weight: Floats | None = None,
        pairs: Collection[tuple[int, int]] = (),
        plain: Collection[int] = (),
        single: Collection[int] = (),
    ) -> None:
        self.expansion, self.features, self.actions = expansion, features, actions
        self.action = np.zeros(len(features), dtype=int) if action is None else action
        self.weight = np.ones(len(features)) if weight is None else weight
        self.pairs, self.plain, self.single = sorted(pairs), set(plain), set(single)
        self.contrasts = _contrasts(np.bincount(self.action, self.weight, actions))
        mains = np.arange(len(expansion.column))
        terms: list[Ints] = [np.column_stack([mains, 0 * mains])]
        self._blocks: dict[tuple[tuple[int, ...], str], Ints] = dict(self._main_blocks())
        for pair in self.pairs:
            for shape, block in self._pair_blocks(*pair):
                self._blocks[pair, shape] = sum(map(len, terms)) + np.arange(len(block))
                terms.append(block)
        self.terms = np.vstack(terms)
        self._rows: dict[int, Floats] = {}

    def paired(self, pairs: Collection[tuple[int, int]]) -> "Design":
        if sorted(pairs) == self.pairs:
            return self
        design = self._with(slice(None), pairs)
        design._singles = self._singles
        return design

    def take(self, rows: Ints) -> "Design":
        return self._with(rows, self.pairs)

    def _with(self, rows: Ints | slice, pairs: Collection[tuple[int, int]]) -> "Design":
        data = rows_of(self.features, rows), self.action[rows], self.actions, self.weight[rows]
        return Design(self.expansion, *data, pairs, self.plain, self.single)

    def _main_blocks(self) -> Iterator[tuple[tuple[tuple[int, ...], str], Ints]]:
        column, shape = self.expansion.column, self.expansion.shape
        yield ((), "constant"), np.zeros(1, dtype=int)
        for x, kind in sorted(set(zip(column[1:].tolist(), shape[1:].tolist(), strict=True))):
            yield ((x,), SHAPES[kind]), np.flatnonzero((column == x) & (shape == kind))
        # Many effects that are each too weak to be seen may be plain together.
        lines = np.flatnonzero((shape == LINE) & ~np.isin(column, list(self.plain)))
        if len(lines) > 3:
            yield ((), "all lines"), lines

    def _pair_blocks(self, *pair: int) -> Iterator[tuple[str, Ints]]:
        column, shape = self.expansion.column, self.expansion.shape
        left, right = (np.flatnonzero((column == x) & (shape != EMPTY))[:PAIRED] for x in pair)
        block = np.stack(np.meshgrid(left, right), axis=-1).reshape(-1, 2)
        plain = np.isin(shape[block], (LINE, LABEL)).all(axis=1)
        yield from (
            (n, block[rows]) for n, rows in (("pair", plain), ("twist", ~plain)) if rows.any()
        )

    @cached_property
    def groups(self) -> dict[Group, Ints]:
        """Each group's coefficients."""
        width = self.contrasts.shape[1]
        choices = {j: np.array([j]) for j in range(width)}
        if self.actions > 2:
            choices[EVERY_ACTION] = np.arange(1, self.actions + 1)
        most = max(FEW, self.actions, min(self.weight.sum() / ROWS_EACH, MOST))
        return {
            Group(columns, shape, name): (block[:, None] * width + contrasts).ravel()
            for (columns, shape), block in self._blocks.items()
            for name, contrasts in choices.items()
            if name == 0 or self.plain.isdisjoint(columns)
            if columns or len(block) * len(contrasts) <= most
        }

    @cached_property
    def members(self) -> sparse.csr_array:
        """Which coefficients are in which group (group, coefficient)."""
        cells = np.concatenate(list(self.groups.values()))
        starts = np.cumsum([0, *map(len, self.groups.values())])
        return sparse.csr_array(
            (np.ones(len(cells)), cells, starts),
            (len(self.groups), len(self.terms) * self.contrasts.shape[1]),
        )

    @cached_property
    def rivals(self) -> Floats:
        """For each group, how many of its kind are on offer."""
        kinds = [(g.shape, min(g.contrast, 1), g.contrast > self.actions) for g in self.groups]
        counts = Counter(kinds)
        return np.array([counts[kind] for kind in kinds], dtype=float)

    @cached_property
    def _singles(self) -> list[tuple[Ints, Floats, Floats]]:
        """For each action: its rows, their weighed features, and the Gram matrix of those.

        They take most of the time and memory, so designs that differ in pairs alone share them.
        """
        parts: list[tuple[Ints, Floats, Floats]] = []
        for action in range(self.actions):
            rows = np.flatnonzero((self.action == action) & (self.weight > 0))
            features = rows_of(self.features, rows)
            features *= np.sqrt(self.weight[rows, None])
            parts.append((rows, features, features.T @ features))
        return parts

    @cached_property
    def _pairs(self) -> list[Floats]:
        """For each action, its rows' weighed products."""
        terms = self.terms[self.features.shape[1] :]
        roots = np.sqrt(self.weight)
        return [products(own, terms) / roots[rows, None] for rows, own, _ in self._singles]

    @cached_property
    def _grams(self) -> Floats:
        grams = []
        for (_, singles, gram), pairs in zip(self._singles, self._pairs, strict=True):
            across = pairs.T @ singles
            grams.append(np.block([[gram, across.T], [across, pairs.T @ pairs]]))
        return np.array(grams)

    @cached_property
    def diagonal(self) -> Floats:
        return (np.einsum("att->ta", self._grams) @ self.contrasts**2).ravel()

    def gram(self, chosen: Ints) -> Floats:
        """The Gram matrix's rows (chosen, coefficient)."""
        if new := [c for c in chosen.tolist() if c not in self._rows]:
            term, contrast = np.divmod(new, self.contrasts.shape[1])
            rows = self._grams[:, term] * self.contrasts[:, contrast, None]
            rows = np.tensordot(rows, self.contrasts, (0, 0)).reshape(len(new), -1)
            self._rows.update(zip(new, rows, strict=True))
        return np.array([self._rows[c] for c in chosen.tolist()])

    def moments(self, target: Floats) -> Floats:
        """The weighted products (coefficient,) with a `target` (row,)."""
        weighed, parts = target * np.sqrt(self.weight), zip(self._singles, self._pairs, strict=True)
        sums = [
            np.r_[weighed[rows] @ own, weighed[rows] @ pairs] for (rows, own, _), pairs in parts
        ]
        return (np.transpose(sums) @ self.contrasts).ravel()

    def crossed(self, chosen: Ints, others: Floats) -> Floats:
        """The weighted products (chosen, column) with `others` (row, column)."""
        term, contrast = np.divmod(chosen, self.contrasts.shape[1])
        used, place = np.unique(term, return_inverse=True)
        total = np.zeros((len(chosen), others.shape[1]))
        for action, (rows, own, _) in enumerate(self._singles):
            # The constant too is weighed by a root, so any two features carry the whole weight.
            terms = own.T[self.terms[used, 0]] * own.T[self.terms[used, 1]]
            total += (terms @ others[rows])[place] * self.contrasts[action, contrast, None]
        return total

    def columns(self, chosen: Ints, features: Floats, chances: Floats) -> Floats:
        """The design matrix (row, chosen) of any `features`, under `chances` (row, action)."""
        term, contrast = np.divmod(chosen, self.contrasts.shape[1])
        used, place = np.unique(term, return_inverse=True)
        terms = np.ascontiguousarray(products(features, self.terms[used]))
        columns = chances @ self.contrasts[:, contrast]
        columns *= terms.take(place, axis=1)
        return columns


def action_kinds(uses: Ints) -> Ints:
    """Each action's code in a regression. The commonest are told apart, and the rest share one."""
    common = np.sort(np.argsort(-uses, kind="stable")[:TOLD_APART])
    kinds = np.full(len(uses), len(common))
    kinds[common] = np.arange(len(common))
    return kinds


def _contrasts(uses: Floats | Ints) -> Floats:
    """A constant, each action against the rest, and a trend and a bend along their order."""
    shares, order = uses / max(uses.sum(), 1e-300), np.linspace(-1, 1, len(uses))[:, None]
    contrasts = np.hstack([np.eye(len(uses)), order, order**2])
    contrasts = contrasts[:, : {1: 0, 2: 1, 3: 4}.get(len(uses))]
    return np.hstack([np.ones((len(uses), 1)), contrasts - shares @ contrasts])
