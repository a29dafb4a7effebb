"""Policies: the probability of each action as a function of the state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.space import Space
from fdbn.state_index import StateIndex


class Policy(ABC):
    """Subclasses answer for codes; users ask with labels.

    `otherwise` is the policy, usually the baseline, for states that this one cannot answer.
    """

    space: Space
    actions: tuple[str, ...]
    otherwise: "Policy | None" = None

    @abstractmethod
    def __call__(self, states: Ints) -> Floats:
        """Probabilities (state, action) for codes (state, variable)."""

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

    def table(self) -> pd.DataFrame:
        """The policy table: state columns, then one column per action."""
        states = self.space.states()
        states = states[self.covers(states)]
        chances = pd.DataFrame(self(states), columns=list(self.actions))
        return pd.concat([self.space.frame(states), chances], axis=1)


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
    def amending(cls, baseline: Policy, states: Ints, chances: Floats) -> "TablePolicy":
        """`baseline` with new `chances` in those of `states` that it covers."""
        rows = baseline.covers(states)
        return cls.over(baseline.space, baseline.actions, states[rows], chances[rows], baseline)

    @classmethod
    def uniform(cls, space: Space, actions: tuple[str, ...]) -> "TablePolicy":
        chances = np.full((1, len(actions)), 1 / len(actions))
        return cls(space, actions, (), space.combinations(()), chances)

    def __repr__(self) -> str:
        return f"<Policy: {len(self.keys):,} rows, {len(self.actions)} actions>"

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
