"""The logged decisions as regression data, which all folds share."""

from functools import cached_property

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.regression import Design, Expansion, Group, select
from fdbn.learners.regression.design import action_kinds
from fdbn.learners.regression.expansion import rows_of
from fdbn.policy import completed
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.brakes import braked
from spi.beliefs.history import history
from spi.beliefs.predictors import Predictors
from spi.evaluation.balance import prognosis


class Outcomes:
    """By situation: `today`'s chances, what was `done`, and the `features` of state and past.

    `kind` (action,) is an action's code in a regression, and `chance` (decision,) that of the
    logged one.
    """

    def __init__(self, beliefs: Beliefs) -> None:
        sample, self.objective, n = beliefs.sample, beliefs.objective, len(beliefs.sample)
        self.support, today = beliefs.practice
        uses = np.bincount(sample.action, minlength=today.shape[1])
        self.kind = action_kinds(uses)
        past, traits = history(sample, beliefs.expansion, self.kind)
        past = np.column_stack([past, prognosis(sample, beliefs.rng)])
        opens = braked(
            self.support.opens(today, sample.situations), beliefs.brakes, sample.situations
        )
        today = completed(today, uses / n)
        self.sample, rows = sample.apart() if traits else (sample, slice(None))
        self.today, self.done, self.opens = today[rows], sample.today(today)[rows], opens[rows]
        self.chance, past = sample.chance(today), past[rows]
        # A step teaches us about a trait, but no action changes it.
        past[self.sample.after[:, None], traits] = past[:n, traits]

        state = Expansion(beliefs.expansion.curves[: len(beliefs.log.space)])
        self.predictors = Predictors.of(state, today[:n])
        seen, recalled = self.predictors.expansion, Expansion.of(past[:n], [True] * past.shape[1])
        features = self.predictors(self.sample.situations, self.today), recalled(past)[:, 1:]
        self.features = np.asfortranarray(np.hstack(features))
        self.expansion = Expansion(seen.curves + recalled.curves)
        # A policy sees neither the past nor the prognosis, so they shift all actions alike.
        self.past = range(len(seen.curves), len(self.expansion.curves))
        self.controls = range(len(state.curves), self.past.stop)
        self.kept = [Group((x,), "line", 0) for x in self.controls]

    @cached_property
    def worth(self) -> float:
        """What a row counts for: below 1 if whole episodes differ, and keep to their actions."""
        sample = self.sample
        rows = np.flatnonzero(~np.isnan(sample.reward[: sample.real]))
        scores = np.zeros(len(sample))
        found = select(self.design(rows, 1.0), sample.reward[rows], self.kept)
        scores[rows] = sample.reward[rows] - found.fitted()
        exact = scores.std() <= 0.05 * np.nanstd(sample.reward)
        return 1.0 if exact else 1 / sample.crowding(scores * sample.leaning)

    def design(self, rows: Ints, worth: float) -> Design:
        kinds = self.kind[self.sample.action[rows]], self.kind.max() + 1
        return Design(
            self.expansion,
            rows_of(self.features, rows),
            *kinds,
            np.full(len(rows), worth),
            plain=self.past,
            single=self.controls,
        )

    def values(self, chances: Floats, q: Floats) -> Floats:
        """V (situation,). Where the policy defers, the logged action is today's practice."""
        return np.einsum("sa,sa->s", completed(chances, self.done), q)
