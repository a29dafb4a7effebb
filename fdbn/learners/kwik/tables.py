"""Many count tables in one array, so that compiled loops can run over all of them."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.counts import row_totals
from fdbn.space import MISSING, Space

TABLES = 2**16
COUNTERS = 2**28
# How many states' rows are looked up at a time.
CHUNK = 128
ROUNDING = 1e-12
SMALLER = "Lower in_degree, use fewer variables or values, or use the default learner."


class Layout(NamedTuple):
    """Table k is rows `offsets[k]` to `offsets[k + 1]`, over the first `widths[k]` `slots[k]`."""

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


@kernel
def rows_in(layout: Layout, tables: Ints, codes: Ints) -> Ints:
    """The row (table, state) of `codes` (state, slot) in each of `tables`.

    It is `MISSING` where one of the table's parents is.
    """
    slots, sizes, widths, offsets = layout
    columns = np.ascontiguousarray(codes.T)
    rows = np.zeros((len(tables), len(codes)), dtype=np.int32)
    for t, k in enumerate(tables):
        for place in range(widths[k]):
            slot, size = slots[k, place], sizes[k, place]
            for at in range(len(codes)):
                row, code = rows[t, at], columns[slot, at]
                rows[t, at] = MISSING if min(row, code) < 0 else row * size + code
        first = offsets[k]
        for at in range(len(codes)):
            rows[t, at] += first * (rows[t, at] != MISSING)
    return rows


@kernel
def add_to_all(layout: Layout, counts: Ints, states: Ints, seen: Ints) -> None:
    """Add `seen` (state, column) to the row that each of `states` has in every table."""
    for first in range(0, len(states), CHUNK):
        rows = rows_in(layout, np.arange(len(layout.widths)), states[first : first + CHUNK])
        for k in range(len(rows)):
            for at in range(rows.shape[1]):
                if rows[k, at] != MISSING:
                    # Unsigned indices let this loop be vectorised.
                    row, state = np.uint64(rows[k, at]), np.uint64(first + at)
                    for column in range(seen.shape[1]):
                        counts[row, column] += seen[state, column]


@kernel
def normalise(counts: Ints) -> tuple[Floats, Ints]:
    """Maximum-likelihood rows, all zero where there is no data, and the rows' totals."""
    totals = row_totals(counts)
    chances = np.empty(counts.shape)
    for row in range(len(counts)):
        for value in range(counts.shape[1]):
            chances[row, value] = counts[row, value] / max(totals[row], 1)
    return chances, totals


@kernel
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


@kernel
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
