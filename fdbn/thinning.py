"""Fewer rows that still hold every action."""

import numpy as np

from fdbn.common.arrays import Ints


def spaced_rows(starts: Ints, most: int) -> Ints:
    """About `most` rows, evenly spaced within blocks that open at `starts`. Small blocks stay."""
    sizes = np.diff(starts)
    ordered = np.sort(sizes)
    shares = (most - ordered.cumsum() + ordered) // np.arange(len(sizes), 0, -1)
    kept = np.minimum(sizes, max(shares.max(), 1))
    parts = zip(starts, sizes, kept, strict=False)
    return np.concatenate([first + np.arange(k) * size // max(k, 1) for first, size, k in parts])


def rows_by_action(action: Ints, most: int) -> Ints:
    """`spaced_rows` within each action."""
    order = np.argsort(action.astype(np.min_scalar_type(action.max())), kind="stable")
    return order[spaced_rows(np.append(0, np.bincount(action).cumsum()), most)]
