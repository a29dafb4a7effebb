"""The compiled inner loops: counting a family, and its Dirichlet marginal likelihood."""

import math

import numpy as np
from numba import njit

from fdbn.common.arrays import Floats, Ints

BLOCK = 2048
# The kinds of pseudo-count: a value that is kept, one that is not, either when the variable's
# current value is no parent, and a whole row.
STAY, MOVE, ANY, ROW = range(4)


@njit(cache=True)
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
    found = np.empty((2, min(size, rows) + 1), dtype=np.int64)
    index, signs = np.empty(BLOCK, dtype=np.int32), np.empty(BLOCK, dtype=np.int32)
    used = 0
    for action in actions:
        for first in range(starts[action], starts[action + 1], BLOCK):
            count = min(BLOCK, starts[action + 1] - first)
            for i in range(count):
                index[i] = signs[i] = 0
            for place in range(len(parents) + 1):
                slot = parents[place] if place < len(parents) else child
                column, values = columns[slot][first:], np.int32(sizes[slot])
                for i in range(count):
                    index[i] = index[i] * values + column[i]
                    signs[i] |= column[i]
            for slot in among:
                column = columns[slot][first:]
                for i in range(count):
                    signs[i] |= column[i]
            weight = weights[first:]
            for i in range(count):
                if signs[i] >= 0:
                    cell = np.uint32(index[i])
                    before = scratch[cell]
                    scratch[cell] = before + weight[i]
                    if size > rows:
                        found[0, np.uint32(used)] = cell
                        used += before == 0
    if size <= rows:
        for place in range(size):
            found[0, used] = place
            used += scratch[place] > 0
    for i in range(used):
        found[1, i] = scratch[found[0, i]]
        scratch[found[0, i]] = 0
    return found[:, :used]


@njit(cache=True)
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
    values, stride = np.uint32(sizes[child]), 0
    for slot in parents:
        stride = 1 if slot == child - len(sizes) // 2 else stride * sizes[slot]
    for i in range(found.shape[1]):
        scratch[np.uint32(found[0, i]) // values] += found[1, i]
    for i in range(found.shape[1]):
        cell = np.uint32(found[0, i])
        row = np.uint32(cell // values)
        kind, count, sign = ANY, found[1, i], 1.0
        if stride:
            kind = STAY if np.uint32(row // np.uint32(stride)) % values == cell % values else MOVE
        # First the cell, and then its row unless an earlier cell has taken that.
        while count:
            if count < rising.shape[1]:
                for h in range(len(scores)):
                    scores[h] += sign * rising[kind, count, h]
            else:
                for h in range(len(scores)):
                    prior = pseudo[kind, h]
                    scores[h] += sign * (math.lgamma(prior + count) - math.lgamma(prior))
            kind, count, sign = ROW, scratch[row], -1.0
            scratch[row] = 0
    top, total = -math.inf, 0.0
    for score in scores:
        top = max(top, score)
    for score in scores:
        total += math.exp(score - top)
    return top + math.log(total)
