"""A policy as a short list of rules."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints
from fdbn.conditions import Condition
from fdbn.log import Clock
from fdbn.policy import AS_TODAY, Policy, SituatedPolicy
from fdbn.situations import Situations
from fdbn.space import Space

Rule = tuple[Condition, str]


@dataclass(frozen=True, eq=False, repr=False)
class Rules(SituatedPolicy):
    """The first of `rules` whose condition is true decides.

    The action `as_today`, or no match, leaves the decision to `otherwise`, or to today's practice.
    The `horizon` only says how many steps a table of the policy lists.
    """

    space: Space
    actions: tuple[str, ...]
    rules: tuple[Rule, ...]
    otherwise: Policy | None = None
    horizon: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "rules", tuple(self.rules))

    def __repr__(self) -> str:
        return "\n".join(f"{when}: {action}" for when, action in self.in_words())

    def _repr_html_(self) -> str:
        from fdbn.display import rules_html

        return rules_html(self)

    @property
    def clock(self) -> Clock | None:  # type: ignore[override]
        clocks = (when.clock for when, _ in self.rules if when.clock)
        return next(clocks, self.otherwise.clock if self.otherwise else None)

    def depends_on(self) -> tuple[int, ...]:
        own = {x for when, _ in self.rules for x in when.depends_on()}
        return tuple(sorted(own.union(self.otherwise.depends_on() if self.otherwise else ())))

    def fired(self, situations: Situations) -> Ints:
        """The rule that decides each row, or -1."""
        fired = np.full(len(situations), -1)
        for k, (when, _) in reversed(list(enumerate(self.rules))):
            fired[when.holds(situations)] = k
        return fired

    def decide(self, situations: Situations) -> Floats:
        chances = np.zeros((len(self.rules) + 1, len(self.actions)))
        for k, (_, action) in enumerate(self.rules):
            if action != AS_TODAY:
                chances[k, self.actions.index(action)] = 1
        return chances[self.fired(situations)]

    def records(self) -> list[dict[str, str]]:
        return [{"when": when.text, "action": action} for when, action in self.rules]

    def file(self) -> pd.DataFrame:
        """The rules file."""
        return pd.DataFrame(self.records(), columns=["when", "action"])

    def in_words(self) -> list[tuple[str, str]]:
        return in_words(self.records())

    def sql(self) -> str:
        """One CASE expression that gives the action as text, or 'as_today'."""
        from fdbn.conditions.printing import text_literal

        cases, last = self._cases()
        # CASE needs at least one WHEN.
        tests = [(when.sql(), action) for when, action in cases] or [("TRUE", last)]
        lines = [f"  WHEN {test} THEN {text_literal(action)}" for test, action in tests]
        return "\n".join(["CASE", *lines, f"  ELSE {text_literal(last)}", "END"])

    def _cases(self) -> tuple[tuple[Rule, ...], str]:
        for k, (when, action) in enumerate(self.rules):
            if not when.text:
                return self.rules[:k], action
        return self.rules, AS_TODAY


def in_words(records: list[dict[str, str]]) -> list[tuple[str, str]]:
    """Each case with its action, down to the one that takes all that is left."""
    words: list[tuple[str, str]] = []
    for rule in records:
        if not rule["when"]:
            return [*words, ("otherwise" if words else "always", rule["action"])]
        words.append((f"{'else if' if words else 'if'} {rule['when']}", rule["action"]))
    return [*words, ("otherwise" if words else "always", AS_TODAY)]
