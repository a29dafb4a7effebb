"""Whether one more parent changes the predictions (Chakraborty and Stone 2011, section 3).

A *cell* b_k is one combination of values of k parents, c(b_k) its visits and M_k(b_k) its
maximum-likelihood row. One more parent *matters* if some cell with c(b_{k+1}) ≥ m_{k+1} has

    ‖M_k(b_k) − M_{k+1}(b_{k+1})‖∞ ≥ σ_k,
    σ_k = sqrt(ln(2·d^k/ρ) / (2·c(b_k))) + sqrt(ln(2·d^(k+1)/ρ) / (2·c(b_{k+1}))),

where d^k is the number of cells. No table over the cells is built. Each data row carries the number
of its cell, or -1 once that cell is too thin to be split, so the work follows the data.

Throughout, `columns` is (variable, row) codes and `counts` is (row, next value).
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from fdbn.arrays import Bools, Floats, Ints


class Rule(NamedTuple):
    """m_k = `fixed` + `scale`·max(k, 1)²·(`offset` + ln d^k), and `surprise` = ln(2/ρ)."""

    fixed: float
    scale: float
    offset: float
    surprise: float


@njit(cache=True)
def least_count(rule: Rule, parents: int, log_cells: float) -> float:
    """m_k: the visits at which a cell of that many `parents` is known."""
    return rule.fixed + rule.scale * max(parents, 1) ** 2 * (rule.offset + log_cells)


@njit(cache=True)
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


@njit(cache=True)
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


@njit(cache=True)
def _unexplained(cells: Ints, visits: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Each cell's visits, and each row's counts less those that its cell's M_k expects."""
    totals, sums = _sums(cells, visits, counts)
    excess = counts.copy()
    for row in range(len(cells)):
        if cells[row] >= 0:
            share = visits[row] / totals[cells[row]]
            for value in range(counts.shape[1]):
                excess[row, value] -= share * sums[cells[row], value]
    return totals, excess


@njit(cache=True)
def _matters(
    cells: Ints,
    totals: Floats,
    finer: Ints,
    visits: Floats,
    excess: Floats,
    low: float,
    high: float,
) -> bool:
    """The test itself. `low` and `high` are ln(2·d^k/ρ) and ln(2·d^(k+1)/ρ)."""
    fine_totals, gaps = _sums(finer, visits, excess)
    coarse_totals = np.empty(len(fine_totals))
    for row in range(len(finer)):
        if finer[row] >= 0:
            coarse_totals[finer[row]] = totals[cells[row]]
    for cell, count in enumerate(fine_totals):
        sigma = math.sqrt(low / (2 * coarse_totals[cell])) + math.sqrt(high / (2 * count))
        for gap in gaps[cell]:
            if abs(gap) >= sigma * count:
                return True
    return False


@njit(cache=True)
def prefix_size(
    columns: Ints, sizes: Ints, visits: Floats, counts: Floats, members: Ints, rule: Rule
) -> int:
    """Algorithm 2: the fewest leading `columns` after which no further one matters.

    `members` (row,) numbers the CPDs whose evidence is pooled. Each row is held against its own
    member's M_k, so the members need not have equal probabilities or be visited alike.
    """
    cells, own = np.full(len(visits), 0), members
    log_cells, found = 0.0, 0
    for k, size in enumerate(sizes):
        log_finer = log_cells + math.log(size)
        finer = _split(cells, columns[k], size, visits, least_count(rule, k + 1, log_finer))
        if finer.max() < 0:
            break
        totals, excess = _sums(cells, visits, counts)[0], _unexplained(own, visits, counts)[1]
        low, high = rule.surprise + log_cells, rule.surprise + log_finer
        if _matters(cells, totals, finer, visits, excess, low, high):
            found = k + 1
        cells, own, log_cells = finer, _split(own, columns[k], size, visits, 1.0), log_finer
    return found


@njit(cache=True)
def additions(
    columns: Ints, sizes: Ints, visits: Floats, counts: Floats, base: Ints, depth: int, rule: Rule
) -> Bools:
    """Which variables matter when up to `depth` are added to `base`, in ascending order.

    With a `depth` of 1 the answer is complete. A deeper search stops once it has found some.
    """
    found, taken = np.zeros(len(sizes), np.bool_), np.zeros(len(sizes), np.bool_)
    cells, log_cells = np.full(len(visits), 0), 0.0
    for k, x in enumerate(base):
        taken[x] = True
        log_cells += math.log(sizes[x])
        cells = _split(cells, columns[x], sizes[x], visits, least_count(rule, k + 1, log_cells))
    waiting = [(cells, log_cells, len(base), 0)]
    while waiting and not found.any():
        cells, log_cells, k, first = waiting.pop()
        totals, excess = _unexplained(cells, visits, counts)
        for x in range(first, len(sizes)):
            if taken[x]:
                continue
            log_finer = log_cells + math.log(sizes[x])
            finer = _split(cells, columns[x], sizes[x], visits, least_count(rule, k + 1, log_finer))
            if finer.max() >= 0:
                low, high = rule.surprise + log_cells, rule.surprise + log_finer
                found[x] = _matters(cells, totals, finer, visits, excess, low, high)
                if k + 1 < len(base) + depth:
                    waiting.append((finer, log_finer, k + 1, x + 1))
    return found
