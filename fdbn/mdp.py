"""A factored decision process that is taken as true, and its simulation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Bools, Floats, Ints, Seed, choose
from fdbn.common.progress import track
from fdbn.errors import InputError
from fdbn.log import Log
from fdbn.model import Model
from fdbn.policy import Policy, TablePolicy
from fdbn.rewards import Rewards
from fdbn.space import CODE, Space
from fdbn.tabular import Tabular, tabulate

BATCH_EPISODES = 4096
SIMULATED_CELLS = 2**31


def _uniform(mdp: "MDP") -> Policy:
    return TablePolicy.uniform(mdp.space, mdp.actions)


@dataclass(frozen=True, eq=False)
class MDP:
    """A `model`, its `rewards`, and `starts` (row, variable), each row equally likely.

    `horizon` is the length at which a logged episode is cut off. `make_baseline` is called when the
    baseline is first needed, since it may have to solve the process.
    """

    model: Model
    rewards: Rewards
    starts: Ints
    horizon: int = 40
    make_baseline: Callable[["MDP"], Policy] = _uniform

    @property
    def space(self) -> Space:
        return self.model.space

    @property
    def actions(self) -> tuple[str, ...]:
        return self.model.actions

    @cached_property
    def baseline(self) -> Policy:
        return self.make_baseline(self)

    @cached_property
    def tabular(self) -> Tabular:
        return tabulate(self.model, self.rewards, self.starts)

    def __getstate__(self) -> dict[str, Any]:
        """A copy for another process leaves out `tabular`, which is large and quick to rebuild."""
        return {name: value for name, value in vars(self).items() if name != "tabular"}

    def reset(self, count: int, rng: np.random.Generator) -> Ints:
        """`count` start states (row, variable)."""
        return self.starts[rng.integers(len(self.starts), size=count)]

    def step(
        self, states: Ints, actions: Ints, rng: np.random.Generator
    ) -> tuple[Ints, Floats, Bools]:
        """The next state, reward and termination for each state and action."""
        following = self.model.sample(states, actions, rng)
        slots = np.empty((len(states), 2 * len(self.space)), dtype=CODE, order="F")
        np.concatenate([states, following], axis=1, out=slots)
        ended = rng.random(len(states)) >= self.rewards.survival(self.space, slots, actions)
        return following, self.rewards.paid(self.space, slots, actions), ended

    def simulate(
        self,
        episodes: int,
        seed: Seed = None,
        policy: Policy | None = None,
        horizon: int | None = None,
    ) -> Log:
        """A log of `episodes` under `policy`, by default the baseline."""
        horizon = self.horizon if horizon is None else horizon
        if episodes < 1 or horizon < 1:
            raise InputError(f"Cannot simulate {episodes} episodes of {horizon} steps.")
        rng, policy = np.random.default_rng(seed), policy or self.baseline
        limits.require(
            int(episodes) * int(horizon) * (len(self.space) + 8),
            SIMULATED_CELLS,
            "cells in the simulated log",
            "Simulate fewer or shorter episodes.",
        )
        batches = track(range(0, episodes, BATCH_EPISODES), "Simulating")
        parts = [
            self._episodes(np.arange(k, min(k + BATCH_EPISODES, episodes)), policy, horizon, rng)
            for k in batches
        ]
        columns: list[Any] = [np.concatenate(column) for column in zip(*parts, strict=True)]
        return Log(self.space, self.actions, *columns)

    def _episodes(
        self, episode: Ints, policy: Policy, horizon: int, rng: np.random.Generator
    ) -> list[Any]:
        """The columns of a log, for episodes that run side by side."""
        states, steps = self.reset(len(episode), rng), []
        for step in range(horizon):
            actions = choose(policy(states), rng)
            following, paid, ended = self.step(states, actions, rng)
            at = np.full(len(episode), step)
            steps.append((states, actions, paid, following, ended, episode, at))
            episode, states = episode[~ended], following[~ended]
            if not len(episode):
                break
        columns = [np.concatenate(column) for column in zip(*steps, strict=True)]
        order = np.argsort(columns[5], kind="stable")
        return [column[order] for column in columns]
