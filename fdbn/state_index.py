"""Finding rows of codes in a list of them, however large the space that they come from."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from fdbn.common.arrays import Ints
from fdbn.space import CODE

# Up to this many rows, one product is quicker than a pass per column.
FEW_ROWS = 1024


@lru_cache(maxsize=64)
def _strides(sizes: tuple[int, ...]) -> Ints:
    strides = [math.prod(size + 1 for size in sizes[k + 1 :]) for k in range(len(sizes))]
    return np.array(strides, dtype=np.int64)


def _keys(codes: Ints, sizes: tuple[int, ...]) -> NDArray[np.generic]:
    """One sortable key per row. Codes are shifted so that `MISSING` has keys of its own."""
    if math.prod(size + 1 for size in sizes) >= 2**63:
        whole = np.ascontiguousarray(codes, dtype=CODE)
        return whole.view(f"V{whole.itemsize * len(sizes)}").ravel()
    if len(codes) <= FEW_ROWS:
        return (codes + 1) @ _strides(tuple(sizes))
    keys = np.zeros(len(codes), dtype=np.int64)
    for column, size in enumerate(sizes):
        keys *= size + 1
        keys += codes[:, column] + 1
    return keys


def distinct(codes: Ints, sizes: tuple[int, ...]) -> tuple[Ints, Ints, Ints]:
    """The distinct rows of `codes`, each row's place among them, and how often each occurs."""
    _, first, inverse, counts = np.unique(
        _keys(codes, sizes), return_index=True, return_inverse=True, return_counts=True
    )
    return codes[first], inverse, counts


class StateIndex:
    """Looks up rows in `codes` (row, column), whose columns have `sizes` values."""

    def __init__(self, codes: Ints, sizes: tuple[int, ...]) -> None:
        self._sizes = sizes
        keys = _keys(codes, sizes)
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]

    def find(self, codes: Ints) -> Ints:
        """The place of each row of `codes` in the list, or -1."""
        keys = _keys(codes, self._sizes)
        at = np.searchsorted(self._sorted, keys).clip(max=len(self._sorted) - 1)
        return np.where(self._sorted[at] == keys, self._order[at], -1)
