"""The compiled loops of the matrix-free operator.

A program is a list of steps on one buffer, which holds a partial sum for each depth of a tree.
A partial sum is (row, rest): `row` runs over the current variables met so far, and `rest` over the
next variables not yet summed out. A step sums out the leading `group` of those, and meets `fresh`
combinations of current variables:

    after[row, fresh, rest] =
        Σ_group table[base[row], fresh, group, tie[rest]] · before[row, group, rest]

`tie` has one value, unless the table also involves next variables that are summed out later.
"""

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel

LOAD, SUM, STORE = range(3)
# From this many multiplications per row, a call to BLAS pays for itself.
BLAS_WORK = 512


@kernel
def positions(sizes: Ints, order: Ints, slots: Ints) -> Ints:
    """For each cell of a table over `order`, the matching cell of one over `slots`."""
    strides = np.zeros(len(sizes), np.int32)
    stride = cells = 1
    for k in range(len(slots) - 1, -1, -1):
        strides[slots[k]] = stride
        stride *= sizes[slots[k]]
    for slot in order:
        cells *= sizes[slot]
    index = np.zeros(cells, np.int32)
    done = 1
    for k in range(len(order) - 1, -1, -1):
        for value in range(1, sizes[order[k]]):
            block, shift = index[value * done :], value * strides[order[k]]
            for i in range(done):
                block[i] = index[i] + shift
        done *= sizes[order[k]]
    return index


@kernel
def multiply(out: Floats, table: Floats, sizes: Ints, order: Ints, slots: Ints) -> None:
    """Multiply `out`, over `order`, by `table`, over `slots`."""
    index = positions(sizes, order, slots)
    for i in range(len(out)):
        out[i] *= table[np.uint32(index[i])]


@kernel(fastmath=True, inline="always")
def _sum_out(before: Floats, after: Floats, table: Floats, base: Ints, tie: Ints) -> None:
    rows, group, rest = before.shape
    fresh, ties = after.shape[1], table.shape[3]
    if ties == 1 and fresh * group * rest >= BLAS_WORK:
        matrices = table.reshape(table.shape[:3])
        for row in range(rows):
            np.dot(matrices[base[row]], before[row], after[row])
    elif rest == 1:
        weights, values = table.reshape(table.shape[:3]), before.reshape((rows, group))
        for row in range(rows):
            at = np.uint32(base[row])
            for j in range(fresh):
                total = 0.0
                for g in range(group):
                    total += weights[at, j, g] * values[row, g]
                after[row, j, 0] = total
    else:
        after.fill(0.0)
        for row in range(rows):
            at = np.uint32(base[row])
            for j in range(fresh):
                for g in range(group):
                    for x in range(rest):
                        after[row, j, x] += table[at, j, g, np.uint32(tie[x])] * before[row, g, x]


@kernel(fastmath=True, inline="always")
def _spread_back(before: Floats, after: Floats, table: Floats, base: Ints, tie: Ints) -> None:
    rows, group, rest = before.shape
    fresh, ties = after.shape[1], table.shape[3]
    if ties == 1 and fresh * group * rest >= BLAS_WORK:
        matrices, part = table.reshape(table.shape[:3]), np.empty((group, rest))
        for row in range(rows):
            np.dot(matrices[base[row]].T, after[row], part)
            for g in range(group):
                for x in range(rest):
                    before[row, g, x] += part[g, x]
    else:
        for row in range(rows):
            at = np.uint32(base[row])
            for j in range(fresh):
                for g in range(group):
                    for x in range(rest):
                        before[row, g, x] += table[at, j, g, np.uint32(tie[x])] * after[row, j, x]


@kernel(inline="always")
def _operands(
    step: Ints, tables: Floats, indices: Ints, buffer: Floats
) -> tuple[Floats, Floats, Floats, Ints, Ints]:
    source, target, base, rows = step[1], step[2], step[3], step[4]
    fresh, group, rest, table, bases, ties, tie = step[5:12]
    return (
        buffer[source : source + rows * group * rest].reshape((rows, group, rest)),
        buffer[target : target + rows * fresh * rest].reshape((rows, fresh, rest)),
        tables[table : table + bases * fresh * group * ties].reshape((bases, fresh, group, ties)),
        indices[base : base + rows],
        indices[tie : tie + rest],
    )


@kernel(fastmath=True)
def forward(
    steps: Ints, tables: Floats, indices: Ints, buffer: Floats, values: Floats, out: Floats
) -> None:
    """Fill `out` (action, state) with the expected next `values`."""
    for step in steps:
        kind, source, target, index = step[0], step[1], step[2], indices[step[3] :]
        if kind == SUM:
            before, after, table, base, tie = _operands(step, tables, indices, buffer)
            _sum_out(before, after, table, base, tie)
        else:
            read, write = (values, buffer) if kind == LOAD else (buffer[source:], out[target])
            for i in range(step[4]):
                write[i] = read[np.uint32(index[i])]


@kernel(fastmath=True)
def backward(
    steps: Ints, tables: Floats, indices: Ints, buffer: Floats, weights: Floats, out: Floats
) -> None:
    """The transpose of `forward`: add to `out` where `weights` (action, state) go."""
    buffer.fill(0.0)
    for k in range(len(steps) - 1, -1, -1):
        step = steps[k]
        kind, source, target, index = step[0], step[1], step[2], indices[step[3] :]
        if kind == SUM:
            before, after, table, base, tie = _operands(step, tables, indices, buffer)
            _spread_back(before, after, table, base, tie)
            after.fill(0.0)
        else:
            read, write = (buffer, out) if kind == LOAD else (weights[target], buffer[source:])
            for i in range(step[4]):
                write[np.uint32(index[i])] += read[i]
            if kind == LOAD:
                buffer[: step[4]].fill(0.0)
