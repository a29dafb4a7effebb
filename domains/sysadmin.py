"""SysAdmin: a network of machines in which failures spread (Guestrin et al. 2003)."""

import math
from collections.abc import Callable
from functools import partial

import networkx as nx
import numpy as np

from domains.building_blocks import at_least, binary_cpd, constant_cpd, softmax_baseline
from fdbn import limits
from fdbn.cpd import CPD
from fdbn.errors import unknown
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space


def _grid(machines: int) -> nx.DiGraph:
    side = math.isqrt(machines - 1) + 1
    square = nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side))
    return square.subgraph(range(machines)).to_directed()


# An arc runs from a machine to one that it can bring down.
TOPOLOGIES: dict[str, Callable[[int], nx.DiGraph]] = {
    "bidirectional-ring": lambda machines: nx.cycle_graph(machines).to_directed(),
    "ring": lambda machines: nx.cycle_graph(machines, nx.DiGraph),
    "star": lambda machines: nx.bfs_tree(nx.star_graph(machines - 1), 0),
    "grid": _grid,
}


def sysadmin(
    machines: int = 9, topology: str | nx.Graph = "bidirectional-ring", temperature: float = 3.0
) -> MDP:
    """`topology` is a name or a graph over 0 … machines − 1. `temperature` is the baseline's."""
    at_least(1, machines=machines)
    limits.require(machines, limits.ACTIONS - 1, "machines", "Each is an action. Use fewer.")
    if isinstance(topology, str) and topology not in TOPOLOGIES:
        raise unknown("topology", topology, TOPOLOGIES)
    graph = TOPOLOGIES[topology](machines) if isinstance(topology, str) else nx.DiGraph(topology)
    space = Space.of({f"m{i}": (0, 1) for i in range(machines)})

    def left_alone(i: int) -> CPD:
        neighbours = set(graph.predecessors(i)) - {i}
        return binary_cpd(
            space,
            i,
            [i, *neighbours],
            lambda up: up[i] * np.maximum(0.95 - 0.3 * sum(1 - up[j] for j in neighbours), 0),
        )

    idle = tuple(left_alone(i) for i in range(machines))
    reboots = [(*idle[:i], constant_cpd(space, i, 1), *idle[i + 1 :]) for i in range(machines)]
    actions = (*(f"reboot{i}" for i in range(machines)), "noop")
    running = [Term((i,), np.array([[0.0, 1.0]])) for i in range(machines)]
    cost = Term((), np.array([[-1.0]] * machines + [[0.0]]))
    return MDP(
        Model(space, actions, (*reboots, idle)),
        Rewards((*running, cost)),
        np.ones((1, machines), dtype=CODE),
        make_baseline=partial(softmax_baseline, temperature=temperature),
    )
