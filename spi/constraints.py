"""The allowed policies: a cap on each action's probability, and the best choice within the caps.

A baseline that avoids an action may know something that the log cannot show, and a posterior that
has not seen the action there is confident and wrong. So the data must vouch for the action in
states where the baseline was about as reluctant.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.log import Log
from fdbn.policy import Policy
from fdbn.space import MISSING
from fdbn.state_index import distinct

USES = 20
RELUCTANCE = 2


def fill(q: Floats, caps: Floats) -> Floats:
    """The best policy with π ≤ `caps`: each state fills its actions in order of `q`.

    Both are (state, action), and each state's caps add up to 1 or more.
    """
    order = np.argsort(-q, axis=1, kind="stable")
    room = np.take_along_axis(caps, order, axis=1)
    left = 1 - (room.cumsum(axis=1) - room)
    # What rounding leaves over must not reach an action as a probability of 1e-16.
    left[left < 1e-12] = 0
    policy = np.empty(q.shape)
    np.put_along_axis(policy, order, np.minimum(room, left), axis=1)
    return policy


def advantages(q: Floats, baseline: Floats) -> Floats:
    """`q` (state, action) less its mean under `baseline` (state, action)."""
    return q - (baseline * q).sum(axis=1, keepdims=True)


class Constraint(Protocol):
    """`baseline` is the given or estimated one. It never exceeds the caps."""

    @property
    def baseline(self) -> Policy: ...

    def caps(self, states: Ints) -> Floats:
        """The most probability (state, action) that a new policy may give: 1 where supported."""


@dataclass(frozen=True, eq=False)
class GivenSupport:
    """Support under a known `baseline`: an action may rise where it has at least its `floor`."""

    baseline: Policy
    floor: Floats

    @classmethod
    def of(cls, log: Log, baseline: Policy) -> "GivenSupport":
        """The floors at which `USES` logged uses were at most `RELUCTANCE` times as likely."""
        whole = (log.state != MISSING).all(axis=1)
        states, place, _ = distinct(log.state[whole], log.space.sizes)
        actions = log.action[whole]
        chances = baseline(states)[place, actions]
        floor = np.full(len(log.actions), np.inf)
        for action in np.flatnonzero(np.bincount(actions) >= USES):
            floor[action] = np.partition(chances[actions == action], USES - 1)[USES - 1]
        return cls(baseline, floor / RELUCTANCE)

    def caps(self, states: Ints) -> Floats:
        chances = self.baseline(states)
        supported = (chances >= self.floor) & (chances > 0) & self.baseline.covers(states)[:, None]
        return np.where(supported, 1.0, chances)
