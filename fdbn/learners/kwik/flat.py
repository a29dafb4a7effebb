"""The learner that assumes no structure: one next-state distribution per state and action.

The chain rule writes that distribution as a network, in which each variable depends on the whole
state and on the next values of the variables before it.
"""

from fdbn import limits
from fdbn.common.arrays import Floats
from fdbn.counts import Counts, backed_off
from fdbn.learners.kwik.fixed import FixedStructure, Structure
from fdbn.learners.kwik.thresholds import samples_needed


class Flat(FixedStructure):
    """A state and action are known once they have been seen `min_count` (m) times."""

    name = "flat"

    def __init__(
        self, min_count: int | None = None, accuracy: float | None = None, risk: float | None = None
    ) -> None:
        super().__init__(min_count, accuracy, risk)

    def structure(self) -> Structure:
        limits.require(
            self.space.size**2,
            limits.CPD_CELLS,
            "pairs of states for the flat learner to count",
            "Use fewer variables or values, or the default learner.",
        )
        n = len(self.space)
        return [[tuple(range(n + x)) for x in range(n)] for _ in self.actions]

    def estimate(self, counts: Counts) -> Floats:
        # No state is nearer than another, so a row without data drops all its parents at once.
        return backed_off(counts.table, (len(counts.table),))

    def derived_counts(self, accuracy: float, parameters: int) -> list[int]:
        states = self.space.size
        needed = samples_needed(accuracy, states, states * len(self.actions), self.risk)
        return [needed] * len(self.space)
