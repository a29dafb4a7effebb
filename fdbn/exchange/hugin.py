"""Hugin's NET language. The writers expect names that are already safe.

In a dynamic network, which is a class, `temporal T_x : x` is the node x one step earlier.
"""

import re
from collections.abc import Mapping, Sequence

from fdbn.errors import InputError
from fdbn.exchange.common import (
    assemble,
    header,
    numbers,
    once,
    own_place,
    positions,
    renamed,
    rows,
    table_node,
)
from fdbn.exchange.parsing import Source
from fdbn.nodes import Kind, Node
from fdbn.slices import node_name

KEYWORDS: dict[Kind, str] = {"chance": "node", "decision": "decision", "utility": "utility"}
KINDS = {word: kind for kind, word in KEYWORDS.items()}
SIZE = "  node_size = (120 40);"


def write(nodes: Sequence[Node]) -> list[str]:
    return ["net", "{", SIZE, "}", *_elements(nodes, positions(nodes), {})]


def write_class(nodes: Sequence[Node]) -> list[str]:
    """The second slice as ordinary nodes, and the first as their temporal clones."""
    where = {node.name: own_place(node.name) for node in nodes}
    names = {node: x if step else f"T_{x}" for node, (x, step) in where.items()}
    masters = {names[node]: x for node, (x, step) in where.items() if not step}
    # A clone comes after its master.
    ordered = sorted(nodes, key=lambda node: -where[node.name][1])
    elements = _elements(renamed(ordered, names), positions(ordered), masters)
    return ["class fdbn", "{", "  inputs = ();", "  outputs = ();", SIZE, *elements, "}"]


def _elements(
    nodes: Sequence[Node], places: list[tuple[int, int]], masters: Mapping[str, str]
) -> list[str]:
    lines = []
    top = max(y for _, y in places)  # Hugin's vertical axis points up.
    for node, (x, y) in zip(nodes, places, strict=True):
        if master := masters.get(str(node.name)):
            lines += [f"temporal {node.name} : {master}", "{"]
        else:
            values = " ".join(f'"{state}"' for state in node.states[-1])
            lines += [f"{KEYWORDS[node.kind]} {node.name}", "{"]
            lines += [f"  states = ({values});"] * (node.kind != "utility")
        lines += [f"  position = ({x} {top - y});", "}"]
    for node in nodes:
        data = [] if node.table is None else [f"  data = {_nested(node)};"]
        lines += [f"potential ({header(node, ' ')})", "{", *data, "}"]
    return lines


def _nested(node: Node) -> str:
    # A utility's own axis has no brackets.
    bare = node.kind == "utility" and node.parents
    nested = [row if bare else f"({row})" for row in rows(node)]
    for size in map(len, node.states[-2::-1]):
        groups = (nested[k : k + size] for k in range(0, len(nested), size))
        nested = ["(" + "\n    ".join(group) + ")" for group in groups]
    return nested[0]


def read(content: bytes) -> list[Node]:
    source = Source(content, r"%[^\r\n]*|//[^\r\n]*")
    if re.search(r"\binstance\s+\w+\s*:", source.text):
        raise InputError("It holds instances of other classes. Save it as one flat network.")
    declared, kinds = [], {}
    pattern = r"\b(continuous\s+node|node|decision|utility|function)\s+([^\s{}]+)\s*\{([^{}]*)\}"
    for word, name, body in re.findall(pattern, source.text):
        if word not in KINDS:
            raise InputError(f"{name} is a {word.split()[0]} node. Make it a discrete chance node.")
        kinds[name] = KINDS[word]
        values = re.search(r"\bstates\s*=\s*\(([^()]*)\)", body)
        declared.append((name, source.words(values[1]) if values else []))
    masters = dict(re.findall(r"\btemporal\s+([^\s:{}]+)\s*:\s*([^\s{}]+)\s*\{", source.text))
    regular = dict(declared)
    for clone, master in masters.items():
        if master not in regular:
            raise InputError(
                f"{clone} is a clone of {master}, which is no ordinary node. A model looks back "
                "one step, so add a variable that holds the earlier value."
            )
        declared.append((clone, regular[master]))
        kinds[clone] = kinds[master]
    states, tables = once(declared, "declaration"), []
    for head, body in re.findall(r"\bpotential\s*\(([^()]*)\)\s*\{([^{}]*)\}", source.text):
        name, *parents = source.family(head)
        data, kind = re.search(r"\bdata\s*=([^;]*)", body), kinds.get(name, "chance")
        if data and kind != "decision":
            cells = numbers(name, data[1].replace("(", " ").replace(")", " "))
            tables.append(table_node(name, parents, states, cells, kind))
    nodes = assemble(states, tables, kinds)
    if not masters:
        return nodes
    later = {name: node_name(name, 1) for name in regular}
    return renamed(nodes, later | {clone: node_name(x, 0) for clone, x in masters.items()})
