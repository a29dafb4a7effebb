"""Dropping the rules and tests that earn next to nothing, and rounding the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fdbn.common.arrays import Bools, Floats
from spi.improvement.rule_search.axes import LabelAxis, NumberAxis
from spi.improvement.rule_search.boxes import EMPTY, SLOTS, inside
from spi.improvement.rule_search.lists import Box, BoxList

Axis = LabelAxis | NumberAxis


def simplify(found: BoxList, axes: Sequence[Axis], price: float) -> None:
    """Rounding a bound may cost `price`."""
    while any(_shorten(found, k, axes) for k in reversed(range(len(found.boxes)))):
        pass
    for k, box in enumerate(found.boxes):
        worth = found.worth(k)
        for column in np.flatnonzero(box.bounds).tolist():
            if isinstance(axis := axes[column], NumberAxis) and not box.allowed[column, EMPTY]:
                _round(box.allowed[column], axis, _by_bin(found, box, column, worth), price)
        found.place(box)


def fewer_columns(found: BoxList, price: float) -> BoxList:
    """`found`, refitted without each column that earns less than `price`."""
    for column in range(len(found.sizes)):
        named = found.named
        if not named[column]:
            continue
        named[column] = False
        boxes = [
            replace(box, allowed=box.allowed | ~named[:, None], bounds=box.bounds * named)
            for box in found.boxes
        ]
        without = replace(found, bins=found.bins * named, boxes=boxes)
        without.refit()
        if without.net(without.boxes) > found.net(found.boxes) - price:
            found = without
    return found


def _by_bin(found: BoxList, box: Box, column: int, worth: Floats) -> Floats:
    """The worth of the rows that pass the box's other tests."""
    others = np.where(np.arange(len(box.bounds)) == column, 0, box.bounds)
    passing = worth * inside(found.bins, box.allowed, others)
    return np.bincount(found.bins[:, column], passing, SLOTS).astype(float)


def _shorten(found: BoxList, k: int, axes: Sequence[Axis]) -> bool:
    """Drop what pays least in rule `k`, or else the rule, if it does not pay enough."""
    box, worth = found.boxes[k], found.worth(k)
    least, shorter = 0.0, None
    for column in np.flatnonzero(box.bounds).tolist():
        sums = _by_bin(found, box, column, worth)
        for allowed, bounds in _wider(box.allowed[column], box.bounds[column], axes[column]):
            new = allowed & ~box.allowed[column]
            margin = -sums[new].sum() - found.price
            if margin < least:
                least, shorter = margin, (column, allowed, bounds)
    if shorter:
        box.allowed[shorter[0]], box.bounds[shorter[0]] = shorter[1:]
        found.place(box)
    elif float(worth @ box.rows) <= 2 * found.price:
        del found.boxes[k]
    else:
        return False
    return True


def _wider(allowed: Bools, bounds: int, axis: Axis) -> Iterator[tuple[Bools, int]]:
    yield np.ones(SLOTS, dtype=bool), 0
    if bounds == 2:
        first, last = np.flatnonzero(allowed)[[0, -1]].tolist()
        slots = np.arange(SLOTS)
        yield slots <= last, 1
        yield (slots >= first) & (slots < axis.size), 1


def _round(allowed: Bools, axis: NumberAxis, sums: Floats, price: float) -> None:
    """Move each end of a range to the roundest cut that costs at most `price`."""
    first, last = np.flatnonzero(allowed[: axis.size])[[0, -1]].tolist()
    below, cuts = np.cumsum(sums[: axis.size - 1]), np.arange(axis.size - 1)

    def roundest(worth: Floats, possible: Bools) -> int:
        near = np.flatnonzero(possible & (worth >= worth[possible].max() - price))
        return int(near[np.lexsort((worth[near], axis.units[near]))[-1]])

    if first > 0:
        first = roundest(-below, cuts < last) + 1
    if last < axis.size - 1:
        last = roundest(below, cuts >= first)
    allowed[:] = False
    allowed[first : last + 1] = True
