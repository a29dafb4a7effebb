"""Many small tables over the state, looked up in one pass. Rollouts ask for them at every step."""

from collections.abc import Sequence

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.rewards import Term
from fdbn.space import CODE, Space


class TermStack:
    def __init__(self, space: Space, actions: int, terms: Sequence[Term]) -> None:
        # Terms may come from a file, and compiled code checks no index.
        if any(
            term.table.shape != (actions, space.count(term.slots))
            or not all(0 <= slot < len(space) for slot in term.slots)
            for term in terms
        ):
            raise ValueError("a table does not fit its variables")
        cells = np.vstack([np.zeros((0, actions)), *(term.table.T for term in terms)])
        self._arrays = (
            np.array(space.sizes, dtype=np.int64),
            np.cumsum([0, *(len(term.slots) for term in terms)]),
            np.array([slot for term in terms for slot in term.slots], dtype=np.int64),
            np.cumsum([0, *(term.table.shape[1] for term in terms)]),
            cells.any(axis=1),
            np.ascontiguousarray(cells),
        )

    def total(self, states: Ints) -> Floats:
        """The sum of the terms (state, action)."""
        return _combined(*self._arrays, np.require(states, CODE, ["C", "W"]), True)

    def largest(self, states: Ints) -> Floats:
        """The largest of 0 and the terms (state, action)."""
        return _combined(*self._arrays, np.require(states, CODE, ["C", "W"]), False)


@kernel
def _combined(
    sizes: Ints, firsts: Ints, scopes: Ints, starts: Ints, filled: Bools, cells: Floats,
    states: Ints, summing: bool,
) -> Floats:  # fmt: skip
    out = np.zeros((len(states), cells.shape[1]))
    for i in range(len(states)):
        for term in range(len(starts) - 1):
            row = 0
            for place in range(firsts[term], firsts[term + 1]):
                row = row * sizes[scopes[place]] + max(states[i, scopes[place]], 0)
            row += starts[term]
            for action in range(cells.shape[1] * filled[row]):
                old, new = out[i, action], cells[row, action]
                out[i, action] = old + new if summing else max(old, new)
    return out
