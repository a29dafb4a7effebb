"""What SL and k-meteorologists share: candidate parent sets, and one CPD for those in play.

Until a search has settled, its answer at a state depends on every parent of every candidate in
play. The CPD is then a table over their union, less the variables that change no answer. Its
known rows hold the paper's prediction, and the others the best-scoring candidate's estimate.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.common.settings import number, whole
from fdbn.counts import backed_off, row_totals
from fdbn.cpd import CPD, Doubt
from fdbn.learners.kwik.tables import ROUNDING, candidate_sets
from fdbn.learners.kwik.thresholds import Thresholded
from fdbn.space import CODE, Space

UNION_CELLS = 2**16
KNOWN, FEW_DATA, DISAGREEMENT = Doubt.NONE.value, Doubt.FEW_DATA.value, Doubt.DISAGREEMENT.value


class CandidateTable(NamedTuple):
    """`counts` (row of `parents`, value)."""

    parents: tuple[int, ...]
    counts: Ints


class CandidateSearch(Thresholded):
    """Chooses among all sets of `in_degree` (d) parents. `tolerance` (ε₁) is an L1 distance."""

    default_tolerance: float

    def __init__(
        self,
        in_degree: int,
        min_count: int | None,
        tolerance: float | None,
        accuracy: float | None,
        risk: float | None,
        **others: Any,
    ) -> None:
        super().__init__(min_count, accuracy, risk, tolerance=tolerance, **others)
        self.in_degree = whole("in_degree", in_degree, least=0)
        chosen = self.default_tolerance if tolerance is None else tolerance
        self.tolerance = number("tolerance", chosen, most=2)

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        super().start(space, actions)
        self.candidates = candidate_sets(space, self.in_degree)

    def settings(self) -> dict[str, Any]:
        return {"in_degree": self.in_degree, **super().settings(), "tolerance": self.tolerance}

    def fits(self, variable: int, scope: tuple[int, ...]) -> bool:
        """Whether a table over `scope` is small enough to stand for an unsettled search."""
        return self.space.count(scope) * self.space.sizes[variable] <= UNION_CELLS

    def estimate(self, table: CandidateTable) -> Floats:
        return backed_off(table.counts, self.space.shape(table.parents))

    def single(
        self, variable: int, best: CandidateTable, rivals: Iterable[CandidateTable], **evidence: Any
    ) -> CPD:
        """One candidate's CPD. It stands in for a union that is too large, and claims less.

        A row is known if, in all of its states, each of `rivals` has enough data and is within
        half the tolerance of it, so that the rivals agree with each other.
        """
        table = self.estimate(best)
        few, apart = row_totals(best.counts) < self.min_count, np.zeros(len(table), dtype=bool)
        for rival in rivals:
            if few.all():
                break
            scope = tuple(sorted({*best.parents, *rival.parents}))
            states = states_over(self.space, scope)
            own, other = (self.space.rows(t.parents, states) for t in (best, rival))
            distance = np.abs(table[own] - self.estimate(rival)[other]).sum(axis=1)
            few[own[row_totals(rival.counts)[other] < self.min_count]] = True
            apart[own[distance > self.tolerance / 2 + ROUNDING]] = True
        doubt = np.where(few, FEW_DATA, apart * DISAGREEMENT).astype(np.int8)
        return CPD(variable, best.parents, table, best.counts.copy(), doubt, **evidence)

    def joined(
        self,
        variable: int,
        scope: tuple[int, ...],
        table: Floats,
        counts: Ints,
        doubt: Ints,
        **evidence: Any,
    ) -> CPD:
        """The CPD of rows over `scope`, without the variables that change no answer."""
        matters, rows = _simplify(np.array(self.space.shape(scope)), table, counts, doubt)
        parents = tuple(slot for slot, kept in zip(scope, matters.tolist(), strict=True) if kept)
        if parents != scope:
            table, counts, doubt = table[rows], counts[rows], doubt[rows]
        return CPD(variable, parents, table, counts, doubt, **evidence)


@lru_cache(maxsize=64)
def states_over(space: Space, scope: tuple[int, ...]) -> Ints:
    """One state (row, variable) for each row of a table over `scope`. Other variables are 0."""
    states = np.zeros((space.count(scope), len(space)), dtype=CODE)
    states[:, scope] = space.combinations(scope)
    return states


@kernel
def _simplify(sizes: Ints, table: Floats, counts: Ints, doubt: Ints) -> tuple[Bools, Ints]:
    """Which parents matter, and for each row over those the old row with the fewest data."""
    matters = np.zeros(len(sizes), dtype=np.bool_)
    stride = len(table)
    for axis, size in enumerate(sizes):
        stride //= size
        for row in range(stride, len(table)):
            if row // stride % size:
                matters[axis] = doubt[row] != doubt[row - stride]
                for value in range(table.shape[1]):
                    matters[axis] |= table[row, value] != table[row - stride, value]
                if matters[axis]:
                    break
    if matters.all():
        return matters, np.arange(len(table))
    places = np.zeros(1, dtype=np.int64)
    for axis, size in enumerate(sizes):
        places = np.repeat(places, size)
        if matters[axis]:
            places = places * size + np.arange(len(places)) % size
    totals = row_totals(counts)
    rows = np.full(places[-1] + 1, -1)
    for row, place in enumerate(places):
        if rows[place] < 0 or totals[row] < totals[rows[place]]:
            rows[place] = row
    return matters, rows
