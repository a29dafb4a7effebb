"""Choosing among candidate policies, and the lower bound that accepts or refuses the choice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import stdtrit

from fdbn.arrays import Floats, Ints
from fdbn.mdp import MDP
from fdbn.policy import Policy
from fdbn.progress import track
from spi.safety.beliefs import Beliefs

CHOOSING_DRAWS = 16
BOUNDING_DRAWS = 48
# The posterior is too sure when the world is unlike its prior. docs/bound.md has the calibration.
WIDENING = 1.5
DISCOUNTING = 0.1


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

    def upside(self, states: Ints) -> Floats:
        """What one use of each action (state, action) might gain over the baseline, at best."""


@dataclass(frozen=True, eq=False)
class Choice:
    """The best candidate, its `gains` in fresh draws, and their lower `bound`."""

    policy: Policy
    gains: Floats
    bound: float


def lower_bound(gains: Floats, confidence: float) -> Floats:
    """A bound for each policy from its `gains` (draw, policy)."""
    draws = len(gains)
    reach = WIDENING * stdtrit(draws - 1, confidence) * np.sqrt(1 + 1 / draws)
    mean = gains.mean(axis=0)
    return mean - DISCOUNTING * np.abs(mean) - reach * gains.std(axis=0, ddof=1)


def choose(engine: Engine, beliefs: Beliefs, confidence: float, rng: np.random.Generator) -> Choice:
    """Pick the candidate with the best bound, then bound it again on draws that had no say."""

    def gains(policies: list[Policy], draws: int, description: str) -> Floats:
        rounds = track(range(draws), description)
        return np.array([engine.gains(policies, beliefs.draw(rng), rng) for _ in rounds])

    policies = engine.candidates()
    if len(policies) > 1:
        bounds = lower_bound(gains(policies, CHOOSING_DRAWS, "Comparing policies"), confidence)
        policies = [policies[int(bounds.argmax())]]
    fresh = gains(policies, BOUNDING_DRAWS, "Bounding the gain")
    return Choice(policies[0], fresh[:, 0], float(lower_bound(fresh, confidence)[0]))
