"""Many small tables packed into a few arrays, for compiled look-ups and simulation.

Batches are (slot, row) here, so that the inner loops run along the rows.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.operators.factors import ancestry
from fdbn.space import CODE

if TYPE_CHECKING:
    from fdbn.model import Model

BATCH_ROWS = 2**14


class Tables:
    """`tables` are pairs of slots, which have `sizes` values, and cells (row, column).

    Their columns are numbered through, and `starts` (table,) is the first of each.
    """

    def __init__(
        self, sizes: Sequence[int], tables: Sequence[tuple[Sequence[int], Floats]]
    ) -> None:
        self.starts = np.cumsum([0, *(cells.shape[1] for _, cells in tables)])
        self.arrays = (
            np.array(sizes),
            np.cumsum([0, *(len(slots) for slots, _ in tables)]),
            np.array([slot for slots, _ in tables for slot in slots], dtype=np.int64),
            self.starts,
            np.cumsum([0, *(cells.size for _, cells in tables)]),
            np.concatenate([np.zeros(0), *(cells.ravel() for _, cells in tables)]),
        )

    def at(self, slots: Ints) -> Floats:
        """Every table's columns (column, row) at the codes `slots` (slot, row)."""
        out = np.empty((self.starts[-1], slots.shape[1]))
        _look_up(*self.arrays, np.require(slots, CODE, ["C", "W"]), out)
        return out


@kernel
def _look_up(
    sizes: Ints, firsts: Ints, scopes: Ints, starts: Ints, offsets: Ints, cells: Floats,
    slots: Ints, out: Floats,
) -> None:  # fmt: skip
    rows = np.empty(slots.shape[1], np.uint32)
    for table in range(len(starts) - 1):
        rows.fill(0)
        for slot in scopes[firsts[table] : firsts[table + 1]]:
            size, codes = sizes[slot], slots[slot]
            for i in range(len(rows)):
                rows[i] = rows[i] * size + codes[i]
        width = starts[table + 1] - starts[table]
        for column in range(width):
            source, target = cells[offsets[table] + column :], out[starts[table] + column]
            for i in range(len(rows)):
                target[i] = source[np.uint64(rows[i] * width)]


class Sampler:
    """Draws next states from a model."""

    def __init__(self, model: "Model") -> None:
        cpds = {cpd: k for k, cpd in enumerate(cpd for group in model.groups for cpd in group)}
        self._tables = Tables(model.space.sizes * 2, [(cpd.parents, cpd.table) for cpd in cpds])
        self._variables = np.array([cpd.variable for cpd in cpds])
        every = range(len(model.space))
        self._orders = np.array([[cpds[c] for c in ancestry(own, every)] for own in model.cpds])
        self._values = np.cumsum([0, *model.space.sizes])

    def sample(self, states: Ints, actions: Ints, rng: np.random.Generator) -> Ints:
        """A next state (row, variable) for each state and action."""
        following = np.empty(states.shape, dtype=CODE, order="F")
        for start in range(0, len(states), BATCH_ROWS):
            part = slice(start, start + BATCH_ROWS)
            points = rng.random(states[part].shape)
            following[part] = self.step(states[part], actions[part], points)[:, states.shape[1] :]
        return following

    def step(
        self, states: Ints, actions: Ints, points: Floats, chances: Floats | None = None
    ) -> Ints:
        """The slots (row, slot) that uniform `points` (row, variable) lead to.

        `chances` (row, value of each variable in turn) is filled with the distributions used.
        """
        slots = np.empty((len(states), 2 * states.shape[1]), dtype=CODE)
        slots[:, : states.shape[1]] = states
        orders = self._variables, self._orders, self._values
        chances = np.empty((0, 0)) if chances is None else chances
        _sample(*self._tables.arrays, *orders, actions.astype(np.int64), points, slots, chances)
        return slots


@kernel
def _sample(
    sizes: Ints, firsts: Ints, scopes: Ints, starts: Ints, offsets: Ints, cells: Floats,
    variables: Ints, orders: Ints, values: Ints,
    actions: Ints, points: Floats, slots: Ints, chances: Floats,
) -> None:  # fmt: skip
    n, record = len(sizes) // 2, len(chances) > 0
    for i in range(len(slots)):
        if not 0 <= actions[i] < len(orders):
            raise IndexError("An action's code is out of range.")
        for k in range(n):
            if not 0 <= slots[i, k] < sizes[k]:
                raise IndexError("A state's code is out of range.")
        for k in range(n):
            table = np.uint64(orders[actions[i], k])
            x, row = np.uint64(variables[table]), 0
            for j in range(firsts[table], firsts[table + np.uint64(1)]):
                slot = np.uint64(scopes[np.uint64(j)])
                row = row * sizes[slot] + slots[i, slot]
            at, below, value = offsets[table] + row * sizes[x], 0.0, 0
            for v in range(sizes[x] - 1):
                below += cells[np.uint64(at + v)]
                value += below <= points[i, x]
            # Rounding in the sum must not let an impossible last value through.
            while value and cells[np.uint64(at + value)] == 0:
                value -= 1
            slots[i, n + variables[table]] = value
            if record:
                for v in range(sizes[x]):
                    chances[i, np.uint64(values[x] + v)] = cells[np.uint64(at + v)]
