"""The structure alone, as DOT or GraphML. Nodes have safe ids, and their own names as labels."""

import html
import re
from typing import Any

from fdbn.exchange.formats import IDENTIFIER
from fdbn.exchange.names import safe
from fdbn.model import Model
from fdbn.slices import node_name

GRAPHS = ("dot", "graphml")


def graph_lines(model: Model, action: str | None, form: str) -> list[str]:
    import networkx as nx

    graph = model.graph(action)
    ids = dict(zip(model.variables, safe(model.variables, IDENTIFIER), strict=True))
    renamed = {}
    for node, data in graph.nodes(data=True):
        renamed[node] = node_name(ids[data["variable"]], data["slice"])
        data.update(label=_printable(node), variable=_printable(data["variable"]))
    for *_, data in graph.edges(data=True):
        data["actions"] = _printable(", ".join(data["actions"]))
    graph = nx.relabel_nodes(graph, renamed)
    return _dot(graph) if form == "dot" else list(nx.generate_graphml(graph, named_key_ids=True))


def _dot(graph: Any) -> list[str]:
    lines = ["digraph fdbn {", "  rankdir=LR;", "  node [shape=box, style=rounded];"]
    for step in (0, 1):
        lines.append("  { rank=same;")
        for node, data in graph.nodes(data=True):
            if data["slice"] == step:
                # Graphviz expands both backslash sequences and HTML entities in a label.
                label = html.escape(data["label"], quote=False).replace("\\", "\\\\")
                lines.append('    {} [label="{}"];'.format(node, label.replace('"', '\\"')))
        lines.append("  }")
    for parent, child, chance in graph.edges(data="probability"):
        lines.append(f"  {parent} -> {child} [penwidth={0.5 + 1.5 * chance:.2f}];")
    return [*lines, "}"]


def _printable(text: str) -> str:
    return re.sub("[\x00-\x1f\ufffe\uffff]", " ", text)
