"""A log of decisions, as arrays of codes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.space import MISSING, Space, Variable


@dataclass(frozen=True)
class Clock:
    """How the user numbers steps: `Log.step` k is written `first + k * stride` in column `name`."""

    name: str = "step"
    first: float = 0
    stride: float = 1


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """One row per transition, in order of episode and then step.

    `state` and `next_state` are (row, variable) codes, `MISSING` where a cell was empty. `reward`
    is NaN where there was none. `step` counts steps as `clock` numbers them, skipped ones too.
    `terminated` means that nothing follows; a cut-off is simply an episode's last row. `notes`
    says, in sentences, what the reader dropped or changed, and `layout` which column had which
    role. `openings` are the episodes' first states, even where that row gave no transition.

    Bins are only a view: `raw` has, for each slot of a binned variable, the numbers (row,) as they
    were logged, NaN where empty. `propensity` is the logged chance of the action, NaN where empty.
    """

    space: Space
    actions: tuple[str, ...]
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Bools
    episode: Ints
    step: Ints
    source: str = "the log"
    notes: tuple[str, ...] = field(default=())
    layout: Mapping[str, str] = field(default_factory=dict)
    openings: Ints | None = None
    raw: Mapping[int, Floats] = field(default_factory=dict)
    propensity: Floats | None = None
    clock: Clock = field(default_factory=Clock)

    def __len__(self) -> int:
        return len(self.action)

    def __repr__(self) -> str:
        return (
            f"<Log: {len(self):,} transitions in {self.episodes:,} episodes, "
            f"{len(self.space)} variables, {len(self.actions)} actions>"
        )

    def _repr_html_(self) -> str:
        from fdbn.display import log_html

        return log_html(self)

    @cached_property
    def slots(self) -> Ints:
        """States joined to their next states (row, slot)."""
        return np.concatenate([self.state, self.next_state], axis=1)

    @cached_property
    def values(self) -> Floats:
        """The states (row, variable) as `Space.values` gives them."""
        return self.space.values(self.state, self.raw)

    @cached_property
    def next_values(self) -> Floats:
        n = len(self.space)
        return self.space.values(self.next_state, {s - n: v for s, v in self.raw.items() if s >= n})

    @cached_property
    def slot_values(self) -> Floats:
        """`values` joined to `next_values` (row, slot)."""
        return np.hstack([self.values, self.next_values])

    @cached_property
    def first(self) -> Bools:
        """The rows that open an episode."""
        return np.diff(self.episode, prepend=self.episode[:1] - 1) != 0

    @cached_property
    def follows(self) -> Bools:
        """The rows that come directly after the row above them, and start where it ended."""
        follows = ~self.first & (np.diff(self.step, prepend=self.step[:1]) == 1)
        now, reached = self.state[1:], self.next_state[:-1]
        clash = ((now != reached) & (now != MISSING) & (reached != MISSING)).any(axis=1)
        for slot, numbers in self.raw.items():
            if slot < len(self.space):
                gap = np.abs(numbers[1:] - self.raw[len(self.space) + slot][:-1])
                clash |= gap > 1e-6 * np.abs(numbers[1:])
        follows[1:] &= ~clash & ~self.terminated[:-1]
        return follows

    @cached_property
    def age(self) -> Ints:
        """The steps since each row's episode began."""
        return self.step - self.step[self.first][self.first.cumsum() - 1]

    @property
    def episodes(self) -> int:
        return int(self.first.sum())

    @property
    def starts(self) -> Ints:
        """The episodes' first states or, in one long run, all states. Cells may be `MISSING`."""
        if self.openings is not None and len(self.openings):
            return self.openings
        return self.state[self.first] if self.episodes > 1 else self.state

    def take(self, rows: Ints | Bools | slice) -> "Log":
        """The log of some of the rows."""
        columns = ("state", "action", "reward", "next_state", "terminated", "episode", "step")
        parts: dict[str, Any] = {name: getattr(self, name)[rows] for name in columns}
        parts["raw"] = {slot: numbers[rows] for slot, numbers in self.raw.items()}
        parts["propensity"] = None if self.propensity is None else self.propensity[rows]
        return replace(self, openings=None, **parts)

    def frame(self) -> pd.DataFrame:
        """The log as a table of labels and raw numbers, in the transition form."""
        n = len(self.space)
        actions = np.array(Variable("action", self.actions).values)
        slots = self.space.frame(self.slots, range(2 * n))
        for slot, numbers in self.raw.items():
            slots[self.space.slot_name(slot)] = numbers
        frame = pd.concat(
            [
                pd.DataFrame({"episode": self.episode, "step": self.step}),
                slots.iloc[:, :n],
                pd.DataFrame({"action": actions[self.action], "reward": self.reward}),
                slots.iloc[:, n:],
                pd.DataFrame({"terminated": self.terminated.astype(int)}),
            ],
            axis=1,
        )
        if self.propensity is not None:
            frame["propensity"] = self.propensity
        return frame
