"""The one compiler between two-slice networks and a model's CPD arrays.

pgmpy's networks and the files of other tools both pass through `Node`, which needs no pgmpy.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.cpd import CPD, table_shape
from fdbn.errors import InputError, blaming, listing
from fdbn.model import Model
from fdbn.slices import Places, node_name, places
from fdbn.space import Space, Variable

if TYPE_CHECKING:
    from fdbn.pgmpy_network import Network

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


def network_of(model: Model, action: int) -> "Network":
    """A pgmpy `DiscreteBayesianNetwork` over `x_0` and `x_1`, with its own copy of the tables."""
    network = to_pgmpy(to_nodes(model.space, model.cpds[action]))
    network.graph["bin_edges"] = _bin_edges(model.space)
    network.origin = model, action
    return network


def to_dynamic_network(space: Space, cpds: Sequence[CPD]) -> Any:
    """A pgmpy `DynamicBayesianNetwork`, in which every variable is its own parent.

    `DBNInference` needs those arcs. The ones that were added have no effect, and
    `graph["inert"]` names their variables.
    """
    from pgmpy.models import DynamicBayesianNetwork

    n, network = len(space), DynamicBayesianNetwork()
    names = [(name, step) for step in (0, 1) for name in space.names]
    values = [variable.values for variable in space.variables] * 2
    network.add_nodes_from(space.names)
    for cpd in cpds:
        x = cpd.variable
        slots = (*sorted({x, *cpd.parents}), n + x)
        table_shape(space, x, slots[:-1])
        shape = [space.sizes[s % n] if s in (*cpd.parents, n + x) else 1 for s in slots]
        table = np.broadcast_to(cpd.table.reshape(shape), space.shape(slots))
        parents = tuple(names[slot] for slot in slots[:-1])
        network.add_edges_from([(parent, names[n + x]) for parent in parents])
        # pgmpy gives the first slice the same-slice arcs too.
        peers = [slot - n for slot in slots if slot >= n]
        first = uniform(
            names[x], tuple(names[p] for p in peers[:-1]), tuple(values[p] for p in peers)
        )
        later = Node(names[n + x], parents, tuple(values[slot] for slot in slots), table)
        network.cpds += [_tabular(first), _tabular(later)]
    network.graph["bin_edges"] = _bin_edges(space)
    network.graph["inert"] = [space.names[c.variable] for c in cpds if c.variable not in c.parents]
    return network


def _bin_edges(space: Space) -> dict[str, tuple[float, ...]]:
    return {v.name: v.edges for v in space.variables if v.edges is not None}


def to_pgmpy(nodes: Sequence[Node]) -> "Network":
    """`nodes` must be sound, as pgmpy's own checks are passed over: they took most of the time."""
    from networkx import DiGraph

    from fdbn.pgmpy_network import Network

    network = Network()
    network.add_nodes_from([node.name for node in nodes])
    arcs = [(parent, node.name) for node in nodes for parent in node.parents]
    DiGraph.add_edges_from(network, arcs, weight=None)
    network.cpds += map(_tabular, nodes)
    return network


def _tabular(node: Node) -> Any:
    from pgmpy.factors.discrete import DiscreteFactor, TabularCPD

    names, states = (node.name, *node.parents), (node.states[-1], *node.states[:-1])
    cpd = TabularCPD.__new__(TabularCPD)
    cpd.variable, cpd.variable_card = node.name, len(states[0])
    labels = dict(zip((*node.parents, node.name), map(list, node.states), strict=True))
    values = np.asarray(node.table).reshape(-1, len(states[0])).T.ravel()
    DiscreteFactor.__init__(cpd, names, list(map(len, states)), values, labels)
    return cpd


def from_networks(networks: Mapping[Any, Any]) -> Model:
    """A model from `{action: two-slice pgmpy network}`. All of its rows count as known.

    Tables are matched by label. The first network sets the order of variables and values, and the
    first slice's own tables are ignored.
    """
    if not isinstance(networks, Mapping):
        raise InputError("Give the networks as a dict: {action: network}.")
    nodes = {}
    edges: dict[str, tuple[float, ...]] = {}
    for action, network in networks.items():
        with blaming(f"The network of {str(action)!r}"):
            nodes[action] = _from_pgmpy(network)
        edges |= network.graph.get("bin_edges", {})
    model = from_nodes(nodes)
    variables = tuple(
        replace(v, edges=edges[v.name]) if len(edges.get(v.name, ())) == v.size - 1 > 0 else v
        for v in model.space.variables
    )
    return replace(model, space=Space(variables))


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


def _from_pgmpy(network: Any) -> list[Node]:
    if not hasattr(network, "cpds") or not hasattr(network, "predecessors"):
        raise InputError(f"Expected a pgmpy DiscreteBayesianNetwork, got {type(network).__name__}.")
    cpds = {cpd.variable: cpd for cpd in network.cpds}
    nodes = []
    for name in network.nodes:
        arcs, cpd = tuple(network.predecessors(name)), cpds.get(name)
        if cpd is None:
            nodes.append(Node(name, arcs))
            continue
        if not hasattr(cpd, "state_names"):
            raise InputError(f"The CPD of {name} is not a table. Give a TabularCPD.")
        parents = tuple(cpd.variables[1:])
        if set(parents) != set(arcs):
            raise InputError(
                f"The CPD of {name} is given {listing(parents) or 'nothing'}, but its arcs come "
                f"from {listing(arcs) or 'nothing'}. Make them agree."
            )
        states = tuple(cpd.state_names[node] for node in (*parents, name))
        nodes.append(Node(name, parents, states, np.moveaxis(np.asarray(cpd.values), 0, -1)))
    if hasattr(network, "initialize_initial_state"):
        return _both_slices(nodes, network.graph.get("inert", ()))
    return nodes


def _both_slices(nodes: list[Node], inert: Sequence[str]) -> list[Node]:
    """A dynamic network's nodes, where a second-slice node with no table has the first slice's.

    pgmpy's `initialize_initial_state` is for that, but it fails unless such a node has two values.
    """

    def moved(name: Any, step: int) -> tuple[Any, int]:
        return name[0], step

    # pgmpy's own nodes do not hash as the pairs that they equal.
    nodes = [replace(n, name=_pair(n.name), parents=tuple(map(_pair, n.parents))) for n in nodes]
    named = {node.name: node for node in nodes}
    for first in nodes:
        now, name = moved(first.name, 0), moved(first.name, 1)
        if first.name != now:
            continue
        peers = tuple(moved(parent, 1) for parent in first.parents)
        later = named.get(name) or Node(name, peers)
        if later.table is None:
            if set(later.parents) == set(peers):
                named[name] = replace(first, name=name, parents=peers)
        elif now[0] in inert and now in later.parents:
            named[name] = without_idle(later, [now])
    return list(named.values())


def _pair(name: Any) -> tuple[Any, int]:
    return name[0], name[1]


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
