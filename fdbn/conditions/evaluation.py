"""SQL's three-valued logic: false is 0, unknown 1 and true 2, so AND is a minimum."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.conditions.clauses import Clause, Junction, Tree, is_measured
from fdbn.labels import label_key
from fdbn.log import Clock
from fdbn.situations import Situations
from fdbn.space import Space, Variable

FALSE, UNKNOWN, TRUE = np.arange(3, dtype=np.int8)
_COMPARE = {"=": np.equal, "IN": np.equal, "<": np.less, ">": np.greater}
_DENIED = {"<>": "=", ">=": "<", "<=": ">", "NOT IN": "IN", "NOT BETWEEN": "BETWEEN"}


def step_numbers(time: Ints, clock: Clock) -> Floats:
    """Steps as the log writes them, and NaN where they are not known."""
    return np.where(time < 0, np.nan, np.round(clock.first + time * clock.stride, 9))


def truth(tree: Tree, situations: Situations, space: Space, clock: Clock | None) -> Ints:
    def numbers(name: str) -> Floats:
        if clock and name not in space.names:
            return step_numbers(situations.time, clock)
        return situations.values[:, space.position(name)]

    if isinstance(tree, Junction):
        combine, start = (np.minimum, TRUE) if tree.operator == "AND" else (np.maximum, FALSE)
        found = np.full(len(situations), start)
        for part in tree.parts:
            combine(found, truth(part, situations, space, clock), out=found)
        return found
    if variable := labelled(tree, space):
        return _label_truth(tree, variable)[situations.codes[:, space.position(tree.name)]]
    operands = [numbers(text) if kind == "column" else float(text) for kind, text in tree.operands]
    return _tested(tree.operator, numbers(tree.name), operands)


def labelled(clause: Clause, space: Space) -> Variable | None:
    """The clause's variable, if that is known by its labels and not by its numbers."""
    variable = space.variables[space.position(clause.name)] if clause.name in space.names else None
    return None if variable is None or is_measured(variable) else variable


def passing(clause: Clause, variable: Variable) -> Bools:
    """For each label, and last for an empty cell, whether the clause is true."""
    return _label_truth(clause, variable) == TRUE


def _label_truth(clause: Clause, variable: Variable) -> Ints:
    if clause.needs_numbers:
        values = [float(label_key(label)) for label in variable.labels]
        operands = [float(text) for _, text in clause.operands]
    else:
        values = list(range(variable.size))
        operands = [variable.code(text) for _, text in clause.operands]
    return _tested(clause.operator, np.array([*values, np.nan]), operands)


def _tested(operator: str, values: Floats, operands: Sequence[Any]) -> Ints:
    if operator in _DENIED:
        return TRUE - _tested(_DENIED[operator], values, operands)
    if "NULL" in operator:
        return TRUE * (np.isnan(values) == (operator == "IS NULL"))
    if operator == "BETWEEN":
        return np.minimum(_tested(">=", values, operands[:1]), _tested("<=", values, operands[1:]))
    found = np.full(len(values), FALSE)
    for operand in operands:
        holds = TRUE * _COMPARE[operator](values, operand)
        found = np.maximum(found, np.where(np.isnan(values) | np.isnan(operand), UNKNOWN, holds))
    return found
