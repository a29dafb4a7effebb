"""Conditions on the state and the step: SQL expressions that are parsed, and never executed.

`parsing` turns text into `clauses`, `binding` checks those against a log's columns, and `printing`
turns them back into text. A `Condition` holds all three together.
"""

from fdbn.conditions.condition import Condition

__all__ = ["Condition"]
