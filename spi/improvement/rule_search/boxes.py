"""Compiled loops over `bins` (row, column), for one rule at a time.

A box is `allowed` (column, bin), and `bounds` (column,) counts the tests that this takes.
"""

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.compiled import kernel

SLOTS = 256
RARE, EMPTY = 254, 255  # Labels that have no bin of their own, and empty cells.
GROUPS = 4
COLUMNS = 4  # The most that one rule names.


@kernel
def binned(values: Floats, cuts: Floats) -> Ints:
    """The number of `cuts` below each value. They are padded to `SLOTS` with infinity."""
    bins = np.empty(len(values), np.uint8)
    for row, value in enumerate(values):
        low = 0
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            low += step * (cuts[low + step - 1] < value)
        bins[row] = EMPTY if np.isnan(value) else low
    return bins


@kernel
def inside(bins: Ints, allowed: Bools, bounds: Ints) -> Bools:
    found = np.ones(len(bins), np.bool_)
    for column in np.flatnonzero(bounds):
        for row in range(len(bins)):
            found[row] &= allowed[column, bins[row, column]]
    return found


@kernel
def ascend(
    bins: Ints,
    worth: Floats,
    allowed: Bools,
    bounds: Ints,
    sizes: Ints,
    ordered: Bools,
    price: float,
) -> float:
    """Change one column's test at a time, in place, while the rows inside rise in `worth`.

    Returns their worth, less `price` for each bound.
    """
    width = bins.shape[1]
    test, sums = np.empty(SLOTS, np.bool_), np.empty((width, SLOTS))
    while True:
        used = np.flatnonzero(bounds)
        # For each column, the worth by bin of the rows that pass every other column's test.
        sums[:] = 0
        total = 0.0
        for row in range(len(bins)):
            value = worth[row]
            if value == 0:
                continue
            failures, failed = 0, 0
            for tested in used:
                fails = not allowed[tested, bins[row, tested]]
                failures += fails
                failed += fails * int(tested)
            if failures == 0:
                total += value
                for column in range(width):
                    sums[column, bins[row, column]] += value
            elif failures == 1:
                sums[failed, bins[row, failed]] += value
        best, rise = -1, price / 10
        for column in range(width):
            if bounds[column] or len(used) < COLUMNS:
                net = _best_test(sums[column], sizes[column], ordered[column], price, test)[0]
                if net - (total - price * bounds[column]) > rise:
                    best, rise = column, net - (total - price * bounds[column])
        if best < 0:
            return total - price * bounds.sum()
        bounds[best] = _best_test(sums[best], sizes[best], ordered[best], price, allowed[best])[1]


@kernel
def _best_test(
    sums: Floats, size: int, ordered: bool, price: float, test: Bools
) -> tuple[float, int]:
    """Write to `test` the best of none, IS NULL, and a range or a set. Gives worth and bounds."""
    test[:] = False
    net, count, whole = -np.inf, 1, sums[RARE] + sums[EMPTY]
    if ordered:
        below, lowest, start, low, high = 0.0, 0.0, 0, 0, 0
        for end in range(size):
            if below + price < lowest:
                lowest, start = below + price, end
            below += sums[end]
            value = below - lowest - price * (end < size - 1)
            if value > net:
                net, low, high = value, start, end
        whole += below
        test[low : high + 1] = True
        count = int(low > 0) + int(high < size - 1)
        if count == 0:  # IS NOT NULL
            net, count = net - price, 1
    else:
        net = -price
        for label in range(size):
            whole += sums[label]
            test[label] = sums[label] > 0
            net += max(sums[label], 0)
    if sums[EMPTY] - price > net:
        test[:] = False
        test[EMPTY] = True
        net, count = sums[EMPTY] - price, 1
    if whole >= net:
        test[:] = True
        net, count = whole, 0
    return net, count


@kernel
def best_corner(groups: Ints, worth: Floats) -> tuple[int, int, int, int, int, int]:
    """The corner of two columns' coarse `groups` (row, column) that has most worth.

    One column at a time cannot see a gain that only two show together. Returns, for each of the
    two, the column, the first group above the cut, and whether the corner is above it.
    """
    width = groups.shape[1]
    best, found = -np.inf, (0, 1, 0, 0, 1, 0)
    cells = np.empty((width, GROUPS + 1, GROUPS + 1))
    for first in range(width - 1):
        cells[:] = 0
        for row in range(len(groups)):
            for second in range(first + 1, width):
                cells[second, groups[row, first], groups[row, second]] += worth[row]
        for second in range(first + 1, width):
            sums = cells[second]
            for i in range(GROUPS):
                for j in range(1, GROUPS):
                    sums[i, j] += sums[i, j - 1]
            for i in range(1, GROUPS):
                for j in range(GROUPS):
                    sums[i, j] += sums[i - 1, j]
            last = GROUPS - 1
            for i in range(last):
                for j in range(last):
                    both, left, lower = sums[i, j], sums[i, last], sums[last, j]
                    corners = (
                        both,
                        left - both,
                        lower - both,
                        sums[last, last] - left - lower + both,
                    )
                    for k in range(4):
                        if corners[k] > best:
                            best, found = corners[k], (first, i + 1, k // 2, second, j + 1, k % 2)
    return found
