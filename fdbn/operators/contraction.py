"""The matrix-free operator: E[V | s, a] by summing out a few next variables at a time."""

import math
from collections.abc import Callable

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.operators import kernels
from fdbn.operators.base import Chain, Operator
from fdbn.operators.factors import Factors, Slots, positions
from fdbn.operators.krylov import TOLERANCE, KrylovChain
from fdbn.operators.schedule import Schedule, Stage, route

STEP_FIELDS = 12


class Contraction:
    """A schedule compiled to the steps that `fdbn.operators.kernels` runs.

    `read` is the slots of the table that `forward` takes. `rows` finds each of the wanted states
    in a table over some current slots.
    """

    def __init__(
        self, factors: Factors, plan: Schedule, read: Slots, rows: Callable[[Slots], Ints]
    ) -> None:
        self._factors, self._rows = factors, rows
        self._steps: list[tuple[int, ...]] = []
        self._indices: list[Ints] = []
        self._places: dict[tuple[Slots | None, Slots], int] = {}
        self._tables: dict[tuple[tuple[int, ...], Slots], int] = {}
        self._index_cells = self._table_cells = self._buffer_cells = 0
        self._shape = (len(plan.stages), len(rows(())))
        self._read_cells = self._count(read)
        trees: dict[Slots, dict[int, tuple[Stage, ...]]] = {}
        for action, stages in enumerate(plan.stages):
            trees.setdefault(route(stages), {})[action] = stages
        for order, paths in trees.items():
            self._emit(kernels.LOAD, 0, 0, self._index(order, read), self._count(order))
            self._descend(paths, 0, (), order)
        tables = np.empty(self._table_cells)
        for (chosen, slots), at in self._tables.items():
            factors.merge(chosen, slots, tables[at : at + self._count(slots)])
        self._program = (np.array(self._steps), tables, np.concatenate(self._indices))
        self._buffer = np.empty(self._buffer_cells)
        self._indices.clear()

    def forward(self, table: Floats) -> Floats:
        """The expected value (action, state) of a flat `table` over the slots `read`."""
        out = np.empty(self._shape)
        kernels.forward(*self._program, self._buffer, table, out)
        return out

    def backward(self, weights: Floats) -> Floats:
        """The transpose of `forward`, for `weights` (action, state)."""
        out = np.zeros(self._read_cells)
        kernels.backward(*self._program, self._buffer, weights, out)
        return out

    def _count(self, slots: Slots) -> int:
        return math.prod(map(self._factors.sizes.__getitem__, slots))

    def _emit(self, *fields: int) -> None:
        self._steps.append(fields + (0,) * (STEP_FIELDS - len(fields)))

    def _index(self, order: Slots | None, slots: Slots) -> int:
        """Where the map from cells over `order`, or from the wanted states, to `slots` is kept."""
        if (order, slots) not in self._places:
            sizes = self._factors.sizes
            index = self._rows(slots) if order is None else positions(sizes, order, slots)
            self._places[order, slots] = self._index_cells
            self._indices.append(index.astype(np.int32, copy=False))
            self._index_cells += len(index)
        return self._places[order, slots]

    def _table(self, chosen: tuple[int, ...], slots: Slots) -> int:
        if (chosen, slots) not in self._tables:
            self._tables[chosen, slots] = self._table_cells
            self._table_cells += self._count(slots)
        return self._tables[chosen, slots]

    def _descend(
        self, paths: dict[int, tuple[Stage, ...]], source: int, met: Slots, left: Slots
    ) -> None:
        """Emit the remaining stages of some actions, whose partial sum starts at `source`."""
        rows, n = self._count(met), len(self._factors.sizes) // 2
        target = source + rows * self._count(left)
        self._buffer_cells = max(self._buffer_cells, target)
        branches: dict[Stage, dict[int, tuple[Stage, ...]]] = {}
        for action, stages in paths.items():
            if stages:
                branches.setdefault(stages[0], {})[action] = stages[1:]
            else:
                self._emit(kernels.STORE, source, action, self._index(None, met), self._shape[1])
        for (group, chosen), tails in branches.items():
            if not chosen and not group:
                self._descend(tails, source, met, left)
                continue
            involved = {slot for factor in chosen for slot in self._factors.slots[factor]}
            rest = left[len(group) :]
            known = tuple(slot for slot in met if slot in involved)
            fresh = tuple(sorted(slot for slot in involved if slot < n and slot not in met))
            tied = tuple(slot for slot in rest if slot in involved)
            self._emit(
                *(kernels.SUM, source, target, self._index(met, known), rows),
                *map(self._count, (fresh, group, rest)),
                self._table(chosen, known + fresh + group + tied),
                *(self._count(known), self._count(tied), self._index(rest, tied)),
            )
            self._descend(tails, target, met + fresh, rest)


class ContractionOperator(Operator):
    """Works on every state or, if `listed` gives places in tensor order, on those alone.

    `exact` makes the same operator in a form that is solved directly, for chains on which
    iteration takes more than `patience` products.
    """

    def __init__(
        self,
        factors: Factors,
        plan: Schedule,
        listed: Ints | None = None,
        tolerance: float = TOLERANCE,
        exact: Callable[[], Operator] | None = None,
        patience: float = math.inf,
    ) -> None:
        n = len(factors.sizes) // 2
        self._size = math.prod(factors.sizes[:n])
        self._listed = slice(None) if listed is None else listed
        self._tolerance, self._exact, self._patience = tolerance, exact, patience
        self._contraction = Contraction(
            factors,
            plan,
            tuple(range(n, 2 * n)),
            lambda slots: positions(factors.sizes, tuple(range(n)), slots)[self._listed],
        )

    def expect(self, values: Floats) -> Floats:
        everywhere = np.zeros(self._size)
        everywhere[self._listed] = values
        return self._contraction.forward(everywhere).T

    def push(self, weights: Floats) -> Floats:
        return self._contraction.backward(np.require(weights.T, float, ["C", "W"]))[self._listed]

    def chain(self, policy: Floats, discount: float) -> Chain:
        weights, exact = np.ascontiguousarray(policy.T), self._exact
        return KrylovChain(
            lambda values: np.einsum("as,as->s", weights, self.expect(values).T),
            lambda visits: self.push((weights * visits).T),
            discount,
            self._tolerance,
            (lambda: exact().chain(policy, discount)) if exact else None,
            self._patience,
        )
