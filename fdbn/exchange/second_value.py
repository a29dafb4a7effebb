"""A second value that never occurs, for formats whose readers refuse a node with only one."""

import numpy as np

from fdbn.networks import Node

SPARE = "fdbn_never"


def with_spare(node: Node) -> Node:
    if min(map(len, node.states)) > 1:
        return node
    *parents, own = [(0, int(len(labels) == 1)) for labels in node.states]
    table = np.pad(np.asarray(node.table), [*parents, (0, 0)], mode="edge")
    table = np.pad(table, [(0, 0)] * len(parents) + [own])
    states = tuple((*labels, SPARE) if len(labels) == 1 else labels for labels in node.states)
    return Node(node.name, node.parents, states, table)


def without_spare(node: Node) -> Node:
    if node.table is None:
        return node
    kept = tuple(slice(1 if list(labels[1:]) == [SPARE] else None) for labels in node.states)
    states = tuple(labels[part] for labels, part in zip(node.states, kept, strict=True))
    return Node(node.name, node.parents, states, node.table[kept])
