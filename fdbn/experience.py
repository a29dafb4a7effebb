"""A log that grows one transition at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from fdbn.common.arrays import Ints
from fdbn.environments import Step
from fdbn.log import Log
from fdbn.space import CODE, Space

COLUMNS = ("state", "action", "reward", "next_state", "terminated", "episode", "step")


class Experience:
    """Rows of a `Log`. An episode goes on while each row starts where the last one ended."""

    def __init__(self, space: Space, actions: tuple[str, ...]) -> None:
        self.space, self.actions = space, actions
        state = np.empty((0, len(space)), dtype=CODE)
        number = np.empty(0, dtype=np.int64)
        empty = (state, number, np.empty(0), state, np.empty(0, dtype=bool), number, number)
        self._columns: list[Any] = list(empty)
        self._rows = 0
        self._episode, self._step = -1, 0
        self._here: bytes | None = None

    def __len__(self) -> int:
        return self._rows

    def add(self, state: Ints, action: int, outcome: Step) -> None:
        if state.tobytes() != self._here:
            self._episode, self._step = self._episode + 1, 0
        row = (state, action, outcome.reward, outcome.state, outcome.terminated)
        self._reserve(1)
        for column, value in zip(self._columns, (*row, self._episode, self._step), strict=True):
            column[self._rows] = value
        self._rows, self._step = self._rows + 1, self._step + 1
        self._here = None if outcome.terminated or outcome.truncated else outcome.state.tobytes()

    def extend(self, log: Log) -> None:
        """Add a log over the same space. Its episodes are numbered afresh, and all are over."""
        log = replace(log, episode=self._episode + np.cumsum(log.first))
        self._reserve(len(log))
        for column, name in zip(self._columns, COLUMNS, strict=True):
            column[self._rows : self._rows + len(log)] = getattr(log, name)
        self._rows, self._episode = self._rows + len(log), self._episode + log.episodes
        self.cut_off()

    def cut_off(self) -> None:
        """Make the next row start an episode, wherever it starts."""
        self._here = None

    @property
    def in_episode(self) -> bool:
        return self._here is not None

    @property
    def next_step(self) -> int:
        """How many steps the episode has had."""
        return self._step if self.in_episode else 0

    def log(self, start: int = 0) -> Log:
        """A copy of the rows from `start` on."""
        columns = (column[start : self._rows].copy() for column in self._columns)
        return Log(self.space, self.actions, *columns)

    def _reserve(self, rows: int) -> None:
        if self._rows + rows > len(self._columns[0]):
            room = 2 * self._rows + rows
            self._columns = [np.resize(old, (room, *old.shape[1:])) for old in self._columns]
