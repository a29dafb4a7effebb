"""A second value that never occurs, for formats whose readers refuse a node with only one."""

from dataclasses import replace

import numpy as np

from fdbn.nodes import Node

SPARE = "fdbn_never"


def with_spare(node: Node) -> Node:
    single = [len(labels) == 1 for labels in node.states]
    single[-1] &= node.kind != "utility"
    states = tuple((*s, SPARE) if one else s for s, one in zip(node.states, single, strict=True))
    if node.table is None or not any(single):
        return replace(node, states=states)
    *parents, own = [(0, int(one)) for one in single]
    table = np.pad(node.table, [*parents, (0, 0)], mode="edge")
    return replace(node, states=states, table=np.pad(table, [(0, 0)] * len(parents) + [own]))


def without_spare(node: Node) -> Node:
    kept = tuple(slice(1 if list(labels[1:]) == [SPARE] else None) for labels in node.states)
    states = tuple(labels[part] for labels, part in zip(node.states, kept, strict=True))
    return replace(node, states=states, table=None if node.table is None else node.table[kept])
