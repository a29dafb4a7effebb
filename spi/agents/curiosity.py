"""Random rewards for what has hardly been tried, when the reward is being learned.

The reward learner's draws are uncertain only about the tables that it has chosen, so a reward that
was never met would stay unknown. These terms stand for the tables that it has not chosen: one over
the action and each variable, and one over the action and the whole state.
"""

import math

import numpy as np

from fdbn.log import Log
from fdbn.rewards import Rewards, Term
from fdbn.space import MISSING, Space

# The estimate of the reward's noise follows about this many recent steps.
MEMORY = 200


class Curiosity:
    def __init__(self, space: Space, actions: int) -> None:
        self.space = space
        scopes = [*((x,) for x in range(len(space))), tuple(range(len(space)))]
        self._visits = {scope: np.zeros((actions, space.count(scope))) for scope in scopes}
        self._least, self._most = math.inf, -math.inf
        self._noise, self._rows = 0.0, 0

    def update(self, log: Log, rewards: Rewards) -> None:
        """Count more transitions, and note how much of their reward `rewards` leave unexplained."""
        log = log.take((log.slots != MISSING).all(axis=1) & ~np.isnan(log.reward))
        if not len(log):
            return
        for scope, visits in self._visits.items():
            np.add.at(visits, (log.action, self.space.rows(scope, log.state)), 1)
        self._least = min(self._least, log.reward.min())
        self._most = max(self._most, log.reward.max())
        errors = log.reward - rewards.paid(self.space, log.slots, log.action)
        kept = min(self._rows, MEMORY)
        self._noise = (kept * self._noise + errors @ errors) / (kept + len(log))
        self._rows += len(log)

    def added(self, rewards: Rewards, rng: np.random.Generator) -> Rewards:
        """`rewards` with one draw of the random terms."""
        spread = (self._most - self._least or abs(self._most) if self._rows else 0) or 1.0
        terms = []
        for scope, visits in self._visits.items():
            if len(scope) == 1:
                share = 1 / len(self.space)
            else:
                # The more pairs that a few tables explain, the less likely the next is to surprise.
                share = min(1, (1 + len(rewards.terms)) / (1 + np.count_nonzero(visits)))
            variance = (spread / (1 + visits)) ** 2 + self._noise / (1 + visits)
            terms.append(Term(scope, rng.normal(0, np.sqrt(share * variance))))
        return Rewards((*rewards.terms, *terms), rewards.ends)
