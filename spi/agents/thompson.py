"""The default agent: plan in the posterior, and be hopeful about what is still in doubt.

It plans in the posterior's mean, averaged over structures, and adds to each reward about one
posterior standard deviation of what the step leads to. Planning carries that bonus back along any
path, so the agent goes a long way to settle a doubt that matters, and ignores one that does not.

Where the mean is too large to hold, or variables move together, it acts on the mean of the last few
draws' optimal action values. Each of those is hopeful about what has not been tried.

Rewards that are learned are always one draw, as one of several would always hope for a prize.
"""

import math
from collections import Counter, deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fdbn.bellman import check_discount, policy_iteration
from fdbn.common.arrays import Floats, Ints
from fdbn.environments import Step
from fdbn.errors import InputError
from fdbn.learners import Posterior
from fdbn.learners.bayes import Bayes
from fdbn.learners.bayes.forecast import Forecast
from fdbn.model import Model
from fdbn.rewards import Rewards
from fdbn.tabular import Tabular
from spi.agents import inputs
from spi.agents.base import Agent
from spi.agents.curiosity import curious, reprieved
from spi.agents.horizon import HORIZON, IMPATIENCE, checked_horizon
from spi.agents.mean_world import MeanWorld, affordable
from spi.planning import finite_horizon

DISCOUNT = 0.99
# After t transitions the bonus is √(HOPE · ln t) deviations. It grows, so no doubt lasts for ever.
HOPE = 1 / 7
DRAWS = 4
# The next review comes after √(steps / draws kept), or this share of the steps if that is longer.
# Draws come more often, since the last few serve together.
GROWTH, GROWTH_OF_DRAWS = 0.08, 0.02
# The wait is cut to this share once one pair's visits have doubled, by more than `REPEATS`.
SHORTEST = 0.25
REPEATS = 2


@dataclass
class Belief:
    """Its action values `q` are worked out when first needed, which resuming an agent spares."""

    dynamics: Forecast | Model
    rewards: Rewards
    transitions: int
    q: Floats | None = None


class Thompson(Agent):
    """Plans for ever at `discount` or, if a `horizon` (T) is given, for T steps that recede."""

    default_learner = "bayes"

    def __init__(
        self,
        *arguments: Any,
        discount: float | None = None,
        horizon: int | None = None,
        **options: Any,
    ) -> None:
        if horizon is not None and discount is not None:
            raise InputError("thompson plans with a discount or a horizon. Give one of them.")
        self.horizon = None if horizon is None else checked_horizon(horizon)
        self.discount = inputs.finite("discount", DISCOUNT if discount is None else discount)
        check_discount(self.discount)
        super().__init__(*arguments, **options)
        if not isinstance(self.learner, Posterior):
            raise InputError("thompson needs a learner that draws models, such as bayes.")
        self._posterior: Posterior = self.learner
        self._due = self._soonest = 0.0
        self._visits: Counter[tuple[bytes, int]] = Counter()
        self._lately: Counter[tuple[bytes, int]] = Counter()
        self._kept = 1 if self.rewards is None else DRAWS
        self._beliefs: deque[Belief] = deque(maxlen=self._kept)
        self._plan: Floats | None = None

    def settings(self) -> dict[str, Any]:
        own = {"horizon": self.horizon} if self.horizon else {"discount": self.discount}
        return super().settings() | own

    def record(self, state: Ints, action: int, outcome: Step) -> None:
        super().record(state, action, outcome)
        pair = state.tobytes(), int(action)
        self._lately[pair] += 1
        if self._lately[pair] > max(self._visits[pair], REPEATS):
            # The plan keeps promising something here, and the visits have doubled.
            self._due = self._soonest

    def review(self) -> None:
        if self.steps < self._due:
            return
        self.teach()
        rng, forecast = self.random("draw"), None
        if isinstance(self.learner, Bayes) and affordable(self.space, len(self.actions)):
            forecast = self.learner.forecast(rng)
        dynamics, rewards = forecast or self._posterior.draw(rng), self.reward_learner.draw(rng)
        if self.rewards is None:
            rewards = curious(rewards, self.log, rng)
        elif len(rewards.ends) > len(self.rewards.ends):
            rewards = reprieved(rewards, self.log, rng)
        if forecast:
            self._beliefs.clear()
        self._beliefs.append(Belief(dynamics, rewards, len(self.experience)))
        growth = GROWTH if forecast else GROWTH_OF_DRAWS
        wait = max(math.sqrt(self.steps / self._kept), growth * self.steps)
        self._due, self._soonest = self.steps + wait, self.steps + SHORTEST * wait
        self._visits.update(self._lately)
        self._lately.clear()
        self._plan = None

    def action_values(self) -> Floats:
        if self._plan is None:
            self._plan = np.mean([self._solved(belief) for belief in self._beliefs], axis=0)
        return self._plan

    def _solved(self, belief: Belief) -> Floats:
        if belief.q is None:
            if isinstance(belief.dynamics, Model):
                problem = self.compile(belief.dynamics, belief.rewards)
            else:
                problem = self._hopeful(belief.dynamics, belief.rewards, belief.transitions)
            if self.horizon is None:
                belief.q = policy_iteration(problem, self.discount).q
            else:
                belief.q = finite_horizon(problem, self.horizon, IMPATIENCE)[0]
        return belief.q

    def _hopeful(self, forecast: Forecast, rewards: Rewards, transitions: int) -> Tabular:
        """The posterior's mean, with the bonus in its rewards."""
        self.plans += 1
        world = MeanWorld(self.space, self.states, forecast, rewards)
        problem, later = world.problem(), np.zeros(len(self.states))
        discount = IMPATIENCE if self.horizon else self.discount
        # Rough values are enough to tell how much a doubt matters.
        for _ in range((self.horizon or HORIZON) - 1):
            later = problem.q(later, discount).max(axis=1)
        bonus = math.sqrt(HOPE * math.log(transitions + 3)) * world.deviation(discount * later)
        return replace(problem, rewards=problem.rewards + bonus)
