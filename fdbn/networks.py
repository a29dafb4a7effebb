"""The bridge to pgmpy: a model's networks in its three forms, and the way back."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fdbn.cpd import CPD, table_shape
from fdbn.errors import InputError, blaming, listing
from fdbn.model import Model
from fdbn.nodes import Node, from_nodes, to_nodes, uniform, without_idle
from fdbn.slices import node_name
from fdbn.space import Space

if TYPE_CHECKING:
    from fdbn.pgmpy_network import Network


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


def gaussian_network(model: Model, action: int) -> Any:
    """The first slice's nodes are independent, each with its mean and spread in the log."""
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    responses = [model.response(name) for name in model.variables]
    names = [node_name(name, step) for step in (0, 1) for name in model.variables]
    network = LinearGaussianBayesianNetwork()
    network.add_nodes_from(names)
    for x, response in enumerate(responses):
        intercept, *slopes = response.lines[action]
        arcs = {names[s]: slope for s, slope in zip(response.slots, slopes, strict=True) if slope}
        child, (mean, spread) = names[len(responses) + x], response.usual
        network.add_edges_from([(parent, child) for parent in arcs])
        weights = [intercept, *arcs.values()]
        network.cpds += [
            LinearGaussianCPD(names[x], [mean], spread),
            LinearGaussianCPD(child, weights, response.line_noise[action], list(arcs)),
        ]
    return network
