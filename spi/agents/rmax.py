"""R-max (Brafman and Tennenholtz 2002) over any learner that says what it knows."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.environments import Step
from fdbn.model import Model
from fdbn.rewards import Rewards, Term
from spi.agents import inputs
from spi.agents.base import Agent
from spi.agents.horizon import HORIZON, checked_horizon, optimistic_values, reward_range

# An estimate has changed once it is this far from the one in the plan, as a share of its range.
DRIFT = 0.05
# While exploring, the learner is asked this often in the m tries that make a row known. The wait
# doubles each time that it has no news, but it is always asked when a phase of T steps begins.
LOOKS_PER_ROW = 5
# In a long run, a phase that has grown the data by less than this asks nothing.
GROWTH = 0.005
# The bonus is above the best reward by this share of the range, so that exploring wins ties.
EDGE = 1e-6


@dataclass(frozen=True, eq=False)
class Knowledge:
    """All that a plan depends on. `known` is (state, action)."""

    model: Model
    known: Bools
    rewards: Rewards
    max_reward: float


class RMax(Agent):
    """Plans `horizon` (T) steps ahead, taking what is not known to pay `max_reward` (R_max).

    R_max is by default the tables' highest reward or, without tables, the highest seen plus the
    range seen. With `receding`, every step has T steps ahead of it. Without, each T-step policy is
    followed to its end, as in the papers.
    """

    default_learner = "flat"

    def __init__(
        self,
        *arguments: Any,
        horizon: int | None = None,
        receding: bool = True,
        max_reward: float | None = None,
        **options: Any,
    ) -> None:
        self.horizon = HORIZON if horizon is None else checked_horizon(horizon)
        self.receding = inputs.flag("receding", receding)
        self.max_reward = None if max_reward is None else inputs.finite("max_reward", max_reward)
        super().__init__(*arguments, **options)
        if not self.receding:
            size = self.horizon * len(self.states) * len(self.actions)
            limits.require(size, limits.TENSOR_CELLS, "values in a plan", "Let the horizon recede.")
        self._least, self._most = math.inf, -math.inf
        if self.rewards is not None:
            self._least, self._most = reward_range(self.space, self.rewards, self.states)
        self.beliefs: Knowledge | None = None
        self._plan: deque[Floats] | None = None
        self._phase, self._tries, self._patience = 0, 0, 1

    def settings(self) -> dict[str, Any]:
        own = {"horizon": self.horizon, "receding": self.receding, "max_reward": self.max_reward}
        return super().settings() | own

    def record(self, state: Ints, action: int, outcome: Step) -> None:
        super().record(state, action, outcome)
        if self.beliefs and not self.beliefs.known[self.place(state), action]:
            self._tries += 1

    def review(self) -> None:
        phase = self.steps // self.horizon
        new_phase, self._phase = phase != self._phase, phase
        grown = len(self.experience) >= (1 + GROWTH) * self.taught
        if self.beliefs is None or self._tries >= self._patience or (new_phase and grown):
            self.consult()

    def consult(self) -> None:
        """Ask the learners, and drop the plan if their answer has changed."""
        fresh, self._tries = self.teach(), 0
        if self.rewards is None:
            self._least = np.fmin.reduce(fresh.reward, initial=self._least)
            self._most = np.fmax.reduce(fresh.reward, initial=self._most)
        most = self._most if math.isfinite(self._most) else 0.0
        spread = max(self._most - self._least, 0) or abs(most) or 1.0
        best = (
            most + spread * (self.rewards is None) if self.max_reward is None else self.max_reward
        )
        model = self.learner.model()
        new = Knowledge(model, self.known(model), self.reward_learner.mean(), best + EDGE * spread)
        if self.beliefs is None or _changed(self.beliefs, new, spread):
            self.beliefs, self._plan = new, None
            min_count = getattr(self.learner, "min_count", None) or 1
            self._patience = math.ceil(min_count / LOOKS_PER_ROW)
        else:
            self._patience = min(2 * self._patience, self.horizon)

    def known(self, model: Model) -> Bools:
        """The pairs (state, action) that get no bonus."""
        return model.known(self.states)

    def action_values(self) -> Floats:
        if self._plan is None:
            beliefs = self.beliefs
            assert beliefs is not None
            problem = self.compile(beliefs.model, beliefs.rewards)
            stages = optimistic_values(
                problem, self.horizon, beliefs.known, beliefs.max_reward, bool(beliefs.rewards.ends)
            )
            self._plan = deque(stages, maxlen=1 if self.receding else None)
        return self._plan[-1 if self.receding else -1 - self.steps % self.horizon]


def _changed(old: Knowledge, new: Knowledge, spread: float) -> bool:
    if old.max_reward != new.max_reward or not np.array_equal(old.known, new.known):
        return True
    for action in np.flatnonzero(new.known.any(axis=0)):
        for a, b in zip(old.model.cpds[action], new.model.cpds[action], strict=True):
            if a is not b and (
                a.parents != b.parents or (np.abs(a.table - b.table)[b.known] > DRIFT).any()
            ):
                return True
    # Small rewards and chances of ending add up over the horizon, so they get less leeway.
    return _moved(old.rewards.terms, new.rewards.terms, DRIFT**2 * spread) or _moved(
        old.rewards.ends, new.rewards.ends, DRIFT**2
    )


def _moved(old: tuple[Term, ...], new: tuple[Term, ...], leeway: float) -> bool:
    return len(old) != len(new) or any(
        (a.slots, a.table.shape) != (b.slots, b.table.shape)
        or (a is not b and np.abs(a.table - b.table).max() > leeway)
        for a, b in zip(old, new, strict=True)
    )


class FactoredRMax(RMax):
    """R-max that is told the `parents` (Guestrin, Patrascu and Schuurmans 2002)."""

    default_learner = "known-parents"


class SLFRMax(RMax):
    """R-max that is told the `in_degree`, and compares parent sets (Strehl et al. 2007)."""

    default_learner = "sl"


class MetRMax(RMax):
    """R-max that is told the `in_degree`, and eliminates parent sets (Diuk et al. 2009)."""

    default_learner = "k-meteorologists"
