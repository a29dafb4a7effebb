"""A checked condition. sqlglot loads only when one is first read or written."""

from dataclasses import dataclass, field
from functools import cached_property

from fdbn.common.arrays import Bools
from fdbn.conditions.binding import bind
from fdbn.conditions.clauses import ALWAYS, Tree, clauses_in, joined, negated
from fdbn.conditions.evaluation import FALSE, TRUE, truth
from fdbn.errors import blaming
from fdbn.log import Clock
from fdbn.situations import Situations
from fdbn.space import Space


@dataclass(frozen=True)
class Condition:
    """`text` is empty if it always holds. There is a `clock` only if it names the step."""

    text: str
    space: Space = field(repr=False)
    clock: Clock | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, text: str, space: Space, clock: Clock | None = None) -> "Condition":
        return cls.of(cls(text, space, clock).tree, space, clock)

    @classmethod
    def of(cls, tree: Tree, space: Space, clock: Clock | None = None) -> "Condition":
        from fdbn.conditions.printing import readable

        timed = any(name not in space.names for c in clauses_in(tree) for name in c.names)
        return cls("" if tree == ALWAYS else readable(tree), space, clock if timed else None)

    def __str__(self) -> str:
        return self.text

    @cached_property
    def tree(self) -> Tree:
        tree = unchecked(self.text)
        with blaming(_named(self.text)):
            return bind(tree, self.space, self.clock)

    def holds(self, situations: Situations) -> Bools:
        """The rows where it is true."""
        return truth(self.tree, situations, self.space, self.clock) == TRUE

    def may_hold(self, situations: Situations) -> Bools:
        """The rows where it is true, or unknown because of an empty cell."""
        return truth(self.tree, situations, self.space, self.clock) != FALSE

    def unless(self, other: "Condition") -> "Condition":
        """The condition that is true where this one is, and `other` is false."""
        both = joined("AND", [self.tree, negated(other.tree)])
        return self.of(both, self.space, self.clock or other.clock)

    def depends_on(self) -> tuple[int, ...]:
        names = {name for clause in clauses_in(self.tree) for name in clause.names}
        return tuple(x for x, name in enumerate(self.space.names) if name in names)

    def sql(self) -> str:
        """For SQLite and DuckDB, with every name quoted. It is true in the rows where this is."""
        from fdbn.conditions.printing import for_database

        return for_database(self.tree, self.space)


def unchecked(text: str) -> Tree:
    """The clauses of `text`, whatever columns and labels they name."""
    from fdbn.conditions.parsing import parse

    with blaming(_named(text)):
        return parse(text)


def _named(text: str) -> str:
    return f"In the condition `{text if len(text) <= 80 else text[:77] + '...'}`"
