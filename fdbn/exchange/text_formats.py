"""BIF and Hugin's NET. The writers expect names that are already safe."""

import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from fdbn.errors import InputError
from fdbn.exchange.common import (
    States,
    assemble,
    check_count,
    numbers,
    once,
    positions,
    rows,
    shape,
    table_node,
)
from fdbn.networks import Node


class Source:
    """A file's `text` without comments, and with each quoted string replaced by its number."""

    def __init__(self, content: bytes, comments: str) -> None:
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(f"Line {line} is not UTF-8 text. Save the file as UTF-8.") from None
        self.strings: list[str] = []
        self.text = re.sub(rf'"((?:[^"\\]|\\.)*+)"|{comments}', self._mask, text, flags=re.S)

    def _mask(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return " "
        self.strings.append(re.sub(r'\\(["\\])', r"\1", match[1]))
        return f' "{len(self.strings) - 1}" '

    def words(self, text: str) -> list[str]:
        """Names that commas separate or, without any, spaces."""
        parts = [part.strip() for part in text.split("," if "," in text else None)]
        return [self.word(part) for part in parts if part]

    def word(self, text: str) -> str:
        return self.strings[int(text[1:-1])] if re.fullmatch(r'"\d+"', text) else text

    def family(self, header: str) -> list[str]:
        """A node and then its parents."""
        return [self.word(word) for word in re.findall(r"[^\s,|]+", header)] or ["a nameless node"]


def write_bif(nodes: Sequence[Node]) -> list[str]:
    lines = ["network fdbn {", "}"]
    for node in nodes:
        values = f"[ {len(node.states[-1])} ] {{ {', '.join(map(str, node.states[-1]))} }}"
        lines += [f"variable {node.name} {{", f"  type discrete {values};", "}"]
    for node in nodes:
        lines.append(f"probability ( {_header(node, ', ')} ) {{")
        cases = itertools.product(*(map(str, states) for states in node.states[:-1]))
        for case, row in zip(cases, rows(node, ", "), strict=True):
            lines.append(f"  ({', '.join(case)}) {row};" if case else f"  table {row};")
        lines.append("}")
    return lines


def read_bif(content: bytes) -> list[Node]:
    source = Source(content, r"//[^\r\n]*|/\*.*?(?:\*/|\Z)")
    declared = re.findall(r"\bvariable\s+([^\s{}]+)\s*\{[^{}]*\{([^{}]*)\}", source.text)
    states = once(((source.word(n), source.words(values)) for n, values in declared), "declaration")
    blocks = re.findall(r"\bprobability\s*\(([^()]*)\)\s*\{([^{}]*)\}", source.text)
    return assemble(states, [_bif_node(source, head, body, states) for head, body in blocks])


def _bif_node(source: Source, header: str, body: str, states: States) -> Node:
    name, *parents = source.family(header)
    sizes = shape(name, parents, states)
    table, default = np.full(sizes, np.nan), np.full(sizes[-1], np.nan)
    codes = [{label: code for code, label in enumerate(states[parent])} for parent in parents]
    for entry in filter(None, map(str.strip, body.split(";"))):
        if entry.startswith("table"):
            cells = numbers(name, entry.removeprefix("table"))
            check_count(name, cells, math.prod(sizes))
            # Here, unlike in the other formats, the node's own value varies slowest.
            table = np.moveaxis(cells.reshape(sizes[-1], *sizes[:-1]), 0, -1)
        elif entry.startswith("default"):
            default = numbers(name, entry.removeprefix("default"))
            check_count(f"{name}, by default,", default, sizes[-1])
        elif not entry.startswith("property"):
            case, _, row = entry.removeprefix("(").rpartition(")")
            labels = source.words(case) if len(parents) != 1 else [source.word(case.strip())]
            at = tuple(known.get(label, -1) for known, label in zip(codes, labels, strict=False))
            if len(labels) != len(parents) or -1 in at:
                raise InputError(
                    f"The table of {name} has a row ({', '.join(labels)}), which does not give "
                    "one declared value of each parent. Correct it."
                )
            if not np.isnan(table[at]).all():
                raise InputError(
                    f"The table of {name} has two rows ({', '.join(labels)}). Keep one."
                )
            cells = numbers(name, row)
            check_count(f"{name}, in row ({', '.join(labels)}),", cells, sizes[-1])
            table[at] = cells
    return table_node(name, parents, states, np.where(np.isnan(table), default, table))


def write_net(nodes: Sequence[Node]) -> list[str]:
    lines = ["net", "{", "  node_size = (120 40);", "}"]
    places = positions(nodes)
    top = max(y for _, y in places)  # Hugin's vertical axis points up.
    for node, (x, y) in zip(nodes, places, strict=True):
        values = " ".join(f'"{state}"' for state in node.states[-1])
        lines += [f"node {node.name}", "{", f"  states = ({values});"]
        lines += [f"  position = ({x} {top - y});", "}"]
    for node in nodes:
        nested = [f"({row})" for row in rows(node)]
        for size in map(len, node.states[-2::-1]):
            groups = (nested[k : k + size] for k in range(0, len(nested), size))
            nested = ["(" + "\n    ".join(group) + ")" for group in groups]
        lines += [f"potential ({_header(node, ' ')})", "{", f"  data = {nested[0]};", "}"]
    return lines


def read_net(content: bytes) -> list[Node]:
    source = Source(content, r"%[^\r\n]*|//[^\r\n]*")
    declared = []
    kinds = r"\b(continuous\s+node|node|decision|utility|function)\s+([^\s{}]+)\s*\{([^{}]*)\}"
    for kind, name, body in re.findall(kinds, source.text):
        if kind != "node":
            raise InputError(f"{name} is a {kind.split()[0]} node. Make it a discrete chance node.")
        values = re.search(r"\bstates\s*=\s*\(([^()]*)\)", body)
        declared.append((name, source.words(values[1]) if values else []))
    states, tables = once(declared, "declaration"), []
    for header, body in re.findall(r"\bpotential\s*\(([^()]*)\)\s*\{([^{}]*)\}", source.text):
        name, *parents = source.family(header)
        if data := re.search(r"\bdata\s*=([^;]*)", body):
            cells = numbers(name, data[1].replace("(", " ").replace(")", " "))
            tables.append(table_node(name, parents, states, cells))
    return assemble(states, tables)


def _header(node: Node, separator: str) -> str:
    parents = separator.join(map(str, node.parents))
    return f"{node.name} | {parents}" if parents else str(node.name)
