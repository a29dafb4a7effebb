"""Candidates by fitted Q on raw values: a policy for each fold, and their average to deploy."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fdbn.learners.regression import Surface
from spi.evaluation.action_values import Choice, Values
from spi.evaluation.logged import LogEstimate, LogEvaluator
from spi.improvement.certify import Candidate
from spi.improvement.fitted_policy import FittedPolicy, staged
from spi.improvement.picking import Leads, Picker

# A closed action costs this many times the most that a whole episode could earn.
CLOSED = 4
# Under caps: the rounds that set the prices which values allow for, and then settle visits.
PRICINGS, SETTLINGS = 2, 2
# Later visits are only estimated, so the plan stays this part of a cap below it.
MARGIN = 0.04


class FittedQ:
    """An action must lead by `caution` spreads, and have `least` of its usual chance.

    The policy takes a `part` of the decisions, and leaves the rest as today.

    After `fit`, `leads` has each fold's `Leads` in the logged situations, and last their average's.
    """

    def __init__(
        self, checker: LogEvaluator, caution: float, least: float, part: float = 1
    ) -> None:
        self.checker, self.beliefs, self.outcomes = checker, checker.beliefs, checker.outcomes
        outcomes, width = checker.outcomes, len(checker.beliefs.log.actions)
        self.floor = np.maximum(outcomes.support.floor, least * outcomes.today.mean(axis=0))
        self._opens = outcomes.opens & (outcomes.today >= self.floor)
        self._forbidden = self.beliefs.limits.forbidden(outcomes.sample.situations)
        sample = outcomes.sample
        closed = CLOSED * (np.nanmax(np.abs(sample.reward)) or 1) * sample.weight.sum()
        self.plain = Picker(caution, float(closed), np.zeros((1, width)), np.full(1, part))
        self.prices = np.zeros(width)

    def _leads(self, surfaces: Sequence[Surface]) -> Leads:
        outcomes, horizon = self.outcomes, self.beliefs.objective.horizon
        found = staged(
            surfaces, horizon, outcomes.sample.situations.time, outcomes.features, outcomes.today
        )
        return Leads(outcomes.today, found[0], found[1], self._opens, self._forbidden)

    def _learn(self) -> list[Values]:
        shares = self.beliefs.limits.shares
        choices: list[Choice] = [lambda _, surface: self.plain(self._leads([surface]))]
        folds = self.checker.values(
            choices * len(self.checker.fits), self.prices - self.prices @ shares
        )
        stages = zip(*(fold.surfaces for fold in folds), strict=True)
        mean = [Surface.mean([surface.by_action() for surface in stage]) for stage in stages]
        self.surfaces = [*(fold.surfaces for fold in folds), mean]
        self.leads = list(map(self._leads, self.surfaces))
        return folds

    def fit(self) -> Candidate:
        beliefs, objective, log = self.beliefs, self.beliefs.objective, self.beliefs.log
        check, picker = self.checker.estimate(self._learn()), self.plain
        if (beliefs.limits.shares < 1).any():
            check, picker = self._capped(check)
        clock, horizon = (log.clock, objective.horizon) if objective.timed else (None, None)
        support = replace(self.outcomes.support, floor=self.floor)
        surfaces = tuple(self.surfaces[-1])
        parts = support, self.outcomes.predictors, surfaces, picker, beliefs.limits, beliefs.brakes
        return Candidate(
            beliefs.guarded(
                FittedPolicy(log.space, log.actions, *parts, clock, horizon, beliefs.given)
            ),
            check,
        )

    def _capped(self, check: LogEstimate) -> tuple[LogEstimate, Picker]:
        """Caps change visits and what lies ahead, so prices and visits take turns."""
        shares, going = self.beliefs.limits.shares, self.outcomes.sample.going.any()
        shares = shares - going * MARGIN * np.minimum(shares, 1 - shares)
        for round_ in range(PRICINGS + SETTLINGS if going else 1):
            # The first visits are today's, as those of a policy with no caps are far from the last.
            visits = np.zeros(len(self.outcomes.today))
            visits[: len(check.ratio)] = check.own_visits if round_ else check.visits
            capped = [self.plain.capped(leads, visits, shares, self.prices) for leads in self.leads]
            check = self.checker.estimate(
                self.checker.values(
                    [
                        self._fixed(picker, surfaces)
                        for (picker, _), surfaces in zip(capped[:-1], self.surfaces, strict=False)
                    ]
                )
            )
            if going and round_ < PRICINGS:
                self.prices = np.minimum(
                    capped[-1][1], 2 * np.ptp(self.leads[-1].lead) + self.prices
                )
                self._learn()
        return check, capped[-1][0]

    def _fixed(self, picker: Picker, surfaces: Sequence[Surface]) -> Choice:
        last = (self.beliefs.objective.horizon or 1) - 1
        return lambda time, _: picker(self._leads([surfaces[min(last - time, len(surfaces) - 1)]]))
