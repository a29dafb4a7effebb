"""From clauses to text: for people and rules files, or for a database."""

import re
from collections.abc import Callable
from functools import cache

from sqlglot import Tokenizer, exp
from sqlglot.dialects import DuckDB, MySQL

from fdbn.conditions.binding import label_operands
from fdbn.conditions.clauses import Clause, Junction, Operand, Tree
from fdbn.conditions.evaluation import labelled, passing
from fdbn.space import Space

# Databases hold a flag as a boolean, a number or text.
_SPELLINGS = {"true": ("true", "1", "1.0"), "false": ("false", "0", "0.0")}


def readable(tree: Tree) -> str:
    def written(clause: Clause) -> str:
        if clause.operator in ("=", "<>") and clause.operands == (Operand("truth", "true"),):
            return "NOT " * (clause.operator == "<>") + _name(clause.name)
        return _clause(clause, _name)

    return _tree(tree, written)


def for_database(tree: Tree, space: Space) -> str:
    """SQL that is true where the condition is. To both, a label not in `space` is an empty cell."""

    def written(clause: Clause) -> str:
        variable = labelled(clause, space)
        if variable is None:
            return _clause(clause, _quoted)
        *passes, empty = passing(clause, variable)
        operands = label_operands(variable, [k for k, p in enumerate(passes) if p != empty])
        if not operands:
            return "FALSE"
        column = _quoted(clause.name)
        if operands[0].kind == "truth":
            column = f"LOWER(CAST({column} AS TEXT))"
            operands = tuple(Operand("text", s) for _, t in operands for s in _SPELLINGS[t])
        operator = "NOT IN" if empty else "IN" if len(operands) > 1 else "="
        test = _clause(Clause(column, operator, operands), str)
        return f"({column} IS NULL OR {test})" if empty else test

    return _tree(tree, written)


def text_literal(text: str) -> str:
    return exp.Literal.string(text).sql()


def _tree(tree: Tree, write: Callable[[Clause], str], inner: bool = False) -> str:
    if not isinstance(tree, Junction):
        return write(tree)
    if not tree.parts:
        return "TRUE" if tree.operator == "AND" else "FALSE"
    text = f" {tree.operator} ".join(_tree(part, write, True) for part in tree.parts)
    return f"({text})" if inner else text


def _clause(clause: Clause, name: Callable[[str], str]) -> str:
    forms: dict[str, Callable[[str], str]] = {
        "column": name,
        "text": text_literal,
        "number": str,
        "truth": str.upper,
    }
    operands = [forms[kind](text) for kind, text in clause.operands]
    rest = f"({', '.join(operands)})" if clause.operator.endswith("IN") else " AND ".join(operands)
    return f"{name(clause.name)} {clause.operator} {rest}".rstrip()


def _quoted(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()


def _name(name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _keywords()
    return name if plain else _quoted(name)


@cache
def _keywords() -> set[str]:
    reserved = (*MySQL.Generator.RESERVED_KEYWORDS, *DuckDB.Generator.RESERVED_KEYWORDS)
    return {word.lower() for words in (*Tokenizer.KEYWORDS, *reserved) for word in words.split()}
