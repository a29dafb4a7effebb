"""What the log lets us believe about the process: a best guess, and draws around it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdbn.assumptions import Finding
from fdbn.common.arrays import Floats, Ints
from fdbn.learners.base import Posterior
from fdbn.learners.rewards import RewardLearner
from fdbn.log import Log
from fdbn.mdp import MDP
from spi.offline.account import visited
from spi.safety.hint import Hint
from spi.safety.logged import LoggedBehaviour, lifetime
from spi.safety.misfit import loosened
from spi.safety.support import Support

SAMPLE_STATES = 5_000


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
    findings: Sequence[Finding]

    @cached_property
    def mean(self) -> MDP:
        """The world to plan in."""
        return MDP(self.posterior.mean(), self.learned.rewards, self.learned.starts)

    @cached_property
    def decisions(self) -> tuple[Ints, Floats]:
        """A sample of the logged states, and the baseline's discounted visits (state, action)."""
        if self.logged:
            visits = self.logged.visits(len(self.log.actions))
            every = slice(None, None, len(visits) // SAMPLE_STATES + 1)
            scale = visits.sum() / max(visits[every].sum(), 1e-300)
            return self.logged.states[every], visits[every] * scale
        states, share = visited(self.log, SAMPLE_STATES)
        visits = share * lifetime(self.log.terminated, self.discount)
        return states, visits[:, None] * self.support.baseline(states)

    def hint(self, advantages: Callable[[Ints], tuple[Floats, Floats]]) -> Hint:
        """What the baseline knows, judged by an engine's `advantages` in the logged states."""
        states, visits = self.decisions
        return Hint.of(*advantages(states), self.support.baseline(states), visits.sum(axis=1))

    def draw(self, rng: np.random.Generator) -> MDP:
        """A world that the log cannot rule out."""
        starts = rng.choice(self.learned.starts, len(self.learned.starts))
        world = MDP(self.posterior.draw(rng), self.rewards.draw(rng), starts)
        return loosened(world, self.findings, rng)
