"""Choosing among candidate policies, and the lower bound that accepts or refuses the choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.progress import track
from fdbn.mdp import MDP
from fdbn.policy import Policy
from spi.safety.beliefs import Beliefs
from spi.safety.bound import exposure, lower_bound, margin

CHOOSING_DRAWS = 16
BOUNDING_DRAWS = 48


class Engine(Protocol):
    """A way to plan and to evaluate: `Exact` or `Approximate`. It is built from (beliefs, rng)."""

    name: str

    def candidates(self) -> list[Policy]:
        """A few policies within the support's caps, from bold to cautious."""

    def gains(
        self, policies: Sequence[Policy], world: MDP, rng: np.random.Generator | None
    ) -> Floats:
        """Each policy's value in `world` less the baseline's, or the logged behaviour's.

        `rng` resamples the logged behaviour; None asks for the best estimate.
        """

    def value(self, policy: Policy, world: MDP) -> float:
        """A policy's value from the world's starts."""

    def advantages(self, states: Ints) -> tuple[Floats, Floats]:
        """Over the draws, the mean and the spread (state, action) of each action's advantage.

        That is its value, followed by the bold candidate, less that of the baseline's mix.
        """


@dataclass(frozen=True, eq=False)
class Choice:
    """The best candidate, its `gains` in fresh draws and their lower `bound`, and the `boldest`."""

    boldest: Policy
    policy: Policy
    gains: Floats
    bound: float


def choose(engine: Engine, beliefs: Beliefs, confidence: float, rng: np.random.Generator) -> Choice:
    """Pick the candidate with the best margin, then bound it on draws that had no say."""
    states, visits = beliefs.decisions
    _, spread = engine.advantages(states)
    exposed = {policy: exposure(policy(states), visits, spread) for policy in engine.candidates()}

    def drawn(policies: list[Policy], draws: int, description: str) -> dict[Policy, Floats]:
        rounds = track(range(draws), description)
        gains = np.array([engine.gains(policies, beliefs.draw(rng), rng) for _ in rounds])
        return dict(zip(policies, gains.T, strict=True))

    def safety(policy: Policy, gains: Floats) -> float:
        return margin(gains, exposed[policy], confidence, estimated=beliefs.logged is not None)

    tried = drawn(list(exposed), CHOOSING_DRAWS, "Comparing policies")
    best = max(tried, key=lambda policy: safety(policy, tried[policy]))
    gains = drawn([best], BOUNDING_DRAWS, "Bounding the gain")[best]
    bound = lower_bound(safety(best, gains), gains, exposed[best])
    return Choice(next(iter(exposed)), best, gains, bound)
