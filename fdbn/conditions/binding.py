"""Checking clauses against a log's columns, and spelling their names and labels as it does."""

import math
from collections.abc import Sequence

from fdbn.conditions.clauses import Clause, Junction, Operand, Tree, is_measured, is_number
from fdbn.errors import InputError, listing, unknown
from fdbn.labels import label_key
from fdbn.log import Clock
from fdbn.space import MISSING, Space, Variable


def bind(tree: Tree, space: Space, clock: Clock | None) -> Tree:
    # To a condition the step is one more number.
    steps = [Variable(clock.name, ("any",), ())] if clock else []
    return _bound(tree, {variable.name: variable for variable in (*steps, *space.variables)})


def label_operands(variable: Variable, codes: Sequence[int]) -> tuple[Operand, ...]:
    """Some of a variable's labels, as the kind of value that a database would hold."""
    labels = [variable.labels[code] for code in codes]
    if all(map(is_number, variable.labels)):
        return tuple(Operand("number", label_key(label)) for label in labels)
    if all(label_key(label) in ("true", "false") for label in variable.labels):
        return tuple(Operand("truth", label_key(label)) for label in labels)
    return tuple(Operand("text", label) for label in labels)


def _bound(tree: Tree, columns: dict[str, Variable]) -> Tree:
    if isinstance(tree, Junction):
        return Junction(tree.operator, tuple(_bound(part, columns) for part in tree.parts))
    variable = _column(tree.name, columns)
    operands = tuple(_operand(operand, tree, variable, columns) for operand in tree.operands)
    if "BETWEEN" in tree.operator and len(tree.names) == 1:
        low, high = (operand.text for operand in operands)
        if float(low) > float(high):
            raise InputError(f"Nothing is between {low} and {high}. Put the smaller one first.")
    return Clause(variable.name, tree.operator, operands)


def _column(name: str, columns: dict[str, Variable]) -> Variable:
    alike = [name] if name in columns else [n for n in columns if n.casefold() == name.casefold()]
    if len(alike) != 1:
        raise unknown("column", name, columns)
    return columns[alike[0]]


def _operand(
    operand: Operand, clause: Clause, variable: Variable, columns: dict[str, Variable]
) -> Operand:
    kind, text = operand
    if kind == "column":
        bare = text.strip("‘’“”")
        if text not in columns and variable.find(bare) != MISSING:
            raise InputError(f"A label goes in plain single quotes: '{bare}'.")
        other = _column(text, columns)
        if not (is_measured(variable) and is_measured(other)):
            raise InputError(
                f"{variable.name!r} and {other.name!r} cannot be compared, as they are not both "
                "measurements. Compare each with a value."
            )
        return Operand("column", other.name)
    if variable.edges is None and not clause.needs_numbers:
        return label_operands(variable, [variable.code(text)])[0]
    if variable.edges is None and not all(map(is_number, variable.labels)):
        raise InputError(
            f"The values of {variable.name!r} have no order. "
            f"Use = or IN, with some of: {listing(variable.labels)}."
        )
    return Operand("number", _number(text, variable.name))


def _number(text: str, name: str) -> str:
    try:
        if math.isfinite(number := float(text)):
            return repr(number + 0.0).removesuffix(".0")
    except ValueError:
        pass
    raise InputError(f"{name!r} is a number, and {text!r} is not. Compare it with a number.")
