"""The allowed policies: a cap on each action's probability, and the best choice within the caps.

A baseline that avoids an action may know something that the log cannot show, and a posterior that
has not seen the action there is confident and wrong. So the data must vouch for the action in
states where the baseline was about as reluctant.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.policy import Policy
from fdbn.situations import Situations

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
class Support:
    """An action may gain probability where the `baseline` gives it at least its `floor`."""

    baseline: Policy
    floor: Floats

    @classmethod
    def of(cls, baseline: Policy, chances: Floats, taken: Ints) -> "Support":
        """The floors at which `USES` logged uses were at most `RELUCTANCE` times as likely.

        `chances` (row, action) are the baseline's where the actions were `taken`.
        """
        floor = np.full(chances.shape[1], np.inf)
        for action, scores in enumerate(chances.T):
            used = scores[(taken == action) & (scores > 0)]
            if len(used) >= USES:
                floor[action] = np.partition(used, USES - 1)[USES - 1] / RELUCTANCE
        return cls(baseline, floor)

    def opens(self, chances: Floats, situations: Situations) -> Bools:
        """Where actions are open (row, action), given the baseline's `chances` in `situations`."""
        return self._reaches(chances)

    def _reaches(self, chances: Floats) -> Bools:
        return (chances >= self.floor) & (chances > 0)

    def depends_on(self) -> tuple[int, ...]:
        return self.baseline.depends_on()

    def lacks(self, chances: Floats) -> Bools:
        """Where an action is so far from open that the log cannot speak for it at all."""
        return (chances < self.floor / RELUCTANCE) | (chances <= 0)

    def caps(self, states: Ints) -> Floats:
        chances = self.baseline(states)
        opens = self._reaches(chances) & self.baseline.covers(states)[:, None]
        return np.where(opens, 1.0, chances)
