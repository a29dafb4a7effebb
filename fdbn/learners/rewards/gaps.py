"""Empty cells that are no accident, because they come with an ending."""

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.space import MISSING

# Up to this share of the endings, an unknown next value is a gap like any other.
FEW = 0.05


def hidden_at_endings(slots: Ints, first: Bools, terminated: Bools) -> Bools:
    """The variables whose next value is empty at endings far more often than elsewhere.

    Gaps inside an episode are often filled from the adjoining row, so its `first` state is the
    fairer comparison where that has more of them.
    """
    now, later = np.hsplit(slots == MISSING, 2)
    opening = _share(now[first])
    rate = np.maximum(_share(later[~terminated]), np.maximum(opening, opening.mean()))
    usual = rate * terminated.sum()
    return later[terminated].sum(axis=0) > usual + 3 * np.sqrt(usual) + FEW * terminated.sum()


def _share(empty: Bools) -> Floats:
    return empty.sum(axis=0) / max(len(empty), 1)
