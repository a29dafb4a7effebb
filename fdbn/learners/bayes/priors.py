"""What is believed before any data: about a table's rows, and about a variable's parents."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.learners.bayes.masks import member_array
from fdbn.learners.bayes.transitions import CountingLayout

TABULATED_COUNTS = 2048
STICKINESS = 0.8
# Each further parent makes a size of parent set this much less likely.
SIZE_DECAY = 0.7
# A table of two or more parents may have this many rows, or one per transition if that is more.
TABLE_ROWS = 2**10
TABLE_CELLS = 2**21
# Comparisons lose the rows in which a parent is empty, so such a parent must earn its place.
GAP_COST = 2
# What a slot is to a variable.
REQUIRED, OWN, OTHER = range(3)


@dataclass(frozen=True, eq=False)
class RowPriors:
    """Dirichlet priors, of which each table has one. The arrays are those of `kernels.weigh`."""

    log_weights: Floats
    pseudo: Floats
    rising: Floats

    def __deepcopy__(self, memo: dict[int, object]) -> "RowPriors":
        return self


@lru_cache(maxsize=64)
def row_priors(values: int) -> RowPriors:
    """From deterministic rows to nearly uniform ones, and rows that tend to keep the value."""
    # The middle five run from one pseudo-count a row to Jeffreys' half a value.
    even = [0.002, 0.03, 0.25, *np.geomspace(1, max(values / 2, 1), 5), 2 * values, 8 * values]
    sticky = [0.002, 0.05, 0.3, 1, 3, 10]
    weights = np.array([6, 4, 8, 10, 10, 10, 10, 14, 6, 2, 3, 2, 4, 5, 4, 2])
    total = np.array(even + sticky)
    kept = np.repeat([0, STICKINESS], [len(even), len(sticky)])
    move = total * (1 - kept) / values
    pseudo = np.array([move + total * kept, move, total / values, total])
    rising = np.zeros((len(pseudo), TABULATED_COUNTS, len(total)))
    rising[:, 1:] = np.log(pseudo[:, None] + np.arange(TABULATED_COUNTS - 1)[:, None]).cumsum(1)
    return RowPriors(np.log(weights / weights.sum()), pseudo, rising)


class ParentPrior(dict[int, float]):
    """The log prior of each parent set, by its mask; −∞ if its table would be too large.

    The variable's own value is a parent with probability ½. The number of others is geometric, and
    sets of one size are equally likely.
    """

    def __init__(self, data: CountingLayout, variable: int, required: int, allowed: int) -> None:
        self.variable, self.required, self.allowed = variable, required, allowed
        self.sizes = data.sizes
        slots = member_array(allowed & ~required)
        self.free = slots[(data.observed[slots] > 0) & (self.sizes[slots] > 1)]
        self.others = self.free[self.free != variable]
        self.most_rows = min(max(TABLE_ROWS, len(data)), TABLE_CELLS // int(self.sizes[variable]))
        self.gap_costs = np.zeros(len(self.sizes))
        self.gap_costs[self.free] = -GAP_COST * np.log(data.observed[self.free])
        self.roles = np.full(len(self.sizes), OTHER)
        self.roles[variable], self.roles[member_array(required)] = OWN, REQUIRED
        self.by_size = _by_size(len(self.others)) - math.log(1 + len(self.free) - len(self.others))

    def __missing__(self, parents: int) -> float:
        settings = self.sizes, self.roles, self.gap_costs, self.by_size, self.most_rows
        self[parents] = log_prior(member_array(parents), *settings)
        return self[parents]

    def rows(self, parents: int) -> int:
        return math.prod(self.sizes[member_array(parents)].tolist())

    def further(self, parents: int) -> Ints:
        """The slots that may be added to `parents`."""
        outside = np.ones(len(self.sizes), dtype=bool)
        outside[member_array(parents)] = False
        if parents:
            outside &= self.sizes <= self.most_rows // self.rows(parents)
        return self.free[outside[self.free]]


@lru_cache(maxsize=64)
def _by_size(others: int) -> Floats:
    """The log probability of one set of each size, among `others` slots."""
    scale = (1 - SIZE_DECAY) / (1 - SIZE_DECAY ** (others + 1))
    sets = np.array([math.log(math.comb(others, size)) for size in range(others + 1)])
    return math.log(scale) + np.arange(others + 1) * math.log(SIZE_DECAY) - sets


@kernel
def log_prior(
    parents: Ints, sizes: Ints, roles: Ints, gap_costs: Floats, by_size: Floats, most_rows: int
) -> float:
    rows, cost, chosen, others = 1.0, 0.0, 0, 0
    for i in range(len(parents)):
        slot = parents[i]
        rows *= sizes[slot]
        cost += gap_costs[slot]
        chosen += roles[slot] != REQUIRED
        others += roles[slot] == OTHER
    if chosen and len(parents) > 1 and rows > most_rows:
        return -math.inf
    return by_size[others] - cost
