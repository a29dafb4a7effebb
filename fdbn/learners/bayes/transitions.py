"""The transitions seen so far, laid out for counting."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.bayes.masks import mask_of
from fdbn.log import Log
from fdbn.space import CODE, MISSING, Space

BLOCK = 2**14
# Below this many rows, merging duplicates costs more than it saves.
WORTH_MERGING = 3000
TRIAL_ROWS = 2**20


@dataclass(frozen=True, eq=False)
class CountingLayout:
    """`columns` (slot, row) of codes, in which action a has the rows `starts[a]:starts[a + 1]`.

    A row stands for `weights[row]` transitions.
    """

    space: Space
    columns: Ints
    starts: Ints
    weights: Ints

    @classmethod
    def empty(cls, space: Space, actions: int) -> "CountingLayout":
        code = np.int8 if max(space.sizes, default=0) < 128 else CODE
        columns = np.zeros((2 * len(space), 0), dtype=code)
        return cls(space, columns, np.zeros(actions + 1, dtype=np.int64), np.zeros(0, np.int32))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def actions(self) -> int:
        return len(self.starts) - 1

    @property
    def action(self) -> Ints:
        """Each row's action."""
        return np.repeat(np.arange(self.actions), np.diff(self.starts))

    def extended(self, log: Log) -> "CountingLayout":
        """These unmerged rows, and those of `log`."""
        n, small = len(self.space), np.min_scalar_type(self.actions)
        order = np.argsort(log.action.astype(small), kind="stable")
        columns = np.empty((2 * n, len(log)), dtype=self.columns.dtype)
        for first in range(0, len(log), BLOCK):
            block = slice(first, first + BLOCK)
            columns[:n, block] = log.state.take(order[block], axis=0).T
            columns[n:, block] = log.next_state.take(order[block], axis=0).T
        added = np.bincount(log.action, minlength=self.actions)
        if len(self):
            columns = np.insert(self.columns, np.repeat(self.starts[1:], added), columns, axis=1)
        starts = self.starts + np.append(0, added.cumsum())
        weights = np.ones(starts[-1], dtype=np.int32)
        return CountingLayout(self.space, np.ascontiguousarray(columns), starts, weights)

    def take(self, rows: Ints, weights: Ints | None = None) -> "CountingLayout":
        """Some of the rows, given in ascending order."""
        weights = self.weights[rows] if weights is None else weights.astype(np.int32)
        starts = np.searchsorted(rows, self.starts)
        return CountingLayout(self.space, self.columns.take(rows, axis=1), starts, weights)

    def merged(self, next_slots: list[int]) -> "CountingLayout":
        """One row for all that agree on the action, the state and `next_slots`, if that pays."""
        if self._pairs is None:
            return self
        kinds = self._kinds(self._pairs, next_slots)
        if kinds is None:
            return self
        weights = np.bincount(kinds)
        rows = np.empty(len(weights), dtype=np.int64)
        rows[kinds[::-1]] = np.arange(len(self))[::-1]
        return self.take(rows, weights)

    @cached_property
    def sizes(self) -> Ints:
        """How many values each slot has."""
        return np.array(self.space.sizes * 2)

    @cached_property
    def observed(self) -> Floats:
        """For each slot, the share of its cells that are not empty."""
        gaps = [np.count_nonzero(column == MISSING) for column in self.columns]
        return 1 - np.array(gaps) / max(len(self), 1)

    @cached_property
    def gaps(self) -> int:
        """The mask of the slots that have empty cells."""
        return mask_of(slot for slot, share in enumerate(self.observed) if share < 1)

    @cached_property
    def _pairs(self) -> Ints | None:
        if len(self) < WORTH_MERGING:
            return None
        # Numbering millions of distinct rows takes much memory, so a part of them is tried first.
        if len(self) > 2 * TRIAL_ROWS and self.take(np.arange(TRIAL_ROWS))._pairs is None:
            return None
        return self._kinds(self.action, list(range(len(self.space))))

    def _kinds(self, kinds: Ints, slots: list[int]) -> Ints | None:
        """`kinds` of row split by `slots`, numbered as they appear. None if few rows are alike."""
        count = int(kinds.max()) + 1
        for slot, size in zip(slots, self.space.shape(slots), strict=True):
            if math.log2(count * (size + 1)) > 62:
                kinds, distinct = pd.factorize(kinds)
                count = len(distinct)
            kinds = kinds * (size + 1)
            kinds += self.columns[slot]
            count *= size + 1
        kinds, distinct = pd.factorize(kinds, size_hint=2**12)
        return kinds if len(distinct) < len(self) * 0.6 else None
