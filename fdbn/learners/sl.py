"""The SL learner (Strehl, Diuk and Littman 2007).

Given its true parents, a variable depends on nothing else. So a candidate Δ_i passes at a state if
its unions Δ_i ∪ Δ_j with all other candidates each have m transitions there, and their estimates
are within ε₁ of each other. A state is known if some candidate passes, and the prediction is the
estimate of one of that candidate's unions. The test is made state by state.
"""

import math
from itertools import combinations

import numpy as np
from numba import njit

from fdbn import limits
from fdbn.arrays import Floats, Ints
from fdbn.counts import back_off
from fdbn.cpd import CPD
from fdbn.learners.kwik.search import DISAGREEMENT, FEW_DATA, KNOWN, Search, Table, states_over
from fdbn.learners.kwik.tables import (
    COUNTERS,
    ROUNDING,
    SMALLER,
    TABLES,
    Layout,
    add_to_all,
    agree,
    lay_out,
    normalise,
    ranked,
    row_of,
)
from fdbn.learners.kwik.thresholds import samples_needed
from fdbn.space import MISSING, Space
from fdbn.state_index import distinct


class SL(Search):
    """Its candidates in play are those that fail the comparison in the fewest states."""

    name = "sl"
    default_tolerance = 0.2

    def __init__(
        self,
        in_degree: int = 2,
        min_count: int | None = None,
        tolerance: float | None = None,
        accuracy: float | None = None,
        risk: float | None = None,
    ) -> None:
        super().__init__(in_degree, min_count, tolerance, accuracy, risk)

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        super().start(space, actions)
        n, size = len(space), len(self.candidates[0])
        widths = range(size, min(2 * size, n) + 1)
        limits.require(sum(math.comb(n, k) for k in widths), TABLES, "tables for SL", SMALLER)
        # The candidates come first, so candidate k is also table k.
        self._sets = [parents for k in widths for parents in combinations(range(n), k)]
        self._layout = lay_out(space, self._sets)
        self._columns = np.cumsum([0, *space.sizes])
        shape = len(actions), int(self._layout.offsets[-1]), sum(space.sizes)
        limits.require(math.prod(shape), COUNTERS, "counters for SL", SMALLER)
        self._counts = np.zeros(shape, dtype=np.int64)
        places = {parents: k for k, parents in enumerate(self._sets)}
        self._unions = np.array(
            [[places[union] for union in self._unions_of(parents)] for parents in self.candidates]
        )
        if self.accuracy is not None:
            # One share each for sampling, for the unions' spread, and for settling on a candidate.
            self.tolerance = self.accuracy / (3 * n)
            rows = shape[0] * shape[1] * n
            self.min_count = samples_needed(self.tolerance, max(space.sizes), rows, self.risk)

    def _unions_of(self, parents: tuple[int, ...]) -> list[tuple[int, ...]]:
        """Widest first, as those lack data first. A lone candidate is tested by itself."""
        rest = [slot for slot in range(len(self.space)) if slot not in parents]
        extras = (e for k in range(len(parents), 0, -1) for e in combinations(rest, k))
        return [tuple(sorted(parents + extra)) for extra in extras] or [parents]

    def observe(self, action: int, slots: Ints) -> None:
        n = len(self.space)
        states, places, _ = distinct(slots[:, :n], self.space.sizes)
        width = self._columns[-1]
        cells = (places[:, None] * width + self._columns[:-1] + slots[:, n:])[
            slots[:, n:] != MISSING
        ]
        seen = np.bincount(cells, minlength=len(states) * width).reshape(-1, width)
        add_to_all(self._layout, self._counts[action], states, seen)

    def network(self, action: int) -> tuple[CPD, ...]:
        parts = np.split(self._counts[action], self._columns[1:-1], axis=1)
        return tuple(self._cpd(x, np.ascontiguousarray(part)) for x, part in enumerate(parts))

    def _cpd(self, variable: int, counts: Ints) -> CPD:
        def table_of(k: int) -> Table:
            return Table(
                self._sets[k], counts[self._layout.offsets[k] : self._layout.offsets[k + 1]]
            )

        order = ranked(self._layout, counts, np.arange(len(self.candidates)))
        scope = tuple(range(len(self.space)))
        if len(order) == 1 or not self.fits(variable, scope):
            best, rivals = table_of(order[0]), map(table_of, self._unions[order[0]])
            return self.single(variable, best, rivals, candidates=(best.parents,))
        states = states_over(self.space, scope)
        rules = float(self.min_count), self.tolerance
        table, behind, doubt, failures = _test(
            self._layout, counts, self._unions, order, states, *rules
        )
        playing = order[failures[order] == failures.min()].tolist()
        sets = tuple(map(self.candidates.__getitem__, playing))
        if not doubt.any():
            best = table_of(playing[0])
            own = self.estimate(best)[self.space.rows(best.parents, states)]
            if np.abs(own - table).sum(axis=1).max() <= self.tolerance + ROUNDING:
                return self.single(variable, best, (), candidates=sets)
        return self.joined(variable, scope, table, behind, doubt, candidates=sets)


@njit(cache=True)
def _test(
    layout: Layout,
    counts: Ints,
    unions: Ints,
    order: Ints,
    states: Ints,
    min_count: float,
    tolerance: float,
) -> tuple[Floats, Ints, Ints, Ints]:
    """The table, counts and doubt at each of `states`, and how often each candidate disagrees.

    The best-scoring candidate that passes answers, with its union that has the most data. The
    counts are those of that candidate's, or else the best one's, union with the least.
    """
    chances, totals = normalise(counts)
    best, values = order[0], counts.shape[1]
    first, last = layout.offsets[best], layout.offsets[best + 1]
    fallback = np.empty((last - first, values))
    back_off(counts[first:last], layout.sizes[best, : layout.widths[best]], fallback)
    table = np.empty((len(states), values))
    behind = np.empty((len(states), values), dtype=np.int64)
    doubt = np.full(len(states), FEW_DATA, dtype=np.int8)
    failures = np.zeros(len(order), dtype=np.int64)
    rows = np.empty(unions.shape[1], dtype=np.int64)
    # Candidates share unions, so each table's row is found once per state.
    row_in, found_at = np.empty(len(layout.widths), np.int64), np.full(len(layout.widths), -1)
    for at in range(len(states)):
        answer = source = MISSING
        for candidate in order:
            fewest = most = MISSING
            for place in range(len(rows)):
                k = unions[candidate, place]
                if found_at[k] != at:
                    row_in[k], found_at[k] = row_of(layout, k, states, at), at
                rows[place] = row = row_in[k]
                if fewest == MISSING or totals[row] < totals[fewest]:
                    fewest = row
                if most == MISSING or totals[row] > totals[most]:
                    most = row
                if totals[row] < min_count and candidate != best:
                    break
            if candidate == best:
                source = fewest
            if totals[fewest] < min_count:
                continue
            if not agree(chances, rows, tolerance):
                failures[candidate] += 1
                if doubt[at] != KNOWN:
                    doubt[at] = DISAGREEMENT
            elif doubt[at] != KNOWN:
                doubt[at], answer, source = KNOWN, most, fewest
        own = row_of(layout, best, states, at) - first
        for value in range(values):
            behind[at, value] = counts[source, value]
            table[at, value] = fallback[own, value] if answer == MISSING else chances[answer, value]
    return table, behind, doubt, failures
