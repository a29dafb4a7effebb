"""Rewards and termination as a few small tables."""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.space import Space


@dataclass(frozen=True, eq=False)
class Term:
    """`table` (action, row of ascending `slots`). Its first axis is 1 if no action matters."""

    slots: tuple[int, ...]
    table: Floats

    def of(self, action: int) -> Floats:
        """The row of the table that applies to one action."""
        return self.table[action if len(self.table) > 1 else 0]

    def columns(self, space: Space) -> list[str]:
        """What the term depends on, by the names of a reward table's columns."""
        return ["action"] * (len(self.table) > 1) + list(map(space.slot_name, self.slots))

    def at(self, space: Space, slots: Ints, actions: Ints) -> Floats:
        """The term's value for each transition (row, slot)."""
        return self.table[actions if len(self.table) > 1 else 0, space.rows(self.slots, slots)]


@dataclass(frozen=True, eq=False)
class Rewards:
    """A step pays the sum of `terms`. Each of `ends` is a separate chance that nothing follows."""

    terms: tuple[Term, ...]
    ends: tuple[Term, ...] = ()

    def paid(self, space: Space, slots: Ints, actions: Ints) -> Floats:
        """The reward of each transition (row, slot)."""
        return sum((term.at(space, slots, actions) for term in self.terms), np.zeros(len(slots)))

    def survival(self, space: Space, slots: Ints, actions: Ints) -> Floats:
        """The chance that the process goes on after each transition (row, slot)."""
        chance = np.ones(len(slots))
        for end in self.ends:
            chance *= 1 - end.at(space, slots, actions)
        return chance
