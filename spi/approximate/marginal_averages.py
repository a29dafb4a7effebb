"""Averages of tables over next variables, which are taken as independent with known marginals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.space import Space

# Past this many combinations of next values, those less likely than `UNLIKELY` are skipped.
BRANCHES = 64
UNLIKELY = 0.1


class Tie(NamedTuple):
    """`table` (row of `slots`, column) fills a sheet from row `first`.

    `peers` are the first rows of the marginals of its next slots.
    """

    slots: Sequence[int]
    table: Floats
    first: int
    peers: Sequence[int]


class Ties:
    """Works out `ties` in order, so one may rest on an earlier one."""

    def __init__(self, space: Space, ties: Sequence[Tie]) -> None:
        tables = {id(tie.table): tie.table for tie in ties}
        offsets = dict(
            zip(tables, np.cumsum([0, *(t.size for t in tables.values())]), strict=False)
        )
        steps = []
        inputs: list[tuple[int, int]] = []
        for slots, table, first, peers in ties:
            now = slots[: len(slots) - len(peers)]
            wide = space.count(slots[len(now) :]) > BRANCHES
            places = len(inputs), len(inputs) + len(now), len(inputs) + len(slots)
            steps.append((first, table.shape[1], offsets[id(table)], wide, *places))
            inputs += zip((*now, *peers), space.shape(slots), strict=True)
        self._arrays = (
            np.array(steps, dtype=np.int64).reshape(-1, 7),
            np.array(inputs, dtype=np.int64).reshape(-1, 2),
            np.concatenate([np.zeros(0), *(table.ravel() for table in tables.values())]),
        )

    def fill(self, states: Ints, sheet: Floats) -> None:
        """Write the averages into `sheet` (row, state)."""
        if len(self._arrays[0]):
            _fill(*self._arrays, np.ascontiguousarray(states, dtype=np.int64), sheet)


@kernel
def _fill(steps: Ints, inputs: Ints, cells: Floats, states: Ints, sheet: Floats) -> None:
    rows, weights = np.empty((2, BRANCHES), np.int64), np.empty((2, BRANCHES))
    for step in steps:
        first, values, offset, wide, start, middle, stop = step
        least = UNLIKELY if wide else 0.0
        for i in range(len(states)):
            row, side, count = 0, 0, 1
            for k in range(start, middle):
                row = row * inputs[k, 1] + states[i, inputs[k, 0]]
            rows[0, 0], weights[0, 0] = row, 1.0
            for k in range(middle, stop):
                peer, size, kept, mode = inputs[k, 0], inputs[k, 1], 0, 0
                for v in range(1, size):
                    mode = v if sheet[peer + v, i] > sheet[peer + mode, i] else mode
                for branch in range(count):
                    for v in range(size):
                        weight = weights[side, branch] * sheet[peer + v, i]
                        if (v == mode or weight > least) and kept < BRANCHES:
                            rows[1 - side, kept] = rows[side, branch] * size + v
                            weights[1 - side, kept] = weight
                            kept += 1
                side, count = 1 - side, kept
            total = 1e-300
            for branch in range(count):
                total += weights[side, branch]
            for v in range(values):
                chance = 0.0
                for branch in range(count):
                    chance += (
                        weights[side, branch] * cells[offset + rows[side, branch] * values + v]
                    )
                sheet[first + v, i] = chance / total
