"""Things to act in, one step at a time and in codes: an `MDP` or a Gymnasium environment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from fdbn import limits
from fdbn.common.arrays import Ints
from fdbn.common.settings import whole
from fdbn.errors import InputError
from fdbn.mdp import MDP
from fdbn.space import CODE, Space, Variable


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


class Environment(World):
    """A Gymnasium environment. Labels are its own numbers, which need not start at 0.

    The variables are `state`, or `x0`, `x1`, … or a Dict's keys. One of our own domains keeps its
    names and labels.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        self.env = env
        if not isinstance(env.action_space, Discrete):
            raise InputError(f"The actions are {env.action_space}. They must be Discrete.")
        (moves,) = _ranges(env.action_space, "action").values()
        ranges = _ranges(env.observation_space, "")
        self._first_action = moves.start
        self._first = np.array([values.start for values in ranges.values()])
        self.space, self.actions = Space.of(ranges), Variable.of("action", moves).labels
        inner = env.unwrapped
        mdp = getattr(inner, "mdp", None)
        same = (
            env.observation_space is inner.observation_space
            and env.action_space is inner.action_space
        )
        if isinstance(mdp, MDP) and same:
            self.space, self.actions = mdp.space, mdp.actions

    def reset(self, seed: int | None = None) -> Ints:
        return self._codes(self.env.reset(seed=seed)[0])

    def step(self, action: int) -> Step:
        seen, reward, terminated, truncated, _ = self.env.step(self._first_action + action)
        return Step(self._codes(seen), float(reward), bool(terminated), bool(truncated))

    def _codes(self, observation: Any) -> Ints:
        numbers = _numbers(self.env.observation_space, observation)
        if len(numbers) == len(self._first):
            codes = numbers - self._first
            if ((codes >= 0) & (codes < self.space.sizes)).all():
                return codes.astype(CODE)
        raise InputError(
            f"The environment showed {observation!r}, which is not in its observation space, "
            f"{self.env.observation_space}."
        )


def _ranges(space: gymnasium.Space, name: str) -> dict[str, range]:
    """The name and values of each variable in a Gymnasium space."""
    if isinstance(space, Discrete):
        fix = "Split it into several variables with MultiDiscrete."
        limits.require(int(space.n), np.iinfo(CODE).max, f"values in {space}", fix)
        return {name or "state": range(int(space.start), int(space.start + space.n))}
    parts: Any
    if isinstance(space, MultiDiscrete):
        parts = [
            Discrete(n, start=s) for n, s in zip(space.nvec.flat, space.start.flat, strict=True)
        ]
    elif isinstance(space, MultiBinary):
        parts = [Discrete(2)] * int(np.prod(space.shape))
    elif isinstance(space, Tuple | Dict):
        parts = space.spaces
    else:
        raise InputError(
            f"The observations hold {space}. They must be Discrete or MultiDiscrete: bin them, "
            "for example with gymnasium.wrappers.DiscretizeObservation."
        )
    if isinstance(space, Dict):
        named = {f"{name}_{key}" if name else str(key): part for key, part in parts.items()}
    else:
        named = {f"{name}_{i}" if name else f"x{i}": part for i, part in enumerate(parts)}
    return {x: values for key, part in named.items() for x, values in _ranges(part, key).items()}


def _numbers(space: gymnasium.Space, observation: Any) -> Ints:
    """An observation as one number per variable, in the order of `_ranges`."""
    if isinstance(space, Tuple | Dict):
        keys: Any = space.keys() if isinstance(space, Dict) else range(len(space))
        return np.concatenate([_numbers(space[key], observation[key]) for key in keys])
    return np.ravel(observation).astype(np.int64)


def make_world(source: Any) -> World:
    """A world from an `MDP`, a Gymnasium environment or the id of one."""
    if isinstance(source, str):
        try:
            source = gymnasium.make(source)
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(
                f"Cannot make the environment {source!r}. {error} Give a Gymnasium id, or a "
                "domain from domains.make."
            ) from error
    if isinstance(source, World):
        return source
    if isinstance(source, MDP):
        return Simulation(source)
    if isinstance(source, gymnasium.Env):
        return Environment(source)
    raise InputError(
        f"Cannot act in {source!r}. Give a factored domain or a Gymnasium environment."
    )


def seed_number(seed: Any) -> int:
    """One whole number that stands for any kind of seed, so that it can be saved."""
    if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(seed).integers(2**63))
    return whole("seed", seed, least=0)
