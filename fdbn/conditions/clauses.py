"""What a condition is made of. `NOT` needs no part of its own, as every part has an opposite."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from fdbn.labels import label_key
from fdbn.space import Variable

_PAIRS = {
    "=": "<>",
    "<": ">=",
    ">": "<=",
    "IN": "NOT IN",
    "BETWEEN": "NOT BETWEEN",
    "IS NULL": "IS NOT NULL",
    "AND": "OR",
}
_OPPOSITES = _PAIRS | {second: first for first, second in _PAIRS.items()}


class Operand(NamedTuple):
    kind: Literal["number", "text", "truth", "column"]
    text: str


@dataclass(frozen=True)
class Clause:
    """One test of the column `name`."""

    name: str
    operator: str
    operands: tuple[Operand, ...] = ()

    @property
    def needs_numbers(self) -> bool:
        ordered = self.operator in ("<", "<=", ">", ">=", "BETWEEN", "NOT BETWEEN")
        return ordered or len(self.names) > 1

    @property
    def names(self) -> list[str]:
        return [self.name, *(text for kind, text in self.operands if kind == "column")]


@dataclass(frozen=True)
class Junction:
    """`AND` or `OR`. With no parts the first is always true, and the second never."""

    operator: str
    parts: tuple["Tree", ...]


Tree: TypeAlias = Clause | Junction
ALWAYS = Junction("AND", ())


def joined(operator: str, parts: Iterable[Tree]) -> Tree:
    flat: list[Tree] = []
    for part in parts:
        flat += part.parts if isinstance(part, Junction) and part.operator == operator else [part]
    flat = list(dict.fromkeys(flat))
    return flat[0] if len(flat) == 1 else Junction(operator, tuple(flat))


def negated(tree: Tree) -> Tree:
    if isinstance(tree, Clause):
        return replace(tree, operator=_OPPOSITES[tree.operator])
    return Junction(_OPPOSITES[tree.operator], tuple(map(negated, tree.parts)))


def clauses_in(tree: Tree) -> Iterator[Clause]:
    if isinstance(tree, Clause):
        yield tree
    else:
        for part in tree.parts:
            yield from clauses_in(part)


def is_number(label: str) -> bool:
    """Whether a label is a number, and not a word or a code such as 007."""
    return re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", label_key(label)) is not None


def is_measured(variable: Variable) -> bool:
    """Whether a variable's `Situations.values` are its own numbers, and so can be put in order."""
    if variable.edges is not None:
        return True
    return variable.numbers is not None and all(map(is_number, variable.labels))
