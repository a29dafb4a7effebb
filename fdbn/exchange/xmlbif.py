"""XMLBIF, with decisions and utilities. The writer expects names that are already safe."""

from collections.abc import Sequence

from fdbn.exchange.common import assemble, numbers, once, positions, rows, table_node
from fdbn.exchange.parsing import DECLARATION, child_text, child_texts, xml_tree
from fdbn.nodes import Kind, Node

TYPES: dict[Kind, str] = {"chance": "nature", "decision": "decision", "utility": "utility"}
KINDS = {word: kind for kind, word in TYPES.items()}


def write(nodes: Sequence[Node]) -> list[str]:
    lines = [DECLARATION, '<BIF VERSION="0.3">', "<NETWORK>", "<NAME>fdbn</NAME>"]
    for node, (x, y) in zip(nodes, positions(nodes), strict=True):
        lines += [f'<VARIABLE TYPE="{TYPES[node.kind]}">', f"  <NAME>{node.name}</NAME>"]
        lines += [f"  <OUTCOME>{state}</OUTCOME>" for state in node.states[-1]]
        lines += [f"  <PROPERTY>position = ({x}, {y})</PROPERTY>", "</VARIABLE>"]
    for node in nodes:
        lines += ["<DEFINITION>", f"  <FOR>{node.name}</FOR>"]
        lines += [f"  <GIVEN>{parent}</GIVEN>" for parent in node.parents]
        if node.table is not None:
            lines.append(f"  <TABLE>{' '.join(rows(node))}</TABLE>")
        lines.append("</DEFINITION>")
    return [*lines, "</NETWORK>", "</BIF>"]


def read(content: bytes) -> list[Node]:
    root = xml_tree(content)
    declared = once(((child_text(v, "NAME"), v) for v in root.iter("VARIABLE")), "declaration")
    states = {n: child_texts(v, "OUTCOME") or child_texts(v, "VALUE") for n, v in declared.items()}
    kinds = {n: KINDS.get(v.get("TYPE", "").lower(), "chance") for n, v in declared.items()}
    tables = []
    for entry in (*root.iter("DEFINITION"), *root.iter("PROBABILITY")):
        name = child_text(entry, "FOR")
        if (kind := kinds.get(name, "chance")) != "decision":
            cells = numbers(name, child_text(entry, "TABLE"))
            tables.append(table_node(name, child_texts(entry, "GIVEN"), states, cells, kind))
    return assemble(states, tables, kinds)
