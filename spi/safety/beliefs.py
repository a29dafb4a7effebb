"""What the log lets us believe about the process: a best guess, and draws around it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fdbn.learners.base import Posterior
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.reward_learning import RewardLearner
from spi.safety.logged import LoggedBehaviour
from spi.safety.misfit import loosened
from spi.safety.support import Support


@dataclass(frozen=True, eq=False)
class Beliefs:
    """`learned` is the world in which values are reported, and `findings` the failed tests.

    `logged` is set when no baseline was given; gains are then measured against it.
    """

    log: Log
    discount: float
    learned: MDP
    posterior: Posterior
    rewards: RewardLearner
    support: Support
    logged: LoggedBehaviour | None
    findings: Sequence[dict[str, Any]]

    @cached_property
    def mean(self) -> MDP:
        """The world to plan in."""
        return MDP(self.posterior.mean(), self.learned.rewards, self.learned.starts)

    def draw(self, rng: np.random.Generator) -> MDP:
        """A world that the log cannot rule out."""
        starts = rng.choice(self.learned.starts, len(self.learned.starts))
        world = MDP(self.posterior.draw(rng), self.rewards.draw(rng), starts)
        return loosened(world, self.findings, rng)
