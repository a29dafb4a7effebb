"""From one array of codes per column to the arrays of a `Log`."""

from collections.abc import Sequence

import numpy as np

from fdbn.common.arrays import Ints
from fdbn.reading.log.sequence import Transitions
from fdbn.space import CODE, MISSING

_BLOCK = 2**14


def gather(columns: Sequence[Ints], rows: Ints) -> Ints:
    """The codes (row, column) at `rows`, built in blocks that fit the processor's cache."""
    codes = np.empty((len(rows), len(columns)), dtype=CODE)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK].astype(np.intp)
        codes[start : start + _BLOCK] = np.array([column[block] for column in columns]).T
    return codes


def fill_from_neighbours(coded: Sequence[Sequence[Ints]], found: Transitions) -> int:
    """Fill gaps in each variable's pair of columns, and count them.

    The transition form writes most states twice, so one copy can stand in for the other. That is
    done only for a variable whose copies never disagree.
    """
    follows = (np.diff(found.step) == 1) & (np.diff(found.episode) == 0)
    earlier, later = found.rows[:-1][follows], found.rows[1:][follows]
    filled = 0
    for now, following in coded:
        left, right = following[earlier], now[later]
        if ((left == right) | (left == MISSING) | (right == MISSING)).all():
            filled += int((left != right).sum())
            following[earlier] = now[later] = np.maximum(left, right)
    return filled


def steps_with_breaks(found: Transitions, state: Ints, next_state: Ints) -> Ints:
    """The steps, with a gap wherever a row does not start where the one before ended."""
    breaks = np.zeros(len(state), dtype=bool)
    for start in range(1, len(state), _BLOCK):
        now = state[start : start + _BLOCK]
        reached = next_state[start - 1 : start - 1 + len(now)]
        clashes = np.flatnonzero((now != reached) & (np.minimum(now, reached) != MISSING))
        breaks[start + clashes // state.shape[1]] = True
    first = np.diff(found.episode, prepend=MISSING) != 0
    breaks &= ~first
    if not breaks.any():
        return found.step.astype(np.int64)
    added = np.cumsum(breaks)
    return found.step + added - np.maximum.accumulate(np.where(first, added, 0))
