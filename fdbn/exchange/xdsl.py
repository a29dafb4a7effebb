"""GeNIe's XDSL. The writers expect names that are already safe.

In a dynamic network, a node on the temporal plate lists its same-slice parents, and has a table for
the first slice. If it has parents a step earlier, `<dynamic>` lists those, with the table for all
later slices, in which the same-slice parents come first.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from xml.etree.ElementTree import Element

import numpy as np

from fdbn.errors import InputError
from fdbn.exchange.common import (
    States,
    assemble,
    check_count,
    numbers,
    once,
    own_place,
    positions,
    renamed,
    rows,
    shape,
    table_node,
)
from fdbn.exchange.parsing import DECLARATION, child_text, xml_tree
from fdbn.nodes import Kind, Node, uniform
from fdbn.slices import node_name

TAGS: dict[Kind, str] = {"chance": "cpt", "decision": "decision", "utility": "utility"}
KINDS = {tag: kind for kind, tag in TAGS.items()}


def write(nodes: Sequence[Node]) -> list[str]:
    return _document(nodes, positions(nodes), "", [], [])


def write_plate(nodes: Sequence[Node]) -> list[str]:
    where = {node.name: own_place(node.name) for node in nodes}
    first, steps = [], []
    for node in (node for node in nodes if where[node.name][1]):
        now = [k for k, parent in enumerate(node.parents) if where[parent][1]]
        before = [k for k in range(len(node.parents)) if k not in now]
        if before:
            table = np.transpose(np.asarray(node.table), [*now, *before, len(node.parents)])
            step = replace(node, table=table, parents=tuple(node.parents[k] for k in before))
            steps.append(step)
            states = tuple(node.states[k] for k in (*now, -1))
            node = uniform(node.name, tuple(node.parents[k] for k in now), states)
        first.append(node)
    names = {node: x for node, (x, _) in where.items()}
    dynamic = [line for n in renamed(steps, names) for line in _element(n, ' order="1"', False)]
    places = positions(first)
    plate = f'<plate leftwidth="120" rightwidth="120">200 20 800 {places[-1][1] + 80}</plate>'
    dynamic = ['<dynamic numslices="10">', *dynamic, "</dynamic>"]
    return _document(renamed(first, names), places, ' dynamic="plate"', dynamic, [plate])


def _document(
    nodes: Sequence[Node],
    places: list[tuple[int, int]],
    attributes: str,
    dynamic: list[str],
    drawn: list[str],
) -> list[str]:
    lines = [DECLARATION, '<smile version="1.0" id="fdbn">', "<nodes>"]
    named = {node.name: node for node in nodes}
    # GeNIe needs every parent before its children.
    order = TopologicalSorter({node.name: () for node in nodes})
    for node in nodes:
        order.add(node.name, *node.parents)
    for name in order.static_order():
        lines += _element(named[name], attributes, named[name].kind != "utility")
    lines += ["</nodes>", *dynamic, "<extensions>"]
    lines += ['<genie version="1.0" app="fdbn" name="fdbn">', *drawn]
    for node, (x, y) in zip(nodes, places, strict=True):
        lines.append(
            f'<node id="{node.name}"><name>{node.name}</name><interior color="f3f5f8" />'
            '<outline color="2563a8" /><font color="000000" name="Arial" size="8" />'
            f"<position>{x - 60} {y - 20} {x + 60} {y + 20}</position></node>"
        )
    return [*lines, "</genie>", "</extensions>", "</smile>"]


def _element(node: Node, attributes: str, with_states: bool) -> list[str]:
    lines = [f'<{TAGS[node.kind]} id="{node.name}"{attributes}>']
    lines += [f'  <state id="{state}" />' for state in node.states[-1] if with_states]
    if node.parents:
        lines.append(f"  <parents>{' '.join(map(str, node.parents))}</parents>")
    if node.table is not None:
        tag = "utilities" if node.kind == "utility" else "probabilities"
        lines.append(f"  <{tag}>{' '.join(rows(node))}</{tag}>")
    return [*lines, f"</{TAGS[node.kind]}>"]


def read(content: bytes) -> list[Node]:
    root = xml_tree(content)
    entries = once(((e.get("id", ""), e) for e in root.findall("nodes/*")), "declaration")
    sums = [entries.pop(name) for name in list(entries) if entries[name].tag == "mau"]
    states = {name: [s.get("id", "") for s in e.findall("state")] for name, e in entries.items()}
    writer = next((genie.get("app", "") for genie in root.iter("genie")), "")
    tables = {name: _node(e, name, _parents(e, writer), states) for name, e in entries.items()}
    _weigh(tables, sums)
    nodes = assemble(states, tables.values())
    if not any(entry.get("dynamic") == "plate" for entry in entries.values()):
        return nodes
    places = {name: entry.get("dynamic") for name, entry in entries.items()}
    return _unrolled(nodes, places, root.findall("dynamic/*"), states)


def _parents(entry: Element, writer: str) -> list[str]:
    parents = child_text(entry, "parents").split()
    if writer.startswith("aGrUM") and len(parents) > 1:
        # Against GeNIe's order, this version lets the first parent vary fastest.
        if not re.match(r"aGrUM 3\.3\.", writer):
            raise InputError(
                f"{writer} may order XDSL tables its own way. Save as .bifxml instead."
            )
        parents.reverse()
    return parents


def _node(entry: Element, name: str, parents: list[str], states: States) -> Node:
    if entry.tag == "decision":
        return Node(name, (), (states[name],), kind="decision")
    if entry.tag in KINDS:
        cells = numbers(name, child_text(entry, "probabilities") or child_text(entry, "utilities"))
        return table_node(name, parents, states, cells, KINDS[entry.tag])
    if entry.tag != "deterministic":
        raise InputError(f"{name} is a {entry.tag} node. Make it a general chance node.")
    shape(name, parents, states)
    results = np.array(child_text(entry, "resultingstates").split(), dtype=str)
    return table_node(name, parents, states, (results[:, None] == np.array(states[name])) * 1.0)


def _weigh(nodes: dict[str, Node], sums: list[Element]) -> None:
    """Scale each utility by its weight in the total. A sum comes after the sums that it adds."""
    weights: dict[str, float] = {}
    for entry in reversed(sums):
        name, parents = entry.get("id", ""), child_text(entry, "parents").split()
        if entry.find("weights") is None:
            raise InputError(f"{name} is not a weighted sum of utilities. Make it one.")
        own = numbers(name, child_text(entry, "weights"))
        check_count(name, own, len(parents))
        for parent, weight in zip(parents, own, strict=True):
            weights[parent] = weights.get(parent, 0) + weight * weights.get(name, 1)
    for name, node in nodes.items():
        if node.kind == "utility":
            nodes[name] = replace(node, table=np.asarray(node.table) * weights.get(name, 1))


def _unrolled(
    nodes: list[Node], places: dict[str, str | None], steps: list[Element], states: States
) -> list[Node]:
    """Two slices of a plate. A node outside it is a trait, which keeps its value.

    Initial and terminal conditions belong to no step, and are left out.
    """
    for entry in steps:
        if entry.get("order") != "1":
            raise InputError(
                f"{entry.get('id')} has parents {entry.get('order')} steps back. A model looks "
                "back one step, so add a variable that holds the earlier value."
            )
    temporal = once(((entry.get("id", ""), entry) for entry in steps), "temporal table")
    names = {x: node_name(x, int(p == "plate")) for x, p in places.items() if p in ("plate", None)}
    both = {node_name(x, step): labels for x, labels in states.items() for step in (0, 1)}
    slices = []
    for node in nodes:
        x = str(node.name)
        now, later = node_name(x, 0), node_name(x, 1)
        if x not in names:
            continue
        if node.kind == "utility" and places[x] is None:
            raise InputError(f"{x} is outside the plate, so it is no reward of a step. Move it.")
        if x in temporal:
            parents = [names[str(parent)] for parent in node.parents if parent in names]
            parents += [node_name(p, 0) for p in child_text(temporal[x], "parents").split()]
            node = _node(temporal[x], later, parents, both)
        elif places[x] is None:
            node = Node(later, (now,), (states[x],) * 2, np.eye(len(states[x])), node.kind)
        elif outside := [parent for parent in node.parents if parent not in names]:
            raise InputError(
                f"{x} has a table only for the first step, given {outside[0]}. Move that node "
                "out of the initial conditions."
            )
        else:
            (node,) = renamed([node], names)
        slices += [Node(now, (), (states[x],), kind=node.kind)] * (node.kind != "utility") + [node]
    return slices
