"""BIF. The writer expects names that are already safe."""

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
    header,
    numbers,
    once,
    rows,
    shape,
    table_node,
)
from fdbn.exchange.parsing import Source
from fdbn.nodes import Node


def write(nodes: Sequence[Node]) -> list[str]:
    lines = ["network fdbn {", "}"]
    for node in nodes:
        values = f"[ {len(node.states[-1])} ] {{ {', '.join(map(str, node.states[-1]))} }}"
        lines += [f"variable {node.name} {{", f"  type discrete {values};", "}"]
    for node in nodes:
        lines.append(f"probability ( {header(node, ', ')} ) {{")
        cases = itertools.product(*(map(str, states) for states in node.states[:-1]))
        for case, row in zip(cases, rows(node, ", "), strict=True):
            lines.append(f"  ({', '.join(case)}) {row};" if case else f"  table {row};")
        lines.append("}")
    return lines


def read(content: bytes) -> list[Node]:
    source = Source(content, r"//[^\r\n]*|/\*.*?(?:\*/|\Z)")
    declared = []
    pattern = r"\bvariable\s+([^\s{}]+)\s*\{([^{}]*)\{([^{}]*)\}"
    for name, kind, values in re.findall(pattern, source.text):
        labels, count = source.words(values), re.search(r"\[\s*(\d{1,9})\s*\]\s*$", kind)
        if count and int(count[1]) != len(labels):
            raise InputError(
                f"{source.word(name)} is declared with {count[1]} values, but lists {len(labels)}. "
                "A label that holds a comma or a space needs double quotes."
            )
        declared.append((source.word(name), labels))
    states = once(declared, "declaration")
    blocks = re.findall(r"\bprobability\s*\(([^()]*)\)\s*\{([^{}]*)\}", source.text)
    return assemble(states, [_bif_node(source, head, body, states) for head, body in blocks])


def _bif_node(source: Source, head: str, body: str, states: States) -> Node:
    name, *parents = source.family(head)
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
