"""Policies: the probability of each action as a function of the state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.errors import InputError
from fdbn.log import Clock
from fdbn.situations import Situations
from fdbn.space import MISSING, Space
from fdbn.state_index import StateIndex

AS_TODAY = "as_today"


class Policy(ABC):
    """Subclasses answer for codes; users ask with labels.

    `otherwise` is the policy, usually the baseline, for states that this one cannot answer. A
    policy with a `clock` depends on the time. One that `defers` may leave decisions to today's
    practice: its probabilities then add up to less than 1, and users see the rest as `as_today`.
    """

    space: Space
    actions: tuple[str, ...]
    otherwise: "Policy | None" = None
    clock: Clock | None = None

    @property
    def defers(self) -> bool:
        return False

    @property
    def listable(self) -> bool:
        """Whether a table can hold the policy."""
        return self.space.size <= limits.LISTED_STATES

    @abstractmethod
    def __call__(self, states: Ints) -> Floats:
        """Probabilities (state, action) for codes (state, variable)."""

    def at(self, situations: Situations) -> Floats:
        """Probabilities (row, action), also for cells that are empty or hold a new value.

        A row that neither this policy nor `otherwise` can answer is left to today's practice.
        """
        # A gap that is left does not matter to this policy, so any value serves.
        states = situations.codes.clip(0)
        able = (situations.codes[:, list(self.depends_on())] != MISSING).all(axis=1)
        able[able] = self.covers(states[able])
        chances = np.zeros((len(states), len(self.actions)))
        if able.any():
            chances[able] = self(states[able])
        if self.otherwise is not None and not able.all():
            chances[~able] = self.otherwise.at(situations.take(~able))
        return chances

    def _repr_html_(self) -> str:
        from fdbn.display import policy_html

        return policy_html(self)

    def covers(self, states: Ints) -> Bools:
        """The states for which the policy has an answer of its own."""
        return np.ones(len(states), dtype=bool)

    def depends_on(self) -> tuple[int, ...]:
        """The variables whose values may matter."""
        return tuple(range(len(self.space)))

    def probabilities(self, states: pd.DataFrame | str | PathLike[str]) -> pd.DataFrame:
        """One column per action, for a table of states."""
        from fdbn.reading.states import probabilities

        return probabilities(self, states)

    def frame(self, chances: Floats) -> pd.DataFrame:
        """`chances` (row, action) with a column per action, and `as_today` if it may be needed."""
        left = deferred(chances)
        if self.defers or left.any():
            return pd.DataFrame(np.column_stack([chances, left]), None, [*self.actions, AS_TODAY])
        return pd.DataFrame(chances, columns=list(self.actions))

    def table(self) -> pd.DataFrame:
        """The policy table: state columns, then one column per action."""
        states = self.space.states()
        states = states[self.covers(states)]
        return pd.concat([self.space.frame(states), self.frame(self(states))], axis=1)


def deferred(chances: Floats) -> Floats:
    """The share (row,) that `chances` (row, action) leave to today's practice."""
    left = 1 - chances.sum(axis=-1)
    return np.where(left > 1e-9, left, 0)


def completed(chances: Floats, today: Floats) -> Floats:
    """`chances` (row, action), with what they defer shared out as `today` does."""
    return chances + deferred(chances)[..., None] * today


class SituatedPolicy(Policy):
    """A policy that may look at raw numbers and at the time, up to its `horizon`."""

    horizon: int | None = None

    @abstractmethod
    def decide(self, situations: Situations) -> Floats:
        """Probabilities (row, action). What they leave goes to `otherwise`, if there is one."""

    @property
    def defers(self) -> bool:
        return self.otherwise is None

    @property
    def listable(self) -> bool:
        numbers = any(self.space.variables[x].edges is not None for x in self.depends_on())
        endless = numbers or (self.clock is not None and self.horizon is None)
        return not endless and self.space.size * (self.horizon or 1) <= limits.LISTED_STATES

    def at(self, situations: Situations) -> Floats:
        chances = self.decide(situations)
        return completed(chances, self.otherwise.at(situations)) if self.otherwise else chances

    def __call__(self, states: Ints) -> Floats:
        return self.at(Situations.of(self.space, states))

    def covers(self, states: Ints) -> Bools:
        return self.otherwise.covers(states) if self.otherwise else super().covers(states)

    def table(self) -> pd.DataFrame:
        if not self.listable:
            raise InputError(
                "No table can hold this policy, as it turns on raw numbers or on too many states. "
                "Ask it about a table of states, with `probabilities` or `fdbn act`."
            )
        if self.clock is None:
            return super().table()
        states = self.space.states()
        states = states[self.covers(states)]
        time = np.arange(self.horizon or 1).repeat(len(states))
        states = np.tile(states, (self.horizon or 1, 1))
        steps = pd.DataFrame({self.clock.name: self.clock.first + time * self.clock.stride})
        chances = self.frame(self.at(Situations.of(self.space, states, time)))
        return pd.concat([steps.convert_dtypes(), self.space.frame(states), chances], axis=1)


@dataclass(frozen=True, eq=False, repr=False)
class TimedPolicy(SituatedPolicy):
    """One of `steps` for each time up to a deadline."""

    space: Space
    actions: tuple[str, ...]
    steps: tuple[Policy, ...]
    clock: Clock | None = None
    otherwise: Policy | None = None

    @property
    def horizon(self) -> int:  # type: ignore[override]
        return len(self.steps)

    @property
    def defers(self) -> bool:
        return any(step.defers for step in self.steps)

    def __repr__(self) -> str:
        return f"<Policy: {self.horizon} steps, {len(self.actions)} actions>"

    def decide(self, situations: Situations) -> Floats:
        chances = np.zeros((len(situations), len(self.actions)))
        for time in np.intersect1d(situations.time, range(self.horizon)):
            rows = situations.time == time
            chances[rows] = self.steps[time].at(situations.take(rows))
        return chances


@dataclass(frozen=True, eq=False, repr=False)
class TablePolicy(Policy):
    """`chances` (row, action) for the `keys` (row, position in `scope`) of some variables.

    A state without a row goes to `otherwise`. With no such policy it is not covered, and planners
    that stray there meet uniform probabilities.
    """

    space: Space
    actions: tuple[str, ...]
    scope: tuple[int, ...]
    keys: Ints
    chances: Floats
    otherwise: Policy | None = None

    @classmethod
    def over(
        cls,
        space: Space,
        actions: tuple[str, ...],
        states: Ints,
        chances: Floats,
        otherwise: Policy | None = None,
    ) -> "TablePolicy":
        """A policy with one row for each of `states` (state, variable)."""
        return cls(space, actions, tuple(range(len(space))), states, chances, otherwise)

    @classmethod
    def amending(
        cls, baseline: Policy, states: Ints, chances: Floats, otherwise: Policy | None
    ) -> "TablePolicy":
        """New `chances` in those of `states` that `baseline` covers."""
        rows = baseline.covers(states)
        return cls.over(baseline.space, baseline.actions, states[rows], chances[rows], otherwise)

    @classmethod
    def uniform(cls, space: Space, actions: tuple[str, ...]) -> "TablePolicy":
        chances = np.full((1, len(actions)), 1 / len(actions))
        return cls(space, actions, (), space.combinations(()), chances)

    def __repr__(self) -> str:
        return f"<Policy: {len(self.keys):,} rows, {len(self.actions)} actions>"

    @cached_property
    def defers(self) -> bool:  # type: ignore[override]
        return bool(deferred(self.chances).any())

    @cached_property
    def _index(self) -> StateIndex:
        return StateIndex(self.keys, self.space.shape(self.scope))

    def __call__(self, states: Ints) -> Floats:
        rows = self._index.find(states[:, self.scope])
        chances, absent = self.chances[rows], rows < 0
        if absent.any():
            otherwise = self.otherwise or self.uniform(self.space, self.actions)
            chances[absent] = otherwise(states[absent])
        return chances

    def depends_on(self) -> tuple[int, ...]:
        return tuple(
            sorted({*self.scope, *(self.otherwise.depends_on() if self.otherwise else ())})
        )

    def covers(self, states: Ints) -> Bools:
        listed = self._index.find(states[:, self.scope]) >= 0
        return listed | self.otherwise.covers(states) if self.otherwise else listed
