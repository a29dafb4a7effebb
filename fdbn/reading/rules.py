"""Rules files: the columns `when` and `action`."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from fdbn.conditions import Condition
from fdbn.conditions.clauses import Clause, clauses_in, is_number
from fdbn.conditions.condition import unchecked
from fdbn.errors import InputError, blaming, listing, unknown
from fdbn.labels import label_key, truth
from fdbn.log import Clock
from fdbn.policy import AS_TODAY
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.names import fold
from fdbn.reading.tables.numbers import parse
from fdbn.reading.tables.sources import Source, load_table
from fdbn.reading.tables.table import Table
from fdbn.reading.variables import labels_of, unite
from fdbn.rules import Rules
from fdbn.space import MISSING, Space, Variable

HEADER = ("when", "action")


class RulesTable:
    """A rules file whose conditions are not yet checked against any columns."""

    def __init__(self, table: Table) -> None:
        found = table.pick(HEADER)
        for name in HEADER:
            if name not in found:
                raise table.lacks(name, "A rules file has the columns when and action.")
        table.others(list(found.values()))
        self._origin = table.origin
        self._when = found["when"].spread(np.array(found["when"].texts, dtype=object), "")
        self._action = found["action"].spread(np.array(labels_of(found["action"]), object), "")

    @classmethod
    def read(cls, source: Source) -> "RulesTable":
        return cls(load_table(source, "the rules", HEADER, aligned=True))

    def _rows(self) -> Iterator[tuple[str, str, str]]:
        for row, (when, action) in enumerate(zip(self._when, self._action, strict=True)):
            if when and not action:
                raise InputError(
                    f"{self._origin.at(row)}: the rule has no action. Name one, or {AS_TODAY}."
                )
            if action:
                deferring = fold(action) == fold(AS_TODAY)
                yield self._origin.at(row), when, AS_TODAY if deferring else action

    def rules(self, space: Space, actions: tuple[str, ...], clock: Clock | None) -> Rules:
        known, rules = Variable("action", actions), []
        for place, when, action in self._rows():
            with blaming(place):
                code = known.find(action)
                if code == MISSING and action != AS_TODAY:
                    raise unknown("action", action, (*actions, AS_TODAY))
                label = AS_TODAY if code == MISSING else actions[code]
                rules.append((Condition.parse(when, space, clock), label))
        return Rules(space, actions, tuple(rules))

    def clauses(self) -> dict[str, list[Clause]]:
        """The clauses that name each column."""
        found: dict[str, list[Clause]] = defaultdict(list)
        for place, when, _ in self._rows():
            with blaming(place):
                for clause in clauses_in(unchecked(when)):
                    for name in clause.names:
                        first = next((n for n in found if n.casefold() == name.casefold()), name)
                        found[first].append(clause)
        return found

    def rules_for(self, states: Table) -> Rules:
        """With no log, the clauses and the cells of `states` show what kind each column is."""
        clauses = self.clauses()
        columns = states.pick(list(clauses))
        for name in clauses:
            if name not in columns:
                fix = f"{self._origin.name} names it. If it is a label, put it in single quotes."
                raise states.lacks(name, fix)
        space = Space(tuple(_variable(name, clauses[name], columns[name]) for name in clauses))
        actions: dict[str, str] = {}
        for _, _, action in self._rows():
            actions.setdefault(label_key(action), action)
        actions.pop(AS_TODAY, None)
        return self.rules(space, tuple(actions.values()), None)


def _variable(name: str, clauses: list[Clause], column: Column) -> Variable:
    operands = [operand for clause in clauses for operand in clause.operands]
    named = [text for _, text in operands]
    if any(clause.needs_numbers for clause in clauses) or (
        all(map(is_number, named)) and np.isfinite(parse(column)).all()
    ):
        return Variable(name, ("any",), ())
    if any(kind == "truth" for kind, _ in operands) or all(
        truth(text) is not None for text in (*named, *column.texts)
    ):
        return Variable(name, ("false", "true"))
    seen = unite(name, [column], [])
    # No log can show that a label is misspelt, so the batch is the only witness.
    if absent := [text for text in named if seen.find(text) == MISSING]:
        column.origin.note(f"No row has {listing(map(repr, absent))} in {column.name!r}.")
    return unite(name, [column], [], named)
