"""All actions in one network, with the action as a node."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from fdbn import limits
from fdbn.cpd import CPD, table_shape
from fdbn.errors import InputError, listing
from fdbn.model import Model
from fdbn.networks import Node, to_nodes
from fdbn.space import Variable

ACTION = "action"


def join(model: Model) -> list[Node]:
    """Each variable gets its parents under all actions, and the action if that matters."""
    space, count = model.space, len(model.actions)
    nodes = [*to_nodes(space, ()), Node(ACTION, (), (model.actions,), np.full(count, 1 / count))]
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


def split(nodes: Sequence[Node]) -> dict[str, list[Node]] | None:
    """Each action's nodes, without the parents that are idle there. None without an action node."""
    chooser = next((node for node in nodes if str(node.name).lower() == ACTION), None)
    if chooser is None or not chooser.states:
        return None
    actions = Variable.of(ACTION, chooser.states[-1]).labels
    return {
        action: [_under(node, chooser, code) for node in nodes if node is not chooser]
        for code, action in enumerate(actions)
    }


def _under(node: Node, chooser: Node, action: int) -> Node:
    if node.table is None or chooser.name not in node.parents:
        return node
    table, kept = node.table.take([action], node.parents.index(chooser.name)), []
    for axis in range(len(node.parents)):
        first = table.take([0], axis)
        if (table == first).all():
            table = first
        else:
            kept.append(axis)
    states = tuple(node.states[axis] for axis in (*kept, -1))
    parents = tuple(node.parents[axis] for axis in kept)
    return Node(node.name, parents, states, table.reshape([len(labels) for labels in states]))
