"""Many count tables in one array, so that compiled loops can run over all of them."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numba import njit

from fdbn import limits
from fdbn.arrays import Floats, Ints
from fdbn.counts import row_totals
from fdbn.space import MISSING, Space

TABLES = 2**16
COUNTERS = 2**28
ROUNDING = 1e-12
SMALLER = "Lower in_degree, use fewer variables or values, or use the default learner."


class Layout(NamedTuple):
    """Table k is rows `offsets[k]` to `offsets[k + 1]`, indexed by `widths[k]` of its `slots[k]`."""

    slots: Ints
    sizes: Ints
    widths: Ints
    offsets: Ints


def lay_out(space: Space, parent_sets: Sequence[tuple[int, ...]]) -> Layout:
    """One table after another, for each set of parents."""
    rows = [space.count(parents) for parents in parent_sets]
    limits.require(sum(rows), COUNTERS, "rows in the candidates' tables", SMALLER)
    widths = np.array([len(parents) for parents in parent_sets])
    slots = np.zeros((len(widths), widths.max()), dtype=np.int64)
    for k, parents in enumerate(parent_sets):
        slots[k, : len(parents)] = parents
    sizes = np.array(space.sizes)[slots % len(space)]
    return Layout(slots, sizes, widths, np.cumsum([0, *rows]))


def candidate_sets(space: Space, in_degree: int) -> list[tuple[int, ...]]:
    """Every set of `in_degree` variables, or the one set of all if there are no more."""
    size = min(in_degree, len(space))
    limits.require(math.comb(len(space), size), TABLES, "candidate parent sets", SMALLER)
    return list(combinations(range(len(space)), size))


@njit(cache=True, inline="always")
def row_of(layout: Layout, k: int, codes: Ints, at: int) -> int:
    """The row of table k for `codes[at]`, or `MISSING` if one of its parents is."""
    row, lowest = 0, 0
    for place in range(layout.widths[k]):
        code = codes[at, layout.slots[k, place]]
        lowest = min(lowest, code)
        row = row * layout.sizes[k, place] + code
    return MISSING if lowest < 0 else layout.offsets[k] + row


@njit(cache=True)
def rows_in_all(layout: Layout, states: Ints) -> Ints:
    """The row (state, table) that each of `states` has in every table."""
    rows = np.empty((len(states), len(layout.widths)), dtype=np.int32)
    for at in range(len(states)):
        for k in range(len(layout.widths)):
            rows[at, k] = row_of(layout, k, states, at)
    return rows


@njit(cache=True)
def add_to_all(layout: Layout, counts: Ints, states: Ints, seen: Ints) -> None:
    """Add `seen` (state, column) to the row that each of `states` has in every table."""
    for k in range(len(layout.widths)):
        for at in range(len(states)):
            row = row_of(layout, k, states, at)
            if row != MISSING:
                for column in range(seen.shape[1]):
                    counts[row, column] += seen[at, column]


@njit(cache=True)
def normalise(counts: Ints) -> tuple[Floats, Ints]:
    """Maximum-likelihood rows, all zero where there is no data, and the rows' totals."""
    totals = row_totals(counts)
    chances = np.empty(counts.shape)
    for row in range(len(counts)):
        for value in range(counts.shape[1]):
            chances[row, value] = counts[row, value] / max(totals[row], 1)
    return chances, totals


@njit(cache=True)
def ranked(layout: Layout, counts: Ints, tables: Ints) -> Ints:
    """`tables`, best first, by the mean Brier score of each transition when it is left out."""
    values = counts.shape[1]
    scores = np.empty(len(tables))
    for place, k in enumerate(tables):
        loss, seen = 0.0, 0
        for row in range(layout.offsets[k], layout.offsets[k + 1]):
            total, squares = 0, 0.0
            for value in range(values):
                total += counts[row, value]
                squares += float(counts[row, value]) ** 2
            seen += total
            if total == 1:
                loss += 1 - 1 / values
            elif total:
                loss += total * (float(total) ** 2 - squares) / (total - 1) ** 2
        scores[place] = loss / seen if seen else np.inf
    return tables[np.argsort(scores, kind="mergesort")]


@njit(cache=True)
def agree(chances: Floats, rows: Ints, tolerance: float) -> bool:
    """Whether all of `rows` of `chances` are within `tolerance` of each other in L1."""
    tolerance += ROUNDING
    widest, total = 0.0, 0.0
    for value in range(chances.shape[1]):
        low, high = 1.0, 0.0
        for row in rows:
            low, high = min(low, chances[row, value]), max(high, chances[row, value])
        widest, total = max(widest, high - low), total + high - low
    # The largest distance lies between these two, which are equal for two values.
    if total <= tolerance or 2 * widest > tolerance:
        return total <= tolerance
    for i in range(len(rows)):
        for j in range(i):
            distance = 0.0
            for value in range(chances.shape[1]):
                distance += abs(chances[rows[i], value] - chances[rows[j], value])
            if distance > tolerance:
                return False
    return True
