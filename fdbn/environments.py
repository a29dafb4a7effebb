"""Things to act in, one step at a time and in codes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fdbn.common.arrays import Ints
from fdbn.common.settings import whole
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.space import Space


class Step(NamedTuple):
    """`terminated` means that nothing follows, `truncated` only that the episode was cut off."""

    state: Ints
    reward: float
    terminated: bool
    truncated: bool


class World(ABC):
    space: Space
    actions: tuple[str, ...]

    @abstractmethod
    def reset(self, seed: int | None = None) -> Ints:
        """Start an episode. A `seed` also fixes the episodes after it."""

    @abstractmethod
    def step(self, action: int) -> Step:
        """Take the action at this place in `actions`."""

    def show(self, state: Ints) -> dict[str, Any]:
        """A state as `{variable: value}`."""
        variables = zip(self.space.variables, state.tolist(), strict=True)
        return {variable.name: variable.values[code] for variable, code in variables}

    def with_numbers(self, log: Log) -> Log:
        """The log of the latest `run`, with the raw numbers behind any bins."""
        return log

    def run(
        self, choose: Callable[[Ints], int], seed: int, episode_steps: int | None = None
    ) -> Iterator[tuple[Ints, int, Step]]:
        """State, action and outcome without end, in episodes of at most `episode_steps`."""
        if episode_steps is not None:
            whole("episode_steps", episode_steps)
        state, age = self.reset(seed), 0
        while True:
            action = choose(state)
            outcome, age = self.step(action), age + 1
            if age == episode_steps:
                outcome = outcome._replace(truncated=True)
            yield state, action, outcome
            over = outcome.terminated or outcome.truncated
            state, age = (self.reset(), 0) if over else (outcome.state, age)


class Simulation(World):
    """An `MDP`, which never cuts an episode off."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.space, self.actions = mdp, mdp.space, mdp.actions
        self.rng = np.random.default_rng()

    def reset(self, seed: int | None = None) -> Ints:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self._state = self.mdp.reset(1, self.rng)
        return self._state[0]

    def step(self, action: int) -> Step:
        self._state, paid, ended = self.mdp.step(self._state, np.array([action]), self.rng)
        return Step(self._state[0], float(paid[0]), bool(ended[0]), False)


def seed_number(seed: Any) -> int:
    """One whole number that stands for any kind of seed, so that it can be saved."""
    if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(seed).integers(2**63))
    return whole("seed", seed, least=0)
