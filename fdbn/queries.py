"""Questions about several steps, answered by pgmpy's inference on an unrolled network."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.common.arrays import Floats
from fdbn.errors import InputError, unknown
from fdbn.model import Model
from fdbn.networks import to_pgmpy
from fdbn.nodes import to_nodes
from fdbn.slices import node_name
from fdbn.space import action_code

UNROLLED_NODES = 20_000
INFERENCE_CELLS = 2**26


def unroll(model: Model, actions: Iterable[object], start: Mapping[str, object] | None) -> Any:
    """A pgmpy network over `x_0` to `x_k` for k actions. What `start` leaves out is uniform."""
    space, sequence = model.space, _sequence(actions)
    n = len(space)
    limits.require(n * (len(sequence) + 1), UNROLLED_NODES, "nodes", "Unroll fewer steps.")
    nodes = to_nodes(space, ())
    for name, value in dict(start if start is not None else {}).items():
        x = space.position(name)
        certain = np.arange(space.sizes[x]) == space.variables[x].code(value)
        nodes[x] = replace(nodes[x], table=certain.astype(float))
    for step, action in enumerate(sequence):
        cpds = model.cpds[action_code(model.actions, action)]
        nodes += to_nodes(space, cpds, step)[n:]
    return to_pgmpy(nodes)


def query(
    model: Model,
    variables: str | Iterable[str],
    actions: Iterable[object],
    start: Mapping[str, object] | None,
    evidence: Mapping[str, object] | None,
) -> pd.Series:
    """The joint distribution of `variables` after `actions`. `evidence` is `{"x_2": value}`."""
    space, sequence = model.space, _sequence(actions)
    network = unroll(model, sequence, start)
    names = [variables] if isinstance(variables, str) else list(dict.fromkeys(variables))
    asked = [space.variables[space.position(name)] for name in names]
    targets = [node_name(name, len(sequence)) for name in names]
    seen: dict[str, object] = {}
    for node, value in (evidence or {}).items():
        if node not in network:
            raise unknown("node", node, network.nodes)
        variable = space.variables[space.position(node.rpartition("_")[0])]
        code = variable.code(value)
        # pgmpy drops evidence that is irrelevant to the question, even if it is impossible.
        if not _infer(network, [node], seen)[code] > 0:
            raise InputError(
                f"The evidence {node}={value} has probability 0, given the start and the evidence "
                "before it. Correct it."
            )
        seen[node] = variable.values[code]
    if not targets or seen.keys() & set(targets):
        raise InputError("Ask about one or more variables that the evidence does not fix.")
    chances = _infer(network, targets, seen).ravel()
    index = pd.MultiIndex.from_product([v.values for v in asked], names=names)
    return pd.Series(
        chances, index if len(names) > 1 else index.get_level_values(0), name="probability"
    )


def _infer(network: Any, targets: list[str], seen: dict[str, object]) -> Floats:
    # pgmpy warns here about its own deprecated imports.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from pgmpy.inference import VariableElimination

    _check_size(network, targets, list(seen))
    factor = VariableElimination(network).query(targets, seen, show_progress=False)
    return factor.values.transpose([factor.variables.index(target) for target in targets])


def _sequence(actions: Iterable[object]) -> list[object]:
    return (
        list(actions)
        if isinstance(actions, Iterable) and not isinstance(actions, str)
        else [actions]
    )


def _check_size(network: Any, targets: list[str], seen: list[str]) -> None:
    """Refuse a question whose largest intermediate table would not fit in memory."""
    asked = [*targets, *seen]
    needed = set(asked).union(*(nx.ancestors(network, node) for node in asked))
    moral = nx.moral_graph(nx.DiGraph(network).subgraph(needed))
    moral.add_edges_from(nx.complete_graph(targets).edges)
    moral.remove_nodes_from(seen)
    sizes = {cpd.variable: int(cpd.variable_card) for cpd in network.cpds}
    _, cliques = nx.approximation.treewidth_min_degree(moral)
    limits.require(
        max(math.prod(sizes[node] for node in clique) for clique in cliques),
        INFERENCE_CELLS,
        "cells for exact inference",
        "Ask about fewer steps, or sample with model.unroll(...).simulate().",
    )
