"""Comparing a policy with the behaviour that made the log, without a model of that behaviour.

By the performance difference lemma, V(π) − V(π_b) = Σ_t γᵗ·E[V_π(s_t) − Q_π(s_t, a_t)], with the
expectation over π_b's own trajectories. The log is a sample of those.
"""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats, Ints, sums
from fdbn.log import Log
from fdbn.space import MISSING, Space
from fdbn.state_index import StateIndex, distinct
from spi.beliefs.decisions import Decisions

# Decisions this far apart in one episode are resampled as if independent.
BLOCK = 40
MAX_ROWS = 200_000
SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class LoggedBehaviour:
    """Each logged decision's `place` in `states`, its `time`, `action`, `weight` and `block`."""

    sizes: tuple[int, ...]
    states: Ints
    place: Ints
    time: Ints
    action: Ints
    weight: Floats
    block: Ints

    @classmethod
    def of(cls, sample: Decisions, space: Space) -> "LoggedBehaviour":
        codes, time = sample.before.codes, sample.before.time
        breaks = np.diff(np.column_stack([sample.cluster, time // BLOCK]), axis=0, prepend=-1)
        block = breaks.any(axis=1).cumsum() - 1
        kept = (codes != MISSING).all(axis=1) & (block % -(-len(sample) // MAX_ROWS) == 0)
        states, place, _ = distinct(codes[kept], space.sizes)
        weight = sample.weight[kept] * sample.weight.sum() / max(sample.weight[kept].sum(), 1e-300)
        return cls(space.sizes, states, place, time[kept], sample.action[kept], weight, block[kept])

    def weights(self, rng: np.random.Generator | None = None) -> Floats:
        """The decisions' discounted visits. With `rng`, a Bayesian bootstrap draw of them."""
        if rng is None or not self.weight.any():
            return self.weight
        weight = self.weight * rng.exponential(size=self.block[-1] + 1)[self.block]
        return weight * self.weight.sum() / weight.sum()

    def visits(self, actions: int, rng: np.random.Generator | None = None) -> Floats:
        """`weights` by (state, action)."""
        cells = self.place * actions + self.action
        return sums(cells, self.weights(rng), len(self.states) * actions).reshape(-1, actions)

    def gain(
        self, states: Ints, chances: Floats, q: Floats, weights: Floats | None = None
    ) -> float:
        """How far a policy beats the logged decisions, given its `chances` and `q`.

        Both are (time, row of `states`, action), and their last time stands for all later ones.
        """
        rows = StateIndex(states, self.sizes).find(self.states)[self.place]
        own, moved = np.einsum("tsa,tsa->ts", chances, q), chances.sum(axis=2)
        at = np.minimum(self.time, len(q) - 1), rows
        lead = own[at] - moved[at] * q[*at, self.action]
        return float((self.weight if weights is None else weights) @ (lead * (rows >= 0)))


def visited(log: Log, most: int = SAMPLE_ROWS) -> tuple[Ints, Floats]:
    """Distinct logged states with no empty cell, and each one's share of the decisions."""
    rows = np.flatnonzero((log.state != MISSING).all(axis=1))
    if len(rows) > most:
        rows = np.random.default_rng(0).choice(rows, most, replace=False)
    states, _, counts = distinct(log.state[rows], log.space.sizes)
    return states, counts / max(len(rows), 1)
