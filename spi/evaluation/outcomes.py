"""The logged decisions as regression data, which all folds share."""

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.regression import Design, Expansion, Group, regress
from fdbn.learners.regression.design import action_kinds
from fdbn.learners.regression.expansion import rows_of
from fdbn.policy import completed
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.brakes import braked
from spi.beliefs.history import history
from spi.beliefs.predictors import Predictors
from spi.evaluation.balance import foretold, guessed

# Errors below this part of the reward's spread are no noise.
EXACT = 0.05


class Outcomes:
    """By situation: `today`'s chances, what was `done`, and the `features` of state and past.

    `kind` (action,) is an action's code in a regression, and `chance` (decision,) that of the
    logged one. `pattern` is what a forest adds to the reward's fit. A row's `worth` is below 1
    if whole episodes differ, and keep to their actions.
    """

    def __init__(self, beliefs: Beliefs) -> None:
        sample, self.objective, n = beliefs.sample, beliefs.objective, len(beliefs.sample)
        self.support, today = beliefs.practice
        uses = np.bincount(sample.action, minlength=today.shape[1])
        self.kind = action_kinds(uses)
        past, traits = history(sample, beliefs.expansion, self.kind)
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
        self._state, self._seen = state, self.predictors(self.sample.situations, self.today)
        self._recall(past)
        self.pattern: Floats = np.zeros(n)
        self.worth, errors = 1.0, self._errors()
        if np.nanstd(errors) > EXACT * np.nanstd(sample.reward):
            self.worth = 1 / sample.crowding(np.nan_to_num(errors) * sample.leaning)
            guess = guessed(self.sample, errors, beliefs.rng)
            self.pattern = foretold(sample, guess, errors)
            if self.pattern.any():
                self._recall(np.column_stack([past, guess]))

    def _recall(self, past: Floats) -> None:
        """Set the columns. A policy cannot see the `past`, so that shifts all actions alike."""
        seen = self.predictors.expansion
        recalled = Expansion.of(past[: len(self.sample)], [True] * past.shape[1])
        self.features = np.asfortranarray(np.hstack([self._seen, recalled(past)[:, 1:]]))
        self.expansion = Expansion(seen.curves + recalled.curves)
        self.past = range(len(seen.curves), len(self.expansion.curves))
        self.controls = range(len(self._state.curves), self.past.stop)
        self.kept = [Group((x,), "line", 0) for x in self.controls]

    def _errors(self) -> Floats:
        """What the regression leaves of each reward, or NaN."""
        reward, errors = self.sample.reward, np.full(len(self.sample), np.nan)
        rows = np.flatnonzero(~np.isnan(reward[: self.sample.real]))
        found = regress(self.design(rows, 1.0), reward[rows], self.kept)
        errors[rows] = reward[rows] - found.fitted()
        return errors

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
