"""Where a study's runs get their logs: a world whose truth is known, or the user's own log."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

import domains
from domains.everyday.process import Process
from fdbn.bellman import policy_iteration
from fdbn.common.arrays import Floats
from fdbn.errors import InputError
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.policy import Policy
from fdbn.space import MISSING

EACH_REPETITION = "repetition"
HARM = 0.02
Parents = dict[str, dict[str, list[str]]]


def true_parents(world: MDP | Process | None) -> Parents | None:
    """The world's `{action: {variable: [parent, ...]}}`, if it has networks."""
    structure = getattr(getattr(world, "model", world), "structure", None)
    return structure() if structure else None


@dataclass(frozen=True, eq=False)
class Truth:
    """A world, with the values that policies are measured against."""

    mdp: MDP
    discount: float

    @cached_property
    def baseline(self) -> Floats:
        return self.mdp.baseline(self.mdp.tabular.states)

    @cached_property
    def baseline_value(self) -> float:
        return self.mdp.tabular.value(self.baseline, self.discount)

    @cached_property
    def optimal_value(self) -> float:
        problem = self.mdp.tabular
        return float(problem.start @ policy_iteration(problem, self.discount).values)

    @cached_property
    def harmless_loss(self) -> float:
        """2% of the distance from the uniform policy's value to the optimum."""
        uniform = np.full(self.baseline.shape, 1 / len(self.mdp.actions))
        return HARM * (self.optimal_value - self.mdp.tabular.value(uniform, self.discount))


@dataclass(frozen=True, eq=False)
class Domain:
    """A built-in domain with its `options`, or the user's own process.

    `baseline` and `horizon`, if given, replace the world's own.
    """

    source: str | MDP
    options: dict[str, Any]
    baseline: Policy | None = None
    horizon: int | None = None

    @property
    def varies(self) -> bool:
        """Whether each repetition has a world of its own."""
        return self.options.get("seed") == EACH_REPETITION

    def make(self, repetition: int) -> MDP | Process:
        mdp: Any = self.source
        if isinstance(mdp, str):
            mdp = domains.make(mdp, **self.options | ({"seed": repetition} if self.varies else {}))
        if isinstance(mdp, Process):
            return mdp
        if (baseline := self.baseline) is not None:
            mdp = replace(mdp, make_baseline=lambda _: baseline)
        return replace(mdp, horizon=self.horizon or mdp.horizon)


@dataclass(frozen=True, eq=False)
class Recording:
    """The user's log, of which a share is `held_out` from learning.

    The unit of sampling is the episode. In one long run it is the transition.
    """

    log: Log
    held_out: float

    def _units(self) -> tuple[np.ndarray, int, int]:
        """Each row's unit, and how many units are for learning and for testing."""
        units = self.log.first.cumsum() - 1 if self.log.episodes > 1 else np.arange(len(self.log))
        tested = max(1, round(self.held_out * (units[-1] + 1)))
        return units, units[-1] + 1 - tested, tested

    def check(self, size: int) -> None:
        _, spare, tested = self._units()
        unit = "episodes" if self.log.episodes > 1 else "transitions"
        if size > spare:
            raise InputError(
                f"Cannot sample {size:,} {unit} from {self.log.source}: it has {spare:,} once "
                f"{tested:,} are held out. Use smaller numbers in episodes."
            )
        if not (self.log.slots != MISSING).all(axis=1).any():
            raise InputError(f"{self.log.source} has no transition without an empty cell to score.")

    def split(self, size: int, split_seed: int, seed: int) -> tuple[Log, Log]:
        """`size` units to learn from, and the held-out ones, which depend on `split_seed` alone."""
        units, spare, tested = self._units()
        order = np.random.default_rng(split_seed).permutation(spare + tested)
        chosen = np.random.default_rng(seed).choice(order[:spare], size, replace=False)
        return self.log.take(np.isin(units, chosen)), self.log.take(np.isin(units, order[spare:]))
