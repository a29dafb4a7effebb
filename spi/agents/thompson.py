"""Posterior sampling: draw a model, act on it for a while, and draw again.

One draw alone explores more than it must. So the agent acts on the mean of the last few draws'
optimal action values. Each of those is hopeful about what has not been tried, and so is their mean.
If rewards are learned it keeps one draw, as one of several would always hope for a larger prize.
"""

import math
from collections import Counter, deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdbn.bellman import check_discount, policy_iteration
from fdbn.common.arrays import Floats, Ints
from fdbn.environments import Step
from fdbn.errors import InputError
from fdbn.learners import Posterior
from fdbn.model import Model
from fdbn.rewards import Rewards
from spi.agents import inputs
from spi.agents.base import Agent
from spi.agents.curiosity import curious
from spi.agents.horizon import IMPATIENCE, checked_horizon
from spi.planning import finite_horizon

DISCOUNT = 0.99
DRAWS = 4
# The next draw comes after √(steps / draws kept), or this share of the steps if that is longer.
GROWTH = 0.02
# The wait is cut to this share once one pair's visits have doubled, by more than `REPEATS`.
SHORTEST = 0.25
REPEATS = 2


@dataclass
class DrawnWorld:
    """Its action values `q` are worked out when first needed, which resuming an agent spares."""

    model: Model
    rewards: Rewards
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
        self._drawn_at, self._due = 0, 0.0
        self._visits: Counter[tuple[bytes, int]] = Counter()
        self._lately: Counter[tuple[bytes, int]] = Counter()
        self._kept = 1 if self.rewards is None else DRAWS
        self._draws: deque[DrawnWorld] = deque(maxlen=self._kept)
        self._plan: Floats | None = None

    def settings(self) -> dict[str, Any]:
        own = {"horizon": self.horizon} if self.horizon else {"discount": self.discount}
        return super().settings() | own

    def record(self, state: Ints, action: int, outcome: Step) -> None:
        super().record(state, action, outcome)
        pair = state.tobytes(), int(action)
        self._lately[pair] += 1
        if self._lately[pair] > max(self._visits[pair], REPEATS):
            # The draw keeps promising something here, and the visits have doubled.
            self._due = min(self._due, self._drawn_at + SHORTEST * self._period(self._drawn_at))

    def review(self) -> None:
        if self.steps < self._due:
            return
        self.teach()
        rng = self.random("draw")
        model, rewards = self._posterior.draw(rng), self.reward_learner.draw(rng)
        if self.rewards is None:
            rewards = curious(rewards, self.log, rng)
        self._draws.append(DrawnWorld(model, rewards))
        self._drawn_at, self._due = self.steps, self.steps + self._period(self.steps)
        self._visits.update(self._lately)
        self._lately.clear()
        self._plan = None

    def action_values(self) -> Floats:
        if self._plan is None:
            self._plan = np.mean([self._solved(draw) for draw in self._draws], axis=0)
        return self._plan

    def _solved(self, draw: DrawnWorld) -> Floats:
        if draw.q is None:
            problem = self.compile(draw.model, draw.rewards)
            if self.horizon is None:
                draw.q = policy_iteration(problem, self.discount).q
            else:
                draw.q = finite_horizon(problem, self.horizon, IMPATIENCE)[0]
        return draw.q

    def _period(self, steps: int) -> float:
        return max(math.sqrt(steps / self._kept), GROWTH * steps)
