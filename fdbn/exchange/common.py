"""What the network formats have in common."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats
from fdbn.errors import InputError, listing
from fdbn.nodes import Kind, Node

T = TypeVar("T")
States = Mapping[str, Sequence[str]]
# The one value on a utility's own axis.
UTILITY = ("0",)


def rows(node: Node, separator: str = " ") -> list[str]:
    """Each row of a table as text that reads back exactly. The last parent varies fastest."""
    table = np.reshape(np.asarray(node.table, dtype=float), (-1, len(node.states[-1])))
    return [separator.join(map(_decimal, row)) for row in table.tolist()]


def _decimal(number: float) -> str:
    # Not every reader takes an exponent.
    return np.format_float_positional(number) if "e" in repr(number) else repr(number + 0.0)


def header(node: Node, separator: str) -> str:
    parents = separator.join(map(str, node.parents))
    return f"{node.name} | {parents}" if parents else str(node.name)


def own_place(name: Hashable) -> tuple[str, int]:
    """The variable and slice of a node that `node_name` named."""
    return str(name)[:-2], int(str(name)[-1])


def renamed(nodes: Iterable[Node], names: Mapping[Any, str]) -> list[Node]:
    """The nodes and their parents under new `names`, where they have one."""
    return [
        replace(
            node,
            name=names.get(node.name, node.name),
            parents=tuple(names.get(parent, parent) for parent in node.parents),
        )
        for node in nodes
    ]


def positions(nodes: Sequence[Node]) -> list[tuple[int, int]]:
    """Where an editor draws each node: the slices side by side, and any other node between."""
    columns = [{"0": 0, "1": 2, "t": 2}.get(str(node.name)[-1], 1) for node in nodes]
    filled = [0, 0, 0]
    places = []
    for column in columns:
        filled[column] += 1
        places.append((100 + 200 * column, 70 * (filled[column] - (column == 1)) + 40))
    return places


def numbers(name: str, text: str) -> Floats:
    try:
        return np.array(text.replace(",", " ").split(), dtype=float)
    except ValueError as error:
        raise InputError(f"The table of {name} must hold only numbers: {error}.") from None


def once(pairs: Iterable[tuple[str, T]], what: str) -> dict[str, T]:
    found: dict[str, T] = {}
    for name, value in pairs:
        if name in found:
            raise InputError(f"{name} has more than one {what}. Keep one.")
        found[name] = value
    return found


def shape(name: str, parents: Sequence[str], states: States) -> tuple[int, ...]:
    """The shape of a node's table, refused if it is too large."""
    family = [*parents, name]
    if absent := [node for node in family if not states.get(node)]:
        raise InputError(f"No values are declared for {listing(absent)}. Declare them.")
    if len(set(family)) < len(family):
        raise InputError(f"The table of {name} names a node twice: {listing(family)}. Remove one.")
    sizes = tuple(len(states[node]) for node in family)
    fix = "Use fewer parents or values."
    limits.require(math.prod(sizes), limits.CPD_CELLS, f"cells in the table of {name}", fix)
    limits.require(len(sizes), 64, f"nodes in the table of {name}", fix)
    return sizes


def table_node(
    name: str, parents: Sequence[str], states: States, cells: Floats, kind: Kind = "chance"
) -> Node:
    """A node from its table's cells, in which its own value varies fastest."""
    if kind == "utility":
        states = {**states, name: UTILITY}
    sizes = shape(name, parents, states)
    check_count(name, cells, math.prod(sizes))
    labels = tuple(states[node] for node in (*parents, name))
    return Node(name, tuple(parents), labels, cells.reshape(sizes), kind)


def check_count(name: str, cells: Floats, expected: int) -> None:
    if cells.size != expected:
        raise InputError(
            f"The table of {name} has {cells.size:,} numbers where its values and parents call "
            f"for {expected:,}. Save the network again."
        )


def assemble(
    states: States, tables: Iterable[Node], kinds: Mapping[str, Kind] | None = None
) -> list[Node]:
    """Every declared node, in order, with its table if it has one."""
    if not states:
        raise InputError("It declares no discrete nodes. Check that its suffix names its format.")
    nodes = once(((str(node.name), node) for node in tables), "table")
    return [
        nodes.get(name) or Node(name, (), (labels,), kind=(kinds or {}).get(name, "chance"))
        for name, labels in states.items()
    ]
