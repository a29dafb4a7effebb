"""Which actions may gain probability, and where.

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


class Support(Protocol):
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
