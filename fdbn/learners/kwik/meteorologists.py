"""The k-meteorologists learner (Diuk, Li and Leffler 2009).

Every candidate parent set forecasts each transition before it learns from it. Two candidates that
both have enough data and whose forecasts differ by more than ε₁ have a mismatch. After c of them,
the one with the larger Brier score on those transitions is dropped. A state is known when all
candidates left have enough data there and agree, and the prediction is then their mean.
"""

import math
from typing import Any

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.common.settings import whole
from fdbn.counts import back_off
from fdbn.cpd import CPD
from fdbn.learners.kwik.search import (
    DISAGREEMENT,
    FEW_DATA,
    KNOWN,
    CandidateSearch,
    CandidateTable,
    states_over,
)
from fdbn.learners.kwik.tables import (
    CHUNK,
    COUNTERS,
    ROUNDING,
    SMALLER,
    Layout,
    agree,
    lay_out,
    normalise,
    ranked,
    rows_in,
)
from fdbn.learners.kwik.thresholds import samples_needed
from fdbn.space import MISSING, Space

MISMATCHES = 300


class _Contest:
    """The candidates for one action and variable.

    `tallies` (2, pair) holds each pair's mismatches and the first's excess loss on them.
    `dropped` is the number of transitions after which a candidate left, or 0 while it plays.
    """

    def __init__(self, layout: Layout, values: int) -> None:
        candidates = len(layout.widths)
        self.counts = np.zeros((layout.offsets[-1], values), dtype=np.int64)
        self.tallies = np.zeros((2, math.comb(candidates, 2)))
        self.dropped = np.zeros(candidates, dtype=np.int64)
        self.seen = 0
        self.history: tuple[tuple[int, int], ...] = ()
        self.alive = np.arange(candidates)
        self.scope = tuple(np.unique(layout.slots).tolist())

    def take_stock(self, layout: Layout) -> None:
        """Bring `alive`, their union `scope` and `history` up to date."""
        self.alive = np.flatnonzero(self.dropped == 0)
        self.scope = tuple(np.unique(layout.slots[self.alive]).tolist())
        times, gone = np.unique(self.dropped[self.dropped > 0], return_counts=True)
        left = len(self.dropped) - gone.cumsum()
        self.history = tuple(zip(times.tolist(), left.tolist(), strict=True))


class KMeteorologists(CandidateSearch):
    """`mismatches` (c) is how often two candidates must differ before the worse is dropped."""

    name = "k-meteorologists"
    default_tolerance = 0.01

    def __init__(
        self,
        in_degree: int = 3,
        min_count: int | None = None,
        tolerance: float | None = None,
        mismatches: int | None = None,
        accuracy: float | None = None,
        risk: float | None = None,
    ) -> None:
        super().__init__(in_degree, min_count, tolerance, accuracy, risk, mismatches=mismatches)
        self.mismatches = whole("mismatches", MISMATCHES if mismatches is None else mismatches)

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "mismatches": self.mismatches}

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        super().start(space, actions)
        self._layout = lay_out(space, self.candidates)
        tallies = 2 * math.comb(len(self.candidates), 2) * len(space)
        cells = int(self._layout.offsets[-1]) * sum(space.sizes)
        what = "counters for k-meteorologists"
        limits.require(len(actions) * (tallies + cells), COUNTERS, what, SMALLER)
        self._contests = [[_Contest(self._layout, k) for k in space.sizes] for _ in actions]
        if self.accuracy is not None:
            self._derive(self.accuracy)

    def _derive(self, accuracy: float) -> None:
        """Half of the risk goes to the true candidate's estimates, and half to its survival."""
        values, contests = max(self.space.sizes), len(self.space) * len(self.actions)
        self.tolerance = 0.8 * accuracy / len(self.space)
        error = self.tolerance / (4 * math.sqrt(values))
        # The estimates must hold at every count from m on, which the last factor pays for.
        rows = contests * int(np.diff(self._layout.offsets).max()) * (1 + 2 / error**2)
        self.min_count = samples_needed(error, values, rows, self.risk / 2)
        # On a mismatch the true candidate expects to win by `edge`; Azuma's inequality gives c.
        edge = self.tolerance**2 / (2 * values)
        rivals = contests * len(self.candidates)
        self.mismatches = math.ceil(8 / edge**2 * math.log(2 * rivals / self.risk))

    def observe(self, action: int, slots: Ints) -> None:
        rules = float(self.min_count), self.tolerance, float(self.mismatches)
        for child, c in enumerate(self._contests[action], start=len(self.space)):
            if _compete(self._layout, c.counts, c.tallies, c.dropped, c.seen, slots, child, *rules):
                c.take_stock(self._layout)
            c.seen += len(slots)

    def network(self, action: int) -> tuple[CPD, ...]:
        return tuple(self._cpd(*entry) for entry in enumerate(self._contests[action]))

    def _cpd(self, variable: int, contest: _Contest) -> CPD:
        order = ranked(self._layout, contest.counts, contest.alive)
        sets = tuple(map(self.candidates.__getitem__, order.tolist()))
        if len(sets) == 1 or not self.fits(variable, contest.scope):
            offsets = self._layout.offsets
            tables = (
                CandidateTable(parents, contest.counts[offsets[k] : offsets[k + 1]])
                for k, parents in zip(order, sets, strict=True)
            )
            best = next(tables)
            return self.single(variable, best, tables, candidates=sets, history=contest.history)
        states = states_over(self.space, contest.scope)
        rules = float(self.min_count), self.tolerance
        rows = _forecast(self._layout, contest.counts, order, states, *rules)
        return self.joined(variable, contest.scope, *rows, candidates=sets, history=contest.history)


@kernel
def _compete(
    layout: Layout,
    counts: Ints,
    tallies: Floats,
    dropped: Ints,
    seen: int,
    slots: Ints,
    child: int,
    min_count: float,
    tolerance: float,
    mismatches: float,
) -> bool:
    """Score and then learn each transition (row, slot) in turn. True if a candidate was dropped."""
    size, values = len(dropped), counts.shape[1]
    forecasts, losses = np.zeros((values, size)), np.zeros(size)
    voting, differs = np.zeros(size), np.zeros(size)
    low, high = np.empty(values), np.empty(values)
    alive = np.flatnonzero(dropped == 0)
    at_first = len(alive)
    tolerance += ROUNDING
    rows = np.empty((size, CHUNK), dtype=np.int32)
    for at in range(len(slots)):
        if at % CHUNK == 0:
            ahead = slots[at : at + CHUNK]
            rows[alive, : len(ahead)] = rows_in(layout, alive, ahead)
        observed = slots[at, child]
        if observed == MISSING:
            continue
        low[:], high[:] = 1, 0
        for k in alive:
            row = rows[k, at % CHUNK]
            voting[k] = 0
            if row == MISSING:
                continue
            total = 0
            for value in range(values):
                total += counts[row, value]
            if total >= min_count:
                voting[k], losses[k] = 1, 0
                for value in range(values):
                    chance = counts[row, value] / total
                    forecasts[value, k] = chance
                    losses[k] += (chance - (value == observed)) ** 2
                    low[value], high[value] = min(low[value], chance), max(high[value], chance)
            counts[row, observed] += 1
        if high.sum() - low.sum() <= tolerance:
            continue
        changed = False
        for i in alive:
            if not voting[i]:
                continue
            # Pair (i, j) is at base + j. Unsigned indices and no branches let the loops vectorise.
            base = np.uint64(i * (2 * size - i - 3) // 2 - 1)
            later = range(np.uint64(i + 1), np.uint64(size))
            for j in later:
                differs[j] = 0
            for value in range(values):
                own = forecasts[value, i]
                for j in later:
                    differs[j] += abs(forecasts[value, j] - own)
            due, loss = 0, losses[i]
            for j in later:
                mismatch = voting[j] * (differs[j] > tolerance)
                tallies[0, base + j] += mismatch
                tallies[1, base + j] += mismatch * (loss - losses[j])
                due += voting[j] * tallies[0, base + j] >= mismatches
            if due:
                changed = True
                for j in later:
                    if voting[i] and voting[j] and tallies[0, base + j] >= mismatches:
                        loser = i if tallies[1, base + j] > ROUNDING else np.int64(j)
                        dropped[loser], voting[loser] = seen + at + 1, 0
        if changed:
            alive = np.flatnonzero(dropped == 0)
    return len(alive) < at_first


@kernel
def _forecast(
    layout: Layout, counts: Ints, order: Ints, states: Ints, min_count: float, tolerance: float
) -> tuple[Floats, Ints, Ints]:
    """The table, the least-informed candidate's counts and the doubt at each of `states`."""
    chances, totals = normalise(counts)
    best, values = order[0], counts.shape[1]
    first, last = layout.offsets[best], layout.offsets[best + 1]
    fallback = np.empty((last - first, values))
    back_off(counts[first:last], layout.sizes[best], fallback)
    table, doubt = np.zeros((len(states), values)), np.empty(len(states), dtype=np.int8)
    behind = np.empty((len(states), values), dtype=np.int64)
    places, rows = rows_in(layout, order, states), np.empty(len(order), dtype=np.int64)
    for at in range(len(states)):
        fewest, least = places[0, at], totals[places[0, at]]
        for place in range(len(order)):
            rows[place] = row = places[place, at]
            if totals[row] < least:
                fewest, least = row, totals[row]
        if least < min_count:
            doubt[at] = FEW_DATA
        else:
            doubt[at] = KNOWN if agree(chances, rows, tolerance) else DISAGREEMENT
        for value in range(values):
            behind[at, value] = counts[fewest, value]
            if doubt[at] == KNOWN:
                for row in rows:
                    table[at, value] += chances[row, value]
                table[at, value] /= len(rows)
            else:
                table[at, value] = fallback[rows[0] - first, value]
    return table, behind, doubt
