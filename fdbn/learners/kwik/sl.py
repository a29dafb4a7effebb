"""The SL learner (Strehl, Diuk and Littman 2007).

Given its true parents, a variable depends on nothing else. So a candidate Δ_i passes at a state if
its unions Δ_i ∪ Δ_j with all other candidates each have m transitions there, and their estimates
are within ε₁ of each other. A state is known if some candidate passes, and the prediction is the
estimate of one of that candidate's unions. The test is made state by state.
"""

import math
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
# How many states are tested together. A power of two would collide in the cache.
LANES = 192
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
            rows = np.pad(rows, ((0, 0), (0, -len(states) % LANES))).view(np.uint32)
            self._places = rows.reshape(len(rows), -1, LANES).swapaxes(0, 1).copy()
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
        return tuple(self._cpd(x, np.ascontiguousarray(part)) for x, part in enumerate(parts))

    def _cpd(self, variable: int, counts: Ints) -> CPD:
        def table_of(k: int) -> CandidateTable:
            return CandidateTable(
                self._sets[k], counts[self._layout.offsets[k] : self._layout.offsets[k + 1]]
            )

        order = ranked(self._layout, counts, np.arange(len(self.candidates)))
        scope = tuple(range(len(self.space)))
        if self._places is None or not self.fits(variable, scope):
            best, rivals = table_of(order[0]), map(table_of, self._unions[order[0]])
            return self.single(variable, best, rivals, candidates=(best.parents,))
        states = states_over(self.space, scope)
        rules = float(self.min_count), self.tolerance
        table, behind, doubt, failures = _test(
            self._layout,
            counts,
            self._unions,
            order,
            self._places,
            self._wider,
            len(states),
            *rules,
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
    wider: Ints,
    states: int,
    min_count: float,
    tolerance: float,
) -> tuple[Floats, Ints, Ints, Ints]:
    """The table, counts and doubt at each state, and how often each candidate disagrees.

    `places` (block of states, table, lane) holds rows. The best-scoring candidate that passes
    answers, with its union that has the most data. The counts are of its, or else the best one's,
    poorest union.
    """
    chances, totals = normalise(counts)
    best, values = order[0], counts.shape[1]
    first, last = layout.offsets[best], layout.offsets[best + 1]
    fallback = np.empty((last - first, values))
    back_off(counts[first:last], layout.sizes[best, : layout.widths[best]], fallback)
    table = np.empty((states, values))
    behind = np.empty((states, values), dtype=np.int64)
    doubt = np.full(states, FEW_DATA, dtype=np.int8)
    failures = np.zeros(len(order), dtype=np.int64)
    rows = np.empty(unions.shape[1], dtype=np.int64)
    firsts = np.empty(len(totals), np.int16)
    for row in range(len(totals)):
        firsts[row] = int(chances[row, 0] * STEPS) if totals[row] >= min_count else STEPS + 1
    low = np.empty((places.shape[1], LANES), np.int16)
    high = np.empty_like(low)
    for at in range(states):
        block, lane = places[at // LANES], at % LANES
        if lane == 0:
            _extremes(firsts, block, wider, len(order), low, high)
        answer = source = MISSING
        for candidate in order:
            if high[candidate, lane] > STEPS:
                continue
            # The first value's spread shows most disagreements, and with two values all.
            excess = high[candidate, lane] - low[candidate, lane] - tolerance / 2 * STEPS
            passes, sure = excess < 2, values <= 2 and excess < -2
            if passes and (not sure or doubt[at] != KNOWN):
                for place in range(len(rows)):
                    rows[place] = block[unions[candidate, place], lane]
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
            source = int(block[best, lane])
            for place in range(len(rows)):
                row = int(block[unions[best, place], lane])
                source = row if totals[row] < totals[source] else source
        own = int(block[best, lane]) - first
        for value in range(values):
            behind[at, value] = counts[source, value]
            table[at, value] = fallback[own, value] if answer == MISSING else chances[answer, value]
    return table, behind, doubt, failures


@kernel
def _extremes(
    firsts: Ints, block: Ints, wider: Ints, candidates: int, low: Ints, high: Ints
) -> None:
    """The least and most (table, lane) of `firsts` among each candidate's unions.

    Candidates share unions, so the extremes are handed down from wider tables to narrower ones.
    """
    # Gathering them in arrays of their own lets the loops be vectorised.
    least, most = np.empty(block.shape[1], np.int16), np.empty(block.shape[1], np.int16)
    for k in range(len(block) - 1, -1, -1):
        for lane in range(len(least)):
            least[lane] = most[lane] = firsts[block[np.uint64(k), lane]]
        for lane in range(len(least) if k < candidates else 0):
            least[lane], most[lane] = STEPS, 0
        for place in range(wider.shape[1]):
            if wider[k, place] == MISSING:
                break
            table = np.uint64(wider[k, place])
            for lane in range(len(least)):
                least[lane] = min(least[lane], low[table, lane])
                most[lane] = max(most[lane], high[table, lane])
        for lane in range(len(least)):
            low[np.uint64(k), lane], high[np.uint64(k), lane] = least[lane], most[lane]
