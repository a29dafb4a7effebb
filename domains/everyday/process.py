"""A world that is known only through its simulator: logs from it, and policies' true values."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from domains.building_blocks import DISCOUNT
from domains.everyday import reference
from domains.everyday.idle import first_idle, next_idle
from domains.everyday.parts import Columns, Luck, Move
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.settings import whole
from fdbn.errors import InputError, unknown
from fdbn.log import Log
from fdbn.policy import AS_TODAY

# A log and the runs that judge a policy never share their luck, whatever the seeds.
LOGGING, JUDGING = 0, 1


class Measured(NamedTuple):
    """A mean over simulated episodes, and its standard error."""

    mean: float
    error: float

    @classmethod
    def of(cls, returns: Floats) -> "Measured":
        return cls(float(returns.mean()), float(returns.std(ddof=1) / len(returns) ** 0.5))


class Process(ABC):
    """Subclasses give `start`, `practice` and `move`, and either a `grid` or `ideal`.

    A policy is a function from a table of states, with `step`, to a table of probabilities by
    action, or has such a method `probabilities`. Its column `as_today` is left to today's practice,
    and None is today's practice throughout.
    """

    actions: tuple[str, ...]
    episodes: int  # in a log of the usual size
    horizon: int  # the most steps in a logged episode
    deadline = True  # otherwise the horizon only cuts the record off
    panel = False  # the log has no next_ columns; only under a deadline
    labels: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    idle: tuple[str, ...] = ()
    grid: reference.Grid  # where the reference policy is worked out
    trials = 4000  # simulated episodes behind a value
    settling = 80  # steps by which a process with no deadline has forgotten its start

    @abstractmethod
    def start(self, luck: Luck) -> Columns:
        """The episodes' first states."""

    def practice(self, state: Columns) -> Floats:
        """Today's chances (episode, action), given the logged columns. By default they are even."""
        return np.full((len(state["step"]), len(self.actions)), 1 / len(self.actions))

    @abstractmethod
    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        """One step. It makes the same calls on `luck` whatever the states and actions."""

    def informed_practice(self, state: Columns) -> Floats:
        """Today's chances, given the unlogged columns too."""
        return self.practice(state)

    def ideal(self, state: Columns) -> Ints | Bools:
        """The reference policy's actions."""
        weights = reference.interpolation(self.grid, state)
        steps = np.minimum(state["step"], len(self._action_values) - 1)
        chosen = np.zeros(len(steps), dtype=int)
        for step in np.unique(steps):
            rows = steps == step
            chosen[rows] = (weights @ self._action_values[step])[rows].argmax(axis=1)
        return chosen

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: an everyday world, with no true networks>"

    @cached_property
    def columns(self) -> list[str]:
        """The logged state columns."""
        return [name for name in (*self.start(Luck(1, 0)), *self.idle) if name[0] != "_"]

    def cells(self, episodes: int, horizon: int | None = None) -> int:
        """The most cells that a log can have."""
        steps = horizon or self.horizon
        steps = min(steps, self.horizon) if self.deadline else steps
        return episodes * steps * (2 * len(self.columns) + 5)

    def behaviour(self, states: pd.DataFrame) -> pd.DataFrame:
        """Today's practice, as a policy."""
        return pd.DataFrame(self.practice(self._coded(states)), states.index, self.actions)

    def uniform(self, states: pd.DataFrame) -> pd.DataFrame:
        """The policy that takes every action equally often."""
        return pd.DataFrame(1 / len(self.actions), states.index, self.actions)

    def best(self, states: pd.DataFrame) -> pd.DataFrame:
        """A policy that is close to optimal at discount 0.99."""
        chosen = self.ideal(self._coded(states)).astype(int)
        return pd.DataFrame(np.eye(len(self.actions))[chosen], states.index, self.actions)

    def table(
        self,
        episodes: int | None = None,
        seed: int = 0,
        policy: Any = None,
        horizon: int | None = None,
    ) -> pd.DataFrame:
        """A log as a user would have it."""
        episodes = whole("episodes", self.episodes if episodes is None else episodes)
        steps = whole("horizon", self.horizon if horizon is None else horizon)
        luck = Luck(episodes, whole("seed", seed, least=0), LOGGING)
        parts = []
        for alive, state, action, move, after in self._run(policy, steps, luck):
            part = {"episode": np.arange(episodes), **self._logged(state)}
            part |= {"action": np.array(self.actions)[action], "reward": move.reward.round(3)}
            if not self.panel:
                part |= {f"next_{n}": v for n, v in self._logged(after).items() if n != "step"}
            part["terminated"] = (move.ended | self._expired(after)).astype(int)
            parts.append({name: values[alive] for name, values in part.items()})
        table = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
        return table.sort_values(["episode", "step"], ignore_index=True)

    def simulate(
        self,
        episodes: int | None = None,
        seed: int = 0,
        policy: Any = None,
        horizon: int | None = None,
    ) -> Log:
        """`table`, as the reader reads it."""
        from fdbn.reading import read_log

        return read_log(self.table(episodes, seed, policy, horizon))

    def value(
        self,
        policy: Any = None,
        discount: float = DISCOUNT,
        episodes: int | None = None,
        seed: int = 0,
    ) -> Measured:
        """The true discounted value: up to the deadline or, with none, for ever."""
        return Measured.of(self._returns(policy, discount, episodes, seed))

    def gain(
        self, policy: Any, discount: float = DISCOUNT, episodes: int | None = None, seed: int = 0
    ) -> Measured:
        """The true gain over today's practice, from pairs of episodes with the same luck."""
        run = (discount, episodes, seed)
        if run not in self._todays_returns:
            self._todays_returns[run] = self._returns(None, *run)
        return Measured.of(self._returns(policy, *run) - self._todays_returns[run])

    @cached_property
    def _todays_returns(self) -> dict[tuple[float, int | None, int], Floats]:
        return {}

    @cached_property
    def _action_values(self) -> Floats:
        deadline = self.horizon if self.deadline else None
        return reference.action_values(
            self.grid, self.start, self.move, len(self.actions), deadline
        )

    def _returns(self, policy: Any, discount: float, episodes: int | None, seed: int) -> Floats:
        if not (0 <= discount < 1 or (discount == 1 and self.deadline)):
            most = "1" if self.deadline else "below 1, since this world has no deadline"
            raise InputError(f"discount is {discount}. It must be from 0 to {most}.")
        episodes = whole("episodes", self.trials if episodes is None else episodes, least=2)
        steps = self.horizon if self.deadline else self.settling
        rewards, living = np.zeros((steps, episodes)), np.zeros((steps + 1, episodes), dtype=bool)
        luck = Luck(episodes, whole("seed", seed, least=0), JUDGING)
        for step, (alive, _, _, move, _) in enumerate(self._run(policy, steps, luck)):
            rewards[step] = alive * move.expected
            living[step : step + 2] = alive, alive & np.logical_not(move.ended)
        returns = discount ** np.arange(steps) @ rewards
        if self.deadline or not living[-1].any():
            return returns
        # Once settled, survivors go on earning, and ending, at the rates of the later steps.
        late = steps // 2
        survival = living[late + 1 :].sum() / living[late:-1].sum()
        rate = rewards[late:].sum(axis=0) / living[late:-1].sum() * living[-1].sum()
        return returns + discount**steps * rate / (1 - discount * survival)

    def _run(
        self, policy: Any, steps: int, luck: Luck
    ) -> Iterator[tuple[Bools, Columns, Ints, Move, Columns]]:
        """Each step's live episodes, state, action, outcome and next state.

        Episodes that have ended are still stepped, which keeps the others' luck in place.
        """
        state = self.start(luck) | first_idle(self.idle, luck) | {"step": np.zeros(luck.size, int)}
        alive = np.ones(luck.size, dtype=bool)
        for _ in range(steps):
            action = luck.pick(self._chances(policy, state, alive))
            move = self.move(state, action, luck)
            after = state | move.changed | next_idle(self.idle, state, luck)
            after["step"] = state["step"] + 1
            yield alive, state, action, move, after
            state, alive = after, alive & ~(move.ended | self._expired(after))
            if not alive.any():
                return

    def _expired(self, state: Columns) -> Bools:
        return self.deadline & (state["step"] >= self.horizon)

    def _chances(self, policy: Any, state: Columns, alive: Bools) -> Floats:
        chances = self.informed_practice(state)
        if policy is None:
            return chances
        states = pd.DataFrame(self._logged({name: v[alive] for name, v in state.items()}))
        answer = getattr(policy, "probabilities", policy)(states).rename(columns=str)
        known = [*self.actions, AS_TODAY]
        for name in set(answer.columns) - set(known):
            raise unknown("action in the policy:", name, known)
        given = answer.reindex(columns=known, fill_value=0.0).to_numpy(float)
        if not (given.min() > -1e-9 and np.abs(given.sum(axis=1) - 1).max() < 1e-4):
            raise InputError("The policy's probabilities must be at least 0 and sum to 1.")
        chances[alive] = given[:, :-1] + given[:, -1:] * chances[alive]
        return chances

    def _logged(self, state: Columns) -> Columns:
        words = {name: np.array(v, dtype=object)[state[name]] for name, v in self.labels.items()}
        return {name: words.get(name, state[name]) for name in ("step", *self.columns)}

    def _coded(self, states: pd.DataFrame) -> Columns:
        codes = {name: pd.Index(v).get_indexer(states[name]) for name, v in self.labels.items()}
        plain = {name: states[name].to_numpy() for name in states if name not in codes}
        return {"step": np.zeros(len(states), dtype=int)} | plain | codes
