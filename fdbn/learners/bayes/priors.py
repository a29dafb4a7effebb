"""What is believed before any data: about a table's rows, and about a variable's parents."""

import math
from dataclasses import dataclass
from functools import lru_cache
from random import Random

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.learners.bayes.masks import mask_of, members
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
        self.space, self.variable, self.required = data.space, variable, required
        self.allowed, self.observed = allowed, data.observed
        self.free = [
            slot
            for slot in members(allowed & ~required)
            if self.observed[slot] > 0 and self.space.count([slot]) > 1
        ]
        self.others = [slot for slot in self.free if slot != variable]
        self.most_rows = min(
            max(TABLE_ROWS, len(data)), TABLE_CELLS // self.space.sizes[self.variable]
        )
        self.sizes = self.space.sizes * 2
        self._scale = (1 - SIZE_DECAY) / (1 - SIZE_DECAY ** (len(self.others) + 1))
        self._scale /= 2 if variable in self.free else 1

    def __missing__(self, parents: int) -> float:
        chosen = members(parents & ~self.required)
        score = self.log_chance(parents) - sum(map(self.gap_cost, chosen))
        if chosen and parents.bit_count() > 1 and self.rows(parents) > self.most_rows:
            score = -math.inf
        self[parents] = score
        return score

    def gap_cost(self, slot: int) -> float:
        return -GAP_COST * math.log(self.observed[slot])

    def rows(self, parents: int) -> int:
        return math.prod(map(self.sizes.__getitem__, members(parents)))

    def log_chance(self, parents: int) -> float:
        """The log probability that `draw` returns `parents`."""
        size = (parents & ~self.required & ~(1 << self.variable)).bit_count()
        sets = math.comb(len(self.others), size)
        return math.log(self._scale) + size * math.log(SIZE_DECAY) - math.log(sets)

    def draw(self, rng: Random) -> int:
        """A set from the prior as it is before tables' sizes and empty cells are considered."""
        # A geometric number stays geometric when it wraps around.
        size = int(math.log(1 - rng.random(), SIZE_DECAY)) % (len(self.others) + 1)
        own = len(self.free) > len(self.others) and rng.random() < 0.5
        return self.required | own << self.variable | mask_of(rng.sample(self.others, size))
