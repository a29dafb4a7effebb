"""From one array of codes per column to the arrays of a `Log`."""

from collections.abc import Sequence

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.reading.log.sequence import Transitions
from fdbn.space import CODE

_BLOCK = 2**14


def gather(columns: Sequence[Ints], rows: Ints) -> Ints:
    """The codes (row, column) at `rows`, built in blocks that fit the processor's cache."""
    codes = np.empty((len(rows), len(columns)), dtype=CODE)
    for start in range(0, len(rows), _BLOCK):
        block = rows[start : start + _BLOCK].astype(np.intp)
        codes[start : start + _BLOCK] = np.array([column[block] for column in columns]).T
    return codes


def fill_from_neighbours(now: Floats, following: Floats, found: Transitions) -> int:
    """Fill the gaps in a variable's pair of columns, and count them.

    The transition form writes most states twice, so one copy can stand in for the other. That is
    done only for a variable whose copies never disagree.
    """
    follows = (np.diff(found.step) == 1) & (np.diff(found.episode) == 0)
    earlier, later = found.rows[:-1][follows], found.rows[1:][follows]
    left, right = following[earlier], now[later]
    if (np.abs(left - right) > 0).any():
        return 0
    following[earlier] = now[later] = np.fmax(left, right)
    return int((np.isnan(left) != np.isnan(right)).sum())
