"""The one compiler between two-slice networks and a model's CPD arrays.

pgmpy's networks and the files of other tools both pass through `Node`, which needs no pgmpy.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.cpd import CPD, table_shape
from fdbn.errors import InputError, blaming, listing
from fdbn.model import Model
from fdbn.slices import Places, node_name, places
from fdbn.space import Space, Variable

# Files hold rounded numbers, such as three times 0.33. pgmpy allows as much.
ROUNDING = 0.0101
Kind = Literal["chance", "decision", "utility"]


@dataclass(frozen=True, eq=False)
class Node:
    """`table` has an axis for each of `parents` and then the node's own; `states` label them.

    A node of the first slice may have neither, and a decision has its own states alone. A
    utility's own axis has length 1.
    """

    name: Hashable
    parents: tuple[Hashable, ...] = ()
    states: tuple[Sequence[Any], ...] = ()
    table: Floats | None = None
    kind: Kind = "chance"


def uniform(
    name: Hashable, parents: tuple[Hashable, ...], states: tuple[Sequence[Any], ...]
) -> Node:
    return Node(name, parents, states, np.full(list(map(len, states)), 1 / len(states[-1])))


def to_nodes(space: Space, cpds: Sequence[CPD], step: int = 0) -> list[Node]:
    """The nodes of the slices `step` and `step + 1`. The first slice is uniform."""
    names = [node_name(name, step + later) for later in (0, 1) for name in space.names]
    values = [variable.values for variable in space.variables] * 2
    nodes = [uniform(names[x], (), (values[x],)) for x in range(len(space))]
    for cpd in cpds:
        slots = (*cpd.parents, len(space) + cpd.variable)
        parents, states = tuple(names[s] for s in cpd.parents), tuple(values[s] for s in slots)
        nodes.append(Node(names[slots[-1]], parents, states, cpd.table.reshape(space.shape(slots))))
    return nodes


def from_nodes(
    networks: Mapping[Any, Sequence[Node]],
    space: Space | None = None,
    sources: Mapping[Any, str] | None = None,
) -> Model:
    """As `from_networks`. `space` sets the order, and `sources` name the networks in errors."""
    if not networks:
        raise InputError("There are no networks. Give one for each action.")
    actions = Variable.of("action", networks).labels
    shared: dict[tuple[int, tuple[int, ...], bytes], CPD] = {}
    cpds = []
    for action, nodes in networks.items():
        with blaming(sources[action] if sources else f"The network of {str(action)!r}"):
            space = space or space_of(nodes)
            own = _compile(space, nodes)
        cpds.append(
            tuple(shared.setdefault((c.variable, c.parents, c.table.tobytes()), c) for c in own)
        )
    assert space is not None
    return Model(space, actions, tuple(cpds), {"learner": "given"})


def without_idle(node: Node, suspects: Sequence[Hashable]) -> Node:
    """The node without those parents among `suspects` that have no effect on its table."""
    table, kept = np.asarray(node.table), []
    for axis, parent in enumerate(node.parents):
        first = table.take([0], axis)
        if parent in suspects and (table == first).all():
            table = first
        else:
            kept.append(axis)
    states = tuple(node.states[axis] for axis in (*kept, -1))
    parents, shape = tuple(node.parents[axis] for axis in kept), list(map(len, states))
    return replace(node, parents=parents, states=states, table=table.reshape(shape))


def space_of(nodes: Sequence[Node]) -> Space:
    """The variables of a two-slice network, in the order of its nodes."""
    where, later = _slices(nodes)
    names = dict.fromkeys(where[node.name][0] for node in nodes)
    return Space.of({name: later[name].states[-1] for name in names})


def _slices(nodes: Sequence[Node]) -> tuple[Places, dict[str, Node]]:
    """Each node's place, and each variable's node in the second slice."""
    where = places({node.name: node.parents for node in nodes})
    later = {where[node.name][0]: node for node in nodes if where[node.name][1]}
    for node in later.values():
        if node.table is None:
            raise InputError(f"{node.name} has no table. Give each second-slice node one.")
    return where, later


def _compile(space: Space, nodes: Sequence[Node]) -> list[CPD]:
    where, later = _slices(nodes)
    if odd := sorted(later.keys() ^ set(space.names)):
        raise InputError(
            f"It differs from the other networks in the variables {listing(odd)}. "
            "Give every action the same variables."
        )
    try:
        TopologicalSorter({node.name: node.parents for node in later.values()}).prepare()
    except CycleError as error:
        raise InputError(f"The arcs form a cycle: {listing(error.args[1])}. Remove one.") from None
    slots = slots_of(space, where)
    return [_cpd(space, later[name], slots) for name in space.names]


def slots_of(space: Space, where: Places) -> dict[Hashable, int]:
    position = {name: x for x, name in enumerate(space.names)}
    return {node: position[name] + step * len(space) for node, (name, step) in where.items()}


def aligned(
    space: Space, node: Node, slots: Mapping[Hashable, int]
) -> tuple[tuple[int, ...], Floats]:
    """A node's parents as ascending slots, and its table with their values in the space's order."""
    if strays := [parent for parent in node.parents if parent not in slots]:
        raise InputError(f"{node.name} depends on {strays[0]}, which is no state variable.")
    given = [slots[parent] for parent in node.parents]
    table = np.asarray(node.table, dtype=float)
    family = (*node.parents, node.name) if node.kind == "chance" else node.parents
    for axis, (name, states) in enumerate(zip(family, node.states, strict=False)):
        expected = space.variables[slots[name] % len(space)]
        codes = [expected.find(state) for state in states]
        if sorted(codes) != list(range(expected.size)):
            raise InputError(
                f"In the table of {node.name}, {name} has the values {listing(states)}, but "
                f"the first table of {node_name(expected.name, 1)} has {listing(expected.labels)}. "
                "Use the same labels throughout (in pgmpy, as state_names)."
            )
        table = table.take(np.argsort(codes), axis=axis)
    return tuple(sorted(given)), table.transpose(*np.argsort(given), len(given))


def _cpd(space: Space, node: Node, slots: Mapping[Hashable, int]) -> CPD:
    variable = slots[node.name] - len(space)
    parents, table = aligned(space, node, slots)
    table = table.reshape(table_shape(space, variable, parents))
    totals = table.sum(axis=1, keepdims=True)
    good = (table >= 0).all(axis=1) & (np.abs(totals[:, 0] - 1) <= ROUNDING)
    if not good.all():
        row = int(good.argmin())
        at = space.describe(space.combinations(parents)[row], parents) or "every state"
        found = "no numbers" if np.isnan(table[row]).all() else listing(table[row].round(6))
        raise InputError(
            f"The table of {node.name} is not a distribution at {at}: it has {found}. "
            "Give probabilities that sum to 1."
        )
    # Rows that are right keep their exact digits.
    return CPD(variable, parents, table / np.where(np.abs(totals - 1) > 1e-14, totals, 1))
