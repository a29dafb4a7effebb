"""The SL learner (Strehl, Diuk and Littman 2007).

Given its true parents, a variable depends on nothing else. So a candidate Δ_i passes at a state if
its unions Δ_i ∪ Δ_j with all other candidates each have m transitions there, and their estimates
are within ε₁ of each other. A state is known if some candidate passes, and the prediction is the
estimate of one of that candidate's unions. The test is made state by state.
"""

import math
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.counts import back_off
from fdbn.cpd import CPD
from fdbn.learners.kwik.search import (
    DISAGREEMENT,
    FEW_DATA,
    KNOWN,
    UNION_CELLS,
    CandidateSearch,
    CandidateTable,
    states_over,
)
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
    rows_in,
)
from fdbn.learners.kwik.thresholds import samples_needed
from fdbn.space import MISSING, Space
from fdbn.state_index import distinct

# The most look-ups (state, table) for which every state is tested by itself.
PLACES = 2**24
# How many states are screened together.
LANES = 8
# Chances are screened in 16 bits, as this many steps. One more marks a row with too few data.
STEPS = 2**15 - 2


class SL(CandidateSearch):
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
            [[places[union] for union in self._unions_of(parents)] for parents in self.candidates],
            dtype=np.uint32,
        )
        self._places = None
        if len(self.candidates) > 1 and space.size <= min(UNION_CELLS, PLACES // len(self._sets)):
            states = states_over(space, tuple(range(n)))
            rows = rows_in(self._layout, np.arange(len(self._sets)), states)
            self._places = rows.T.copy().view(np.uint32)
            # For each table, those that have one parent more. The rest of its row is MISSING.
            self._wider = np.full((len(self._sets), n - size), MISSING)
            for k, parents in enumerate(self._sets):
                more = (places.get(tuple(sorted({*parents, x}))) for x in range(n))
                wider = [table for table in more if table not in (None, k)]
                self._wider[k, : len(wider)] = wider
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
        counts = list(map(np.ascontiguousarray, parts))
        spreads: Iterable[Ints | None] = [None] * len(counts)
        if self._places is not None:
            firsts = _firsts(self._counts[action], self._columns, float(self.min_count))
            spreads = _spreads(firsts, self._places, self._wider, len(self.candidates))
        return tuple(map(self._cpd, range(len(counts)), counts, spreads))

    def _cpd(self, variable: int, counts: Ints, spreads: Ints | None) -> CPD:
        def table_of(k: int) -> CandidateTable:
            return CandidateTable(
                self._sets[k], counts[self._layout.offsets[k] : self._layout.offsets[k + 1]]
            )

        order = ranked(self._layout, counts, np.arange(len(self.candidates)))
        scope = tuple(range(len(self.space)))
        if spreads is None or not self.fits(variable, scope):
            best, rivals = table_of(order[0]), map(table_of, self._unions[order[0]])
            return self.single(variable, best, rivals, candidates=(best.parents,))
        states = states_over(self.space, scope)
        table, behind, doubt, failures = _test(
            self._layout, counts, self._unions, order, self._places, spreads, self.tolerance
        )
        playing = order[failures[order] == failures.min()].tolist()
        sets = tuple(map(self.candidates.__getitem__, playing))
        if not doubt.any():
            best = table_of(playing[0])
            own = self.estimate(best)
            distances = np.abs(own[self.space.rows(best.parents, states)] - table).sum(axis=1)
            if distances.max() <= self.tolerance + ROUNDING:
                # Settled: every state is known, and one candidate's own table agrees with all.
                scope, table, behind = best.parents, own, best.counts.copy()
                doubt = doubt[: len(own)].copy()
        return self.joined(variable, scope, table, behind, doubt, candidates=sets)


@kernel
def _test(
    layout: Layout,
    counts: Ints,
    unions: Ints,
    order: Ints,
    places: Ints,
    spreads: Ints,
    tolerance: float,
) -> tuple[Floats, Ints, Ints, Ints]:
    """The table, counts and doubt at each state, and how often each candidate disagrees.

    `places` (state, table) holds rows. The best-scoring candidate that passes
    answers, with its union that has the most data. The counts are of its, or else the best one's,
    poorest union.
    """
    chances, totals = normalise(counts)
    best, values, states = order[0], counts.shape[1], len(places)
    first, last = layout.offsets[best], layout.offsets[best + 1]
    fallback = np.empty((last - first, values))
    back_off(counts[first:last], layout.sizes[best, : layout.widths[best]], fallback)
    table = np.empty((states, values))
    behind = np.empty((states, values), dtype=np.int64)
    doubt = np.full(states, FEW_DATA, dtype=np.int8)
    failures = np.zeros(len(order), dtype=np.int64)
    rows = np.empty(unions.shape[1], dtype=np.int64)
    for at in range(states):
        answer = source = MISSING
        for candidate in order:
            if spreads[at, candidate] == MISSING:
                continue
            # The first value's spread shows most disagreements, and with two values all.
            excess = spreads[at, candidate] - tolerance / 2 * STEPS
            passes, sure = excess < 2, values <= 2 and excess < -2
            if passes and (not sure or doubt[at] != KNOWN):
                for place in range(len(rows)):
                    rows[place] = places[at, unions[candidate, place]]
                passes = sure or agree(chances, rows, tolerance)
            if not passes:
                failures[candidate] += 1
                if doubt[at] != KNOWN:
                    doubt[at] = DISAGREEMENT
            elif doubt[at] != KNOWN:
                doubt[at], answer, source = KNOWN, rows[0], rows[0]
                for place in range(len(rows)):
                    row = rows[place]
                    answer = row if totals[row] > totals[answer] else answer
                    source = row if totals[row] < totals[source] else source
        if source == MISSING:
            source = int(places[at, best])
            for place in range(len(rows)):
                row = int(places[at, unions[best, place]])
                source = row if totals[row] < totals[source] else source
        own = int(places[at, best]) - first
        for value in range(values):
            behind[at, value] = counts[source, value]
            table[at, value] = fallback[own, value] if answer == MISSING else chances[answer, value]
    return table, behind, doubt, failures


@kernel
def _firsts(counts: Ints, columns: Ints, min_count: float) -> Ints:
    """By row, the chance of each variable's first value in `STEPS`, and then those negated."""
    n = len(columns) - 1
    firsts = np.empty((len(counts), 2 * n), np.int16)
    for row in range(len(counts)):
        for x in range(n):
            total = 0
            for column in range(columns[x], columns[x + 1]):
                total += counts[row, column]
            chance = counts[row, columns[x]] / max(total, 1)
            firsts[row, x] = int(chance * STEPS) if total >= min_count else STEPS + 1
            firsts[row, n + x] = -firsts[row, x]
    return firsts


@kernel
def _spreads(firsts: Ints, places: Ints, wider: Ints, candidates: int) -> Ints:
    """The range (variable, state, candidate) of `firsts` over the candidate's unions.

    It is `MISSING` if one has too few data. Candidates share unions, so the least values are handed
    down from wider tables to narrower ones, for all variables at once.
    """
    (states, tables), n = places.shape, firsts.shape[1] // 2
    spreads = np.empty((n, states, candidates), np.int16)
    # An array of its own lets the loops be vectorised, and four bytes are copied at a time.
    low, least = np.empty((tables, LANES * 2 * n), np.int16), np.empty(LANES * 2 * n, np.int16)
    source, target = firsts.view(np.int32), least.view(np.int32).reshape(LANES, n)
    for first in range(0, states, LANES):
        lanes = min(LANES, states - first)
        for k in range(tables - 1, -1, -1):
            if k < candidates:
                least.fill(STEPS + 1)
            for lane in range(lanes if k >= candidates else 0):
                row = places[first + lane, k]
                for x in range(n):
                    target[lane, x] = source[row, x]
            for place in range(wider.shape[1]):
                if wider[k, place] == MISSING:
                    break
                table = np.uint64(wider[k, place])
                for i in range(len(least)):
                    least[i] = min(least[i], low[table, i])
            for i in range(len(least)):
                low[np.uint64(k), i] = least[i]
        for lane in range(lanes):
            for x in range(n):
                for k in range(candidates):
                    bottom, top = low[k, 2 * n * lane + x], -low[k, 2 * n * lane + n + x]
                    spreads[x, first + lane, k] = MISSING if top > STEPS else top - bottom
    return spreads
