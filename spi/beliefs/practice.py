"""Today's practice as a function of raw values: a logistic model and, if it matters, a forest.

It says where each action is supported, and weighs the log's check. It is never deployed.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.forest import Forest
from fdbn.learners.logistic import logistic
from fdbn.learners.regression import Design, Expansion, select, with_pairs
from fdbn.learners.regression.expansion import LABEL, LINE, products
from fdbn.policy import SituatedPolicy
from fdbn.situations import Situations
from fdbn.space import Space
from spi.beliefs.decisions import Decisions
from spi.beliefs.holes import fenced
from spi.constraints import Constraint, Support

FIT_ROWS = 40_000
# The commonest actions get a search for pairs of columns, and hand the forest their scores.
LEADING = 4
SEARCHED = 32
# The forest must raise the held-out log likelihood by this much.
MATTERS = 5.0


@dataclass(frozen=True, eq=False, repr=False)
class Practice(SituatedPolicy):
    """A `blend` of the `usual` shares, a softmax of `terms` times `weights`, and the `forest`.

    Actions that `avoided` closes have no chance.
    """

    space: Space
    actions: tuple[str, ...]
    expansion: Expansion
    terms: Ints
    weights: Floats
    usual: Floats
    blend: Floats
    forest: Forest | None = None
    avoided: Constraint | None = None

    @classmethod
    def of(
        cls,
        space: Space,
        actions: tuple[str, ...],
        decisions: Decisions,
        expansion: Expansion,
        avoided: Constraint | None,
    ) -> tuple[Support, Floats]:
        """The estimate's support, and its out-of-fold chances (situation, action)."""
        rng, action, width = np.random.default_rng(0), decisions.action, len(actions)
        rows = np.sort(rng.permutation(decisions.real)[:FIT_ROWS])
        sample, fold, taken = decisions.situations.take(rows), decisions.fold[rows], action[rows]
        table = sample.table(len(expansion.curves))
        features, usual = expansion(table), np.bincount(action, minlength=width) / len(action)
        terms = _terms(Design(expansion, features), taken, usual)
        design, smooth = products(features, terms), np.empty((len(rows), width))
        for k in np.unique(fold):
            held = fold == k
            smooth[held] = softmax(design[held] @ logistic(design[~held], taken[~held], width), 1)
        found = cls(space, actions, expansion, terms, logistic(design, taken, width), usual, usual)
        forest, rough = Forest.of(
            found._inputs(table, smooth), np.eye(width)[taken], decisions.cluster[rows], rng
        )
        parts = np.array([np.broadcast_to(usual, smooth.shape), smooth, rough])
        own = parts[:, np.arange(len(rows)), taken]
        (plain, fit), (full, better) = _blend(own[:2]), _blend(own)
        if better > fit + MATTERS:
            found = replace(found, blend=full, forest=forest, avoided=avoided)
        else:
            found = replace(found, blend=plain, avoided=avoided)
        chances = np.empty((len(decisions.situations), width))
        others = np.setdiff1d(np.arange(len(chances)), rows, assume_unique=True)
        chances[others] = found.at(decisions.situations.take(others))
        chances[rows] = found._avoiding(
            np.tensordot(found.blend, parts[: len(found.blend)], 1), sample
        )
        used = np.isin(expansion.column, expansion.column[terms])
        lines = np.flatnonzero(np.isin(expansion.shape, (-1, LINE, LABEL)) & used)
        support = Support.of(found, chances[: decisions.real], action[: decisions.real])
        return fenced(support, chances[rows], taken, expansion, features, lines), chances

    @property
    def defers(self) -> bool:
        return False

    def __repr__(self) -> str:
        return f"<Estimated baseline: {len(self.actions)} actions>"

    def depends_on(self) -> tuple[int, ...]:
        used = self.expansion.column[self.terms]
        return tuple(x for x in range(len(self.space)) if self.forest or self.avoided or x in used)

    def decide(self, situations: Situations) -> Floats:
        table = situations.table(len(self.expansion.curves))
        smooth = softmax(products(self.expansion(table, self.terms), self.terms) @ self.weights, 1)
        chances = self.blend[0] * self.usual + self.blend[1] * smooth
        if self.forest:
            chances += self.blend[2] * self.forest(self._inputs(table, smooth))
        return self._avoiding(chances, situations)

    def _inputs(self, table: Floats, smooth: Floats) -> Floats:
        """The logistic model's scores let a tree cut along a slant."""
        ranked = [
            np.interp(x, c.knots, np.arange(len(c.knots)))
            for x, c in zip(table.T, self.expansion.curves, strict=True)
        ]
        leading = np.argsort(-self.usual, kind="stable")[: min(LEADING, len(self.usual) - 1)]
        return np.nan_to_num(np.column_stack([*ranked, smooth[:, leading]]), nan=-1)

    def _avoiding(self, chances: Floats, situations: Situations) -> Floats:
        if self.avoided:
            chances = (chances + 1e-12) * self.avoided.caps(situations.codes.clip(0))
        return chances / chances.sum(axis=1, keepdims=True)


def _terms(design: Design, taken: Ints, usual: Floats) -> Ints:
    """The terms (term, 2) that a regression of any action's use finds, the constant first."""
    terms = [np.zeros((1, 2), dtype=int)]
    for place, action in enumerate(np.argsort(-usual)[: SEARCHED if len(usual) > 2 else 1]):
        target = (taken == action).astype(float)
        found = select(design, target)
        terms.append((with_pairs(found, target) if place < LEADING else found).surface().terms)
    return np.unique(np.vstack(terms), axis=0)


def _blend(chances: Floats) -> tuple[Floats, float]:
    """The likeliest mixture of the `chances` (part, row) of what happened, with its log fit."""
    blend = np.full(len(chances), 1 / len(chances))
    for _ in range(100):
        blend = blend * (chances @ (1 / (blend @ chances))) / chances.shape[1]
    return blend, float(np.log(blend @ chances).sum())
