"""All actions in one network, with the action as a node, and its rewards as utility nodes."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from fdbn import limits
from fdbn.cpd import CPD, table_shape
from fdbn.errors import InputError, listing
from fdbn.exchange.common import UTILITY, renamed
from fdbn.exchange.decisions import ACTION
from fdbn.model import Model
from fdbn.nodes import Node, to_nodes, uniform
from fdbn.rewards import Rewards
from fdbn.slices import node_name


def join(model: Model) -> list[Node]:
    """Each variable gets its parents under all actions, and the action if that matters."""
    space, count = model.space, len(model.actions)
    nodes = [*to_nodes(space, ()), uniform(ACTION, (), (model.actions,))]
    for x, groups in enumerate(model.groups):
        parents = tuple(sorted({slot for cpd in groups for slot in cpd.parents}))
        rows, values = table_shape(space, x, parents)
        cells = rows * values * (count if len(groups) > 1 else 1)
        what = f"cells in the combined table of {space.names[x]!r}"
        limits.require(cells, limits.CPD_CELLS, what, "Export a network for each action.")
        tables = {}
        for cpd in groups:
            absent = [axis for axis, slot in enumerate(parents) if slot not in cpd.parents]
            table = np.expand_dims(cpd.table.reshape(space.shape((*cpd.parents, x))), absent)
            tables[cpd] = np.broadcast_to(table, space.shape((*parents, x)))
        node = to_nodes(space, [CPD(x, parents, tables[model.cpds[0][x]])])[-1]
        if len(groups) > 1:
            table = np.stack([tables[cpds[x]] for cpds in model.cpds])
            node = Node(node.name, (ACTION, *node.parents), (model.actions, *node.states), table)
        nodes.append(node)
    try:
        TopologicalSorter({node.name: node.parents for node in nodes}).prepare()
    except CycleError as error:
        raise InputError(
            f"The actions order {listing(error.args[1][1:])} differently, so one network cannot "
            "hold them all. Export a network for each action."
        ) from None
    return nodes


def join_steps(model: Model) -> list[Node]:
    """As `join`, with an action in each slice, so that every step has its own."""
    later = uniform(node_name(ACTION, 1), (), (model.actions,))
    return [*renamed(join(model), {ACTION: node_name(ACTION, 0)}), later]


def influence_diagram(model: Model, rewards: Rewards) -> list[Node]:
    """One step. The decision sees the whole state, and each term of the reward is a utility."""
    nodes, space = join(model), model.space
    n = len(space)
    seen = tuple(node.name for node in nodes[:n])
    decision = replace(nodes.pop(n), parents=seen, table=None, kind="decision")
    utilities = []
    for k, term in enumerate(rewards.terms, 1):
        given = [decision] * (len(term.table) > 1) + [nodes[slot] for slot in term.slots]
        states = (*(node.states[-1] for node in given), UTILITY)
        table = term.table.reshape([len(labels) for labels in states])
        parents = tuple(node.name for node in given)
        utilities.append(Node(f"reward_{k}_value", parents, states, table, "utility"))
    return [*nodes[:n], decision, *nodes[n:], *utilities]
