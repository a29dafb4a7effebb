"""The compiled inner loops: counting a family, and its Dirichlet marginal likelihood."""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import cfunc, float64, int8, int32, int64

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import CACHE, kernel

BLOCK = 512
SMALL = 8
# The kinds of pseudo-count: a value that is kept, one that is not, either when the variable's
# current value is no parent, and a whole row.
STAY, MOVE, ANY, ROW = range(4)


@kernel
def tally(
    columns: Ints,
    starts: Ints,
    weights: Ints,
    sizes: Ints,
    actions: Ints,
    parents: Ints,
    child: int,
    among: Ints,
    scratch: Ints,
) -> Ints:
    """The flat table's cells that have data, and their counts, as an array (2, cell).

    Rows with an empty cell in the family or in the slots `among` are passed over. `scratch` must
    hold zeros, and is left so. The time depends on the data, and not on the table's size.
    """
    size, rows = sizes[child], 0
    for slot in parents:
        size *= sizes[slot]
    for action in actions:
        rows += starts[action + 1] - starts[action]
    found = np.empty((2, (size if size < rows else rows) + 1), np.int64)
    index, used = np.empty(BLOCK, np.int32), 0
    for action in actions:
        for first in range(starts[action], starts[action + 1], BLOCK):
            # Unsigned indices cannot count from the end, which lets these loops be vectorised.
            left, at = starts[action + 1] - first, np.uint64(first)
            count = np.uint64(left if left < BLOCK else BLOCK)
            for i in range(count):
                index[i] = 0
            # An empty cell's sign spreads over the whole index, and stays.
            for place in range(len(parents) + 1):
                slot = parents[place] if place < len(parents) else child
                values = np.int32(sizes[slot])
                for i in range(count):
                    code = np.int32(columns[slot, at + i])
                    index[i] = index[i] * values + code | np.int32(index[i] | code) >> 31
            for slot in among:
                for i in range(count):
                    index[i] |= np.int32(columns[slot, at + i]) >> 31
            for i in range(count):
                if index[i] >= 0:
                    cell = np.uint32(index[i])
                    before = scratch[cell]
                    scratch[cell] = before + weights[at + i]
                    if size > rows:
                        found[0, np.uint32(used)] = cell
                        used += before == 0
    if size <= rows:
        for place in range(size):
            found[0, used] = place
            used += scratch[place] > 0
    for place in range(used):
        found[1, place] = scratch[found[0, place]]
        scratch[found[0, place]] = 0
    return found[:, :used]


@kernel
def tally_by_slot(
    columns: Ints,
    starts: Ints,
    weights: Ints,
    sizes: Ints,
    actions: Ints,
    parents: Ints,
    child: int,
    slots: Ints,
    counts: Floats,
) -> None:
    """Add to `counts` (value of each of `slots` in turn, row of `parents`, value of `child`)."""
    flat, cells = counts.reshape(-1), counts.shape[1] * counts.shape[2]
    for action in actions:
        first, count = np.uint64(starts[action]), np.uint64(starts[action + 1] - starts[action])
        index, weight = np.empty(count, np.int64), np.empty(count, np.int64)
        for i in range(count):
            index[i], weight[i] = 0, weights[first + i]
            for place in range(len(parents) + 1):
                slot = parents[place] if place < len(parents) else child
                index[i] = index[i] * sizes[slot] + columns[slot, first + i]
                weight[i] *= columns[slot, first + i] >= 0
        offset = 0
        for slot in slots:
            for i in range(count):
                code = columns[slot, first + i]
                if code >= 0 and weight[i]:
                    flat[np.uint64((offset + code) * cells + index[i])] += weight[i]
            offset += sizes[slot]


@kernel
def weigh(
    found: Ints,
    sizes: Ints,
    parents: Ints,
    child: int,
    pseudo: Floats,
    rising: Floats,
    scores: Floats,
    scratch: Ints,
) -> float:
    """Add to `scores` (prior,) the log marginal likelihood of `found` under each row prior.

    Returns the log of their sum. `pseudo` is (kind, prior), and `rising` (kind, count, prior)
    holds log Γ(pseudo + count) − log Γ(pseudo) for the smaller counts.
    """
    values, stride = sizes[child], 0
    for slot in parents:
        stride = 1 if slot == child - len(sizes) // 2 else stride * sizes[slot]
    # Dividing integers would take most of the time. With the added half, these are exact.
    per_row, per_own = 1 / values, 1 / (values * stride) if stride else 0.0
    # The likelihood is a sum of terms (times, kind, count). Large tables are mostly small counts,
    # each of which gets one term. No step branches on a count, as that would be mispredicted.
    cells, used = found.shape[1], 4 * SMALL
    terms = np.empty((used + 2 * cells + 1, 3), np.int32)
    for term in range(used):
        terms[term, 0], terms[term, 1], terms[term, 2] = 0, term // SMALL, term % SMALL
    for step in range(2 * cells):
        i = np.uint32(step if step < cells else step - cells)
        cell, count = found[0, i], found[1, i]
        row = np.uint32((cell + 0.5) * per_row)
        if step < cells:
            own = int((cell + 0.5) * per_own)
            own -= int((own + 0.5) * per_row) * values
            times, kind = 1, MOVE - (own == cell - row * values) if stride else ANY
            scratch[row] += count
        else:
            # A row's later cells find a count of 0, which adds nothing.
            times, kind, count = -1, ROW, scratch[row]
            scratch[row] = 0
        last, large = np.uint32(used), count >= SMALL
        terms[last, 0], terms[last, 1], terms[last, 2] = times, kind, count
        terms[np.uint32(kind * SMALL + count * (not large)), 0] += times
        used += large
    for term in range(used):
        weight = float(terms[term, 0])
        sort = np.uint32(terms[term, 1])
        seen = np.uint32(terms[term, 2])
        if seen >= rising.shape[1]:
            for h in range(len(scores)):
                prior = pseudo[sort, h]
                scores[h] += weight * (math.lgamma(prior + seen) - math.lgamma(prior))
        elif weight and seen:
            for h in range(len(scores)):
                scores[h] += weight * rising[sort, seen, h]
    top, total = -math.inf, 0.0
    for score in scores:
        top = score if score > top else top
    for score in scores:
        if score > top - 25:
            total += math.exp(score - top)
    return top + math.log(total)


@cache
def marginal_likelihood(code: np.dtype) -> Any:
    """`tally` and then `weigh`, as a function pointer, for the bytes of columns of type `code`.

    Numba compiles a called function again inside every caller, and for every type of column.
    A pointer spares the search and the chain both.
    """
    ints, counts = int64[::1], int32[::1]
    tables = float64[::1], float64[:, ::1], float64[:, :, ::1]

    @cfunc(
        float64(int8[:, ::1], ints, counts, ints, ints, ints, int64, ints, counts, *tables),
        cache=CACHE,
    )
    def both(
        columns: Ints, starts: Ints, weights: Ints, sizes: Ints, actions: Ints, parents: Ints,
        child: int, among: Ints, scratch: Ints, log_weights: Floats, pseudo: Floats, rising: Floats,
    ) -> float:  # fmt: skip
        codes: Ints = columns.view(code)
        found = tally(codes, starts, weights, sizes, actions, parents, child, among, scratch)
        return weigh(found, sizes, parents, child, pseudo, rising, log_weights.copy(), scratch)

    return both
