"""A Gymnasium environment, read into codes."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from fdbn import limits
from fdbn.binning import binned, quantile_edges
from fdbn.common.arrays import Floats, Ints
from fdbn.environments import Simulation, Step, World
from fdbn.errors import InputError, listing
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.reading.log.bins import requests
from fdbn.space import CODE, Space, Variable

# Quantiles come from this many steps of random play. Bounds are often infinite, or far too wide.
TRIAL_STEPS = 2000
MOST_VALUES = np.iinfo(CODE).max


class Environment(World):
    """Labels are the environment's own numbers, which need not start at 0.

    The variables are `state`, or `x0`, `x1`, … or a Dict's keys. One of our own domains keeps its
    names and labels. `bins` is a number of quantiles for what cannot be listed, or as for a log.
    """

    def __init__(self, env: gymnasium.Env, bins: Any = None) -> None:
        self.env = env
        if not isinstance(env.action_space, Discrete):
            raise InputError(f"The actions are {env.action_space}. They must be Discrete.")
        (moves,) = _ranges(env.action_space, "action").values()
        assert moves is not None
        self._moves, self.actions = moves, Variable.of("action", moves).labels
        ranges = _ranges(env.observation_space, "")
        self._first = np.array([values.start if values else 0 for values in ranges.values()])
        edges = self._edges(ranges, bins)
        self.space = Space(
            tuple(
                binned(x, edges[x]) if x in edges else Variable.of(x, values or ())
                for x, values in ranges.items()
            )
        )
        self._binned = {place: edges[x] for place, x in enumerate(ranges) if x in edges}
        # The last two states with their raw numbers, and the numbers of every transition.
        self._recent: deque[tuple[Ints, Floats]] = deque(maxlen=2)
        self._raw: list[tuple[Floats, Floats]] = []
        inner = env.unwrapped
        mdp = getattr(inner, "mdp", None)
        same = (
            env.observation_space is inner.observation_space
            and env.action_space is inner.action_space
        )
        if isinstance(mdp, MDP) and same and not edges:
            self.space, self.actions = mdp.space, mdp.actions

    def reset(self, seed: int | None = None) -> Ints:
        if seed is not None:
            self._raw.clear()
        return self._codes(self.env.reset(seed=seed)[0])

    def step(self, action: int) -> Step:
        seen, reward, terminated, truncated, _ = self.env.step(self._moves[action])
        state = self._codes(seen)
        if self._binned:
            self._raw.append((self._recent[0][1], self._recent[1][1]))
        return Step(state, float(reward), bool(terminated), bool(truncated))

    def show(self, state: Ints) -> dict[str, Any]:
        """Binned variables have their raw numbers, if `state` is one of the last two."""
        shown = super().show(state)
        for numbers in (numbers for codes, numbers in self._recent if codes is state):
            shown |= {self.space.names[x]: float(numbers[x]) for x in self._binned}
        return shown

    def with_numbers(self, log: Log) -> Log:
        raw, n = np.reshape(self._raw[: len(log)], (-1, 2 * len(self.space))), len(self.space)
        return replace(log, raw={s: raw[:, s] for x in self._binned for s in (x, n + x)})

    def _codes(self, observation: Any) -> Ints:
        numbers = _numbers(self.env.observation_space, observation)
        if len(numbers) == len(self._first) and np.isfinite(numbers).all():
            codes = numbers - self._first
            for x, edges in self._binned.items():
                codes[x] = np.searchsorted(edges, numbers[x])
            if ((codes >= 0) & (codes < self.space.sizes)).all():
                self._recent.append((codes.astype(CODE), numbers))
                return self._recent[-1][0]
        raise InputError(
            f"The environment showed {observation!r}, which is not in its observation space, "
            f"{self.env.observation_space}."
        )

    def _edges(self, ranges: Mapping[str, range | None], bins: Any) -> dict[str, tuple[float, ...]]:
        names, unlisted = list(ranges), [x for x, values in ranges.items() if values is None]
        every = isinstance(bins, Integral)
        asked = requests(dict.fromkeys(unlisted, bins) if every else bins, names)
        if lacking := [x for x in unlisted if asked.get(x) is None]:
            raise InputError(
                f"The observations {listing(lacking)} have too many values to list. Bin them: "
                f"bins=4 (--bins 4) for quantiles, or bins={{{lacking[0]!r}: [-1, 0, 1], ...}} "
                "for edges."
            )
        edges = {x: request for x, request in asked.items() if isinstance(request, tuple)}
        if counts := {x: request for x, request in asked.items() if isinstance(request, int)}:
            trial = self._trial()
            for x, count in counts.items():
                edges[x] = quantile_edges(trial[:, names.index(x)], count)
        return edges

    def _trial(self) -> Floats:
        """Observations under random play. They ignore the run's seed, so all runs share bins."""
        numbers = [_numbers(self.env.observation_space, self.env.reset(seed=0)[0])]
        for move in np.random.default_rng(0).choice(self._moves, TRIAL_STEPS).tolist():
            observation, _, terminated, truncated, _ = self.env.step(move)
            if terminated or truncated:
                observation = self.env.reset()[0]
            numbers.append(_numbers(self.env.observation_space, observation))
        return np.array(numbers)


def _ranges(space: gymnasium.Space, name: str) -> Mapping[str, range | None]:
    """The name and values of each variable in a Gymnasium space. None if they need bins."""
    if isinstance(space, Discrete):
        fix = "Split it into several variables with MultiDiscrete."
        limits.require(int(space.n), MOST_VALUES, f"values in {space}", fix)
        return {name or "state": range(int(space.start), int(space.start + space.n))}
    if isinstance(space, Box):
        whole = space.dtype is not None and space.dtype.kind in "biu"
        bounds = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
        limits.require(space.low.size, limits.COLUMNS, "numbers in a Box", "Summarise them.")
        return {
            _part(name, i): range(low, high + 1) if whole and high - low < MOST_VALUES else None
            for i, (low, high) in enumerate(bounds)
        }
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
            f"The observations hold {space}. They must be Discrete, MultiDiscrete, MultiBinary or "
            "Box, or a Tuple or Dict of those."
        )
    if isinstance(space, Dict):
        named = {f"{name}_{key}" if name else str(key): part for key, part in parts.items()}
    else:
        named = {_part(name, i): part for i, part in enumerate(parts)}
    return {x: values for key, part in named.items() for x, values in _ranges(part, key).items()}


def _part(name: str, place: int) -> str:
    return f"{name}_{place}" if name else f"x{place}"


def _numbers(space: gymnasium.Space, observation: Any) -> Floats:
    """An observation as one number per variable, in the order of `_ranges`."""
    if isinstance(space, Tuple | Dict):
        keys: Any = space.keys() if isinstance(space, Dict) else range(len(space))
        return np.concatenate([_numbers(space[key], observation[key]) for key in keys])
    return np.ravel(observation).astype(float)


def make_world(source: Any, bins: Any = None, like: Space | None = None) -> World:
    """A world from an `MDP`, a Gymnasium environment or the id of one.

    Without `bins`, an environment takes those of the space `like`.
    """
    if isinstance(source, str):
        try:
            source = gymnasium.make(source)
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(
                f"Cannot make the environment {source!r}. {error} Give a Gymnasium id, or a "
                "domain from domains.make."
            ) from error
    if isinstance(source, gymnasium.Env):
        if bins is None and like is not None:
            bins = {v.name: list(v.edges) for v in like.variables if v.edges}
        return Environment(source, bins)
    if not isinstance(source, World | MDP):
        raise InputError(
            f"Cannot act in {source!r}. Give a factored domain or a Gymnasium environment."
        )
    if bins is not None:
        raise InputError("bins are for a Gymnasium environment's numbers. Leave them out.")
    return Simulation(source) if isinstance(source, MDP) else source
