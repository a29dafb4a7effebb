"""Sets of slots or of actions as the bits of an integer, which makes them cheap cache keys."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from fdbn.common.arrays import Ints

# Each group of actions, and its parents.
Structure: TypeAlias = dict[int, int]


def mask_of(items: Iterable[int]) -> int:
    return sum(1 << int(item) for item in set(items))


@lru_cache(maxsize=2**16)
def members(mask: int) -> tuple[int, ...]:
    """The set's items, in ascending order."""
    items = []
    while mask:
        items.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return tuple(items)


@lru_cache(maxsize=2**16)
def member_array(mask: int) -> Ints:
    return np.array(members(mask), dtype=np.int64)
