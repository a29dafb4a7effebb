"""XMLBIF and GeNIe's XDSL. The writers expect names that are already safe."""

import re
from collections.abc import Sequence
from graphlib import TopologicalSorter
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from fdbn.errors import InputError
from fdbn.exchange.common import (
    States,
    assemble,
    numbers,
    once,
    positions,
    rows,
    shape,
    table_node,
)
from fdbn.networks import Node

DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>'


def write_xmlbif(nodes: Sequence[Node]) -> list[str]:
    lines = [DECLARATION, '<BIF VERSION="0.3">', "<NETWORK>", "<NAME>fdbn</NAME>"]
    for node, (x, y) in zip(nodes, positions(nodes), strict=True):
        lines += ['<VARIABLE TYPE="nature">', f"  <NAME>{node.name}</NAME>"]
        lines += [f"  <OUTCOME>{state}</OUTCOME>" for state in node.states[-1]]
        lines += [f"  <PROPERTY>position = ({x}, {y})</PROPERTY>", "</VARIABLE>"]
    for node in nodes:
        lines += ["<DEFINITION>", f"  <FOR>{node.name}</FOR>"]
        lines += [f"  <GIVEN>{parent}</GIVEN>" for parent in node.parents]
        lines += [f"  <TABLE>{' '.join(rows(node))}</TABLE>", "</DEFINITION>"]
    return [*lines, "</NETWORK>", "</BIF>"]


def read_xmlbif(content: bytes) -> list[Node]:
    root = _parse(content)
    states = once(
        (
            (_text(v, "NAME"), _texts(v, "OUTCOME") or _texts(v, "VALUE"))
            for v in root.iter("VARIABLE")
        ),
        "declaration",
    )
    tables = []
    for entry in (*root.iter("DEFINITION"), *root.iter("PROBABILITY")):
        name = _text(entry, "FOR")
        cells = numbers(name, _text(entry, "TABLE"))
        tables.append(table_node(name, _texts(entry, "GIVEN"), states, cells))
    return assemble(states, tables)


def write_xdsl(nodes: Sequence[Node]) -> list[str]:
    lines = [DECLARATION, '<smile version="1.0" id="fdbn">', "<nodes>"]
    named = {node.name: node for node in nodes}
    # GeNIe needs every parent before its children.
    order = TopologicalSorter({node.name: () for node in nodes})
    for node in nodes:
        order.add(node.name, *node.parents)
    for node in map(named.__getitem__, order.static_order()):
        lines += [f'<cpt id="{node.name}">', *(f'  <state id="{s}" />' for s in node.states[-1])]
        if node.parents:
            lines.append(f"  <parents>{' '.join(map(str, node.parents))}</parents>")
        lines += [f"  <probabilities>{' '.join(rows(node))}</probabilities>", "</cpt>"]
    lines += ["</nodes>", "<extensions>", '<genie version="1.0" app="fdbn" name="fdbn">']
    for node, (x, y) in zip(nodes, positions(nodes), strict=True):
        lines.append(
            f'<node id="{node.name}"><name>{node.name}</name><interior color="f3f5f8" />'
            '<outline color="2563a8" /><font color="000000" name="Arial" size="8" />'
            f"<position>{x - 60} {y - 20} {x + 60} {y + 20}</position></node>"
        )
    return [*lines, "</genie>", "</extensions>", "</smile>"]


def read_xdsl(content: bytes) -> list[Node]:
    root = _parse(content)
    if root.find("dynamic") is not None:
        raise InputError("It uses GeNIe's temporal plate. Unroll it to two slices, and save that.")
    entries = root.findall("nodes/*")
    states = once(
        ((e.get("id", ""), [s.get("id", "") for s in e.findall("state")]) for e in entries),
        "declaration",
    )
    writer = next((genie.get("app", "") for genie in root.iter("genie")), "")
    return assemble(states, [_xdsl_node(entry, states, writer) for entry in entries])


def _xdsl_node(entry: Element, states: States, writer: str) -> Node:
    name, parents = entry.get("id", ""), _text(entry, "parents").split()
    if writer.startswith("aGrUM") and len(parents) > 1:
        # Against GeNIe's order, this version lets the first parent vary fastest.
        if not re.match(r"aGrUM 3\.3\.", writer):
            raise InputError(
                f"{writer} may order XDSL tables its own way. Save as .bifxml instead."
            )
        parents.reverse()
    if entry.tag == "cpt":
        return table_node(name, parents, states, numbers(name, _text(entry, "probabilities")))
    if entry.tag != "deterministic":
        raise InputError(f"{name} is a {entry.tag} node. Make it a general chance node.")
    shape(name, parents, states)
    results = np.array(_text(entry, "resultingstates").split(), dtype=str)
    return table_node(name, parents, states, (results[:, None] == np.array(states[name])) * 1.0)


def _parse(content: bytes) -> Element:
    def refuse(name: str, *_: object) -> None:
        raise InputError(f"It declares the XML entity {name!r}, which is not expanded. Remove it.")

    # Expat fetches nothing unless it is given a handler that does.
    parser, tree = expat.ParserCreate(), TreeBuilder()
    parser.EntityDeclHandler = refuse
    parser.StartElementHandler, parser.EndElementHandler = tree.start, tree.end
    parser.CharacterDataHandler = tree.data
    try:
        parser.Parse(content, True)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"It cannot be read as XML ({error}). Save the network again.") from None
    return tree.close()


def _texts(element: Element, tag: str) -> list[str]:
    return [(child.text or "").strip() for child in element.findall(tag)]


def _text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()
