"""The expected reward of every state and action."""

from typing import TYPE_CHECKING

import numpy as np

from fdbn.arrays import Floats, Ints
from fdbn.operators.dense import spread
from fdbn.rewards import Term

if TYPE_CHECKING:
    from fdbn.model import Model


def expected(model: "Model", terms: tuple[Term, ...], states: Ints) -> Floats:
    """The expected sum (state, action) of `terms` over the next state."""
    space, n = model.space, len(model.space)
    total = np.zeros((len(states), len(model.actions)))
    for term in terms:
        if all(slot < n for slot in term.slots):
            total += term.table[:, space.rows(term.slots, states)].T
            continue
        for action, cpds in enumerate(model.cpds):
            needed = [slot for slot in term.slots if slot >= n]
            product = np.ones(1)
            for slot in needed:  # grows as same-slice parents turn up
                cpd = cpds[slot - n]
                needed += [parent for parent in cpd.parents if parent >= n and parent not in needed]
                product = product * spread(space, (*cpd.parents, slot), cpd.table, states)
            product = product * spread(space, term.slots, term.of(action), states)
            total[:, action] += product.reshape(-1, len(states)).sum(axis=0)
    return total
