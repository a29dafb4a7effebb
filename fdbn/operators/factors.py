"""The dynamics as a product of small tables, which every operator starts from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.cpd import CPD
from fdbn.operators import kernels
from fdbn.rewards import Term

if TYPE_CHECKING:
    from fdbn.model import Model

Slots = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Factors:
    """Flat `tables`, each over its `slots`. An action multiplies those listed in its `uses`.

    `sizes` (slot,) is the number of values of each slot.
    """

    sizes: tuple[int, ...]
    slots: tuple[Slots, ...]
    tables: tuple[Floats, ...]
    uses: tuple[tuple[int, ...], ...]

    @classmethod
    def of(
        cls, model: "Model", terms: Sequence[Term] = (), variables: Sequence[int] | None = None
    ) -> "Factors":
        """The CPDs of `variables`, by default all, times `terms`."""
        n = len(model.space)
        slots: list[Slots] = []
        tables: list[Floats] = []
        uses: list[list[int]] = [[] for _ in model.actions]

        def add(scope: Slots, table: Floats, actions: Sequence[int]) -> None:
            for action in actions:
                uses[action].append(len(tables))
            slots.append(tuple(map(int, scope)))
            tables.append(np.require(table, float, ["C", "W"]).ravel())

        for variable in range(n) if variables is None else variables:
            for cpd, actions in model.groups[variable].items():
                add((*cpd.parents, n + variable), cpd.table, actions)
        for term in terms:
            for action, table in enumerate(term.table):
                add(term.slots, table, [action] if len(term.table) > 1 else range(len(uses)))
        return cls(model.space.sizes * 2, tuple(slots), tuple(tables), tuple(map(tuple, uses)))

    def merge(self, chosen: Sequence[int], order: Slots, out: Floats | None = None) -> Floats:
        """The product of the `chosen` tables, as one flat table over the slots in `order`."""
        if out is None:
            if len(chosen) == 1 and self.slots[chosen[0]] == order:
                return self.tables[chosen[0]]
            out = np.empty(math.prod(self.sizes[slot] for slot in order))
        out.fill(1)
        sizes, axes = np.array(self.sizes), np.array(order, dtype=np.int64)
        for factor in chosen:
            slots = np.array(self.slots[factor], dtype=np.int64)
            kernels.multiply(out, self.tables[factor], sizes, axes, slots)
        return out


def survival(ends: Sequence[Term]) -> list[Term]:
    """The chances of going on, from those of termination."""
    return [Term(end.slots, 1 - end.table) for end in ends]


def positions(sizes: tuple[int, ...], order: Slots, slots: Slots) -> Ints:
    """For each cell of a table over `order`, the matching cell of one over `slots`."""
    return kernels.positions(*(np.array(x, dtype=np.int64) for x in (sizes, order, slots)))


def ancestry(cpds: Sequence[CPD], variables: Sequence[int]) -> list[CPD]:
    """The CPDs of `variables` and of their same-slice ancestors, parents first."""
    n = len(cpds)
    peers: dict[int, list[int]] = {}
    waiting = list(variables)
    while waiting:
        x = waiting.pop()
        if x not in peers:
            peers[x] = [slot - n for slot in cpds[x].parents if slot >= n]
            waiting += peers[x]
    order = TopologicalSorter(peers).static_order() if any(peers.values()) else sorted(peers)
    return [cpds[x] for x in order]
