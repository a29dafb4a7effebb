"""The policy that fitted Q deploys: a function of raw values and of the time left."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.progress import track
from fdbn.learners.regression import Surface
from fdbn.learners.regression.expansion import EMPTY, rows_of
from fdbn.log import Clock
from fdbn.policy import Policy, SituatedPolicy
from fdbn.situations import Situations
from fdbn.space import Space
from spi.beliefs.brakes import Brake, braked
from spi.beliefs.predictors import Predictors
from spi.constraints import Support
from spi.improvement.picking import Leads, Picker
from spi.restrictions import Limits

BATCH = 50_000


def staged(
    surfaces: Sequence[Surface], horizon: int | None, time: Ints, features: Floats, today: Floats
) -> Floats:
    """Each action's lead (row, action) over `today`'s mix, and its standard error."""
    left = ((horizon or 1) - 1 - time).clip(0, len(surfaces) - 1)
    found = np.zeros((2, *today.shape))
    if len(surfaces) == 1:
        return surfaces[0].by_action().leads(features, today)
    for stage in np.unique(left):
        rows = np.flatnonzero(left == stage)
        found[:, rows] = surfaces[stage].by_action().leads(rows_of(features, rows), today[rows])
    return found


@dataclass(frozen=True, eq=False, repr=False)
class FittedPolicy(SituatedPolicy):
    """The choice by `surfaces` of action values, the first of which is for the last decision.

    Past the range of the logged values, today's practice decides.
    """

    space: Space
    actions: tuple[str, ...]
    support: Support
    predictors: Predictors
    surfaces: tuple[Surface, ...]
    picker: Picker
    limits: Limits
    brakes: tuple[Brake, ...]
    clock: Clock | None = None
    horizon: int | None = None
    otherwise: Policy | None = None

    def __repr__(self) -> str:
        return f"<Policy: fitted to raw values, {len(self.actions)} actions>"

    def depends_on(self) -> tuple[int, ...]:
        terms = np.vstack([surface.terms for surface in self.surfaces])
        columns = {
            *self.support.depends_on(),
            *self.predictors.expansion.column[terms].flat,
            *(brake.variable for brake in self.brakes),
        }
        return tuple(x for x in range(len(self.space)) if x in columns)

    def leads(self, situations: Situations) -> Leads:
        today = self.support.baseline.at(situations)
        features = self.predictors(situations, today, np.vstack([s.terms for s in self.surfaces]))
        lead, spread = staged(self.surfaces, self.horizon, situations.time, features, today)
        opens = braked(self.support.opens(today, situations), self.brakes, situations)
        return Leads(today, lead, spread, opens, self.limits.forbidden(situations))

    def decide(self, situations: Situations) -> Floats:
        chances = np.zeros((len(situations), len(self.actions)))
        rows = np.flatnonzero(self.familiar(situations))
        for start in track(range(0, len(rows), BATCH), "Deciding"):
            batch = rows[start : start + BATCH]
            chances[batch] = self.picker(self.leads(situations.take(batch)))
        return chances

    def familiar(self, situations: Situations) -> Bools:
        """The rows with no empty cell or extreme value of a kind that the log never had."""
        familiar = np.ones(len(situations), dtype=bool)
        if self.horizon:
            familiar = (situations.time >= 0) & (situations.time < self.horizon)
        for x in self.depends_on():
            curve, values = self.predictors.expansion.curves[x], situations.values[:, x]
            familiar &= ~np.isnan(values) | (EMPTY in curve.shapes)
            familiar &= ~((values < curve.knots[0]) | (values > curve.knots[-1]))
        return familiar
