"""Whether one more parent changes the predictions (Chakraborty and Stone 2011, section 3).

A *cell* b_k is one combination of values of k parents, c(b_k) its visits and M_k(b_k) its
maximum-likelihood row. One more parent *matters* if some cell with c(b_{k+1}) ≥ m_{k+1} has

    ‖M_k(b_k) − M_{k+1}(b_{k+1})‖∞ ≥ σ_k,
    σ_k = sqrt(ln(2·d^k/ρ) / (2·c(b_k))) + sqrt(ln(2·d^(k+1)/ρ) / (2·c(b_{k+1}))),

where d^k is the number of cells. No table over the cells is built. Each data row carries the number
of its cell, or -1 once that cell is too thin to be split, so the work follows the data.

Several CPDs, the *members*, may pool their evidence. Each row is then held against its own member's
M_k, so that members need not have equal probabilities, or be visited alike.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.compiled import kernel

# A parent set: each row's cell, its cell within its member, the number of parents k, and ln d^k.
Level: TypeAlias = tuple[Ints, Ints, int, float]


class Rule(NamedTuple):
    """m_k = `fixed` + `scale`·max(k, 1)²·(`offset` + ln d^k), and `surprise` = ln(2/ρ)."""

    fixed: float
    scale: float
    offset: float
    surprise: float


class NestedTest(NamedTuple):
    """`columns` (variable, row) with their `sizes`, and for each row the rest.

    `counts` is (row, next value) and `visits` its sum. `members` numbers the pooled CPDs from 0.
    """

    columns: Ints
    sizes: Ints
    counts: Floats
    visits: Floats
    members: Ints


@kernel
def least_count(rule: Rule, parents: int, log_cells: float) -> float:
    """m_k: the visits at which a cell of that many `parents` is known."""
    return rule.fixed + rule.scale * max(parents, 1) ** 2 * (rule.offset + log_cells)


@kernel
def _split(cells: Ints, column: Ints, size: int, visits: Floats, least: float) -> Ints:
    """The rows' cells with one more parent. Those with under `least` visits are dropped."""
    totals = np.zeros((cells.max() + 1) * size)
    for row in range(len(cells)):
        if cells[row] >= 0 and column[row] >= 0:
            totals[cells[row] * size + column[row]] += visits[row]
    numbers = np.cumsum(totals >= least) - 1
    finer = np.full(len(cells), -1)
    for row in range(len(cells)):
        if cells[row] >= 0 and column[row] >= 0:
            cell = cells[row] * size + column[row]
            if totals[cell] >= least:
                finer[row] = numbers[cell]
    return finer


@kernel
def _sums(cells: Ints, visits: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Each cell's visits (cell,) and counts (cell, next value)."""
    totals = np.zeros(cells.max() + 1)
    sums = np.zeros((len(totals), counts.shape[1]))
    for row in range(len(cells)):
        if cells[row] >= 0:
            totals[cells[row]] += visits[row]
            for value in range(counts.shape[1]):
                sums[cells[row], value] += counts[row, value]
    return totals, sums


@kernel
def _unexplained(data: NestedTest, level: Level) -> tuple[Floats, Floats]:
    """Each cell's visits, and each row's counts less those that its member's M_k expects."""
    cells, own = level[:2]
    totals, sums = _sums(own, data.visits, data.counts)
    excess = data.counts.copy()
    for row in range(len(own)):
        if own[row] >= 0:
            share = data.visits[row] / totals[own[row]]
            for value in range(excess.shape[1]):
                excess[row, value] -= share * sums[own[row], value]
    return totals if own is cells else _sums(cells, data.visits, data.counts)[0], excess


@kernel
def _matters(
    data: NestedTest, rule: Rule, level: Level, rest: tuple[Floats, Floats], finer: Level
) -> bool:
    """The test itself. `rest` is what `level` leaves unexplained."""
    (totals, excess), cells, fine_cells = rest, level[0], finer[0]
    low, high = rule.surprise + level[3], rule.surprise + finer[3]
    fine_totals, gaps = _sums(fine_cells, data.visits, excess)
    coarse_totals = np.empty(len(fine_totals))
    for row, cell in enumerate(fine_cells):
        if cell >= 0:
            coarse_totals[cell] = totals[cells[row]]
    for cell, count in enumerate(fine_totals):
        sigma = math.sqrt(low / (2 * coarse_totals[cell])) + math.sqrt(high / (2 * count))
        for gap in gaps[cell]:
            if abs(gap) >= sigma * count:
                return True
    return False


@kernel
def _extend(data: NestedTest, rule: Rule, level: Level, x: int) -> Level:
    cells, own, parents, log_cells = level
    column, size = data.columns[x], data.sizes[x]
    log_cells += math.log(size)
    finer = _split(cells, column, size, data.visits, least_count(rule, parents + 1, log_cells))
    own = finer if own is cells else _split(own, column, size, data.visits, 1.0)
    return finer, own, parents + 1, log_cells


@kernel
def _root(data: NestedTest) -> Level:
    cells = np.full(len(data.visits), 0)
    return cells, data.members if data.members.any() else cells, 0, 0.0


@kernel
def prefix_size(data: NestedTest, rule: Rule) -> int:
    """Algorithm 2: the fewest leading columns after which no further one matters."""
    level, found = _root(data), 0
    for x in range(len(data.sizes)):
        finer = _extend(data, rule, level, x)
        if finer[0].max() < 0:
            break
        if _matters(data, rule, level, _unexplained(data, level), finer):
            found = x + 1
        level = finer
    return found


@kernel
def additions(data: NestedTest, rule: Rule, base: Ints, depth: int) -> Bools:
    """Which columns matter when up to `depth` are added to `base`, in ascending order.

    With a `depth` of 1 the answer is complete. A deeper search stops once it has found some.
    """
    found, taken = np.zeros(len(data.sizes), np.bool_), np.zeros(len(data.sizes), np.bool_)
    level = _root(data)
    for x in base:
        level, taken[x] = _extend(data, rule, level, x), True
    waiting = [(level, 0)]
    while waiting and not found.any():
        level, first = waiting.pop()
        rest = _unexplained(data, level)
        for x in range(first, len(data.sizes)):
            if not taken[x]:
                finer = _extend(data, rule, level, x)
                if finer[0].max() >= 0:
                    found[x] = _matters(data, rule, level, rest, finer)
                    if finer[2] < len(base) + depth and x + 1 < len(data.sizes):
                        waiting.append((finer, x + 1))
    return found


@kernel
def log_likelihood(data: NestedTest, parents: Ints) -> float:
    """How well the maximum-likelihood rows over `parents` fit, per transition."""
    cells = data.members
    for x in parents:
        cells = _split(cells, data.columns[x], data.sizes[x], data.visits, 1.0)
    totals, sums = _sums(cells, data.visits, data.counts)
    fit = 0.0
    for cell, total in enumerate(totals):
        for count in sums[cell]:
            if count:
                fit += count * math.log(count / total)
    return fit / max(totals.sum(), 1.0)
