"""Comparing a policy with the behaviour that made the log, without a model of that behaviour.

By the performance difference lemma, V(π) − V(π_b) = Σ_t γᵗ·E[V_π(s_t) − Q_π(s_t, a_t)], with the
expectation over π_b's own trajectories. The log is a sample of those.
"""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.log import Log
from fdbn.space import MISSING
from fdbn.state_index import StateIndex, distinct
from fdbn.tabular import Tabular
from spi.objective import Objective

# Decisions this far apart in one episode are resampled as if independent.
BLOCK = 40
MAX_ROWS = 200_000
SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class LoggedBehaviour:
    """Logged decisions: each one's `place` in `states`, its `action`, `weight` and `block`."""

    sizes: tuple[int, ...]
    states: Ints
    place: Ints
    action: Ints
    weight: Floats
    block: Ints

    @classmethod
    def of(cls, log: Log, objective: Objective) -> "LoggedBehaviour":
        episode = np.cumsum(log.first) - 1
        age = log.step - log.step[log.first][episode]
        weight = _weights(log, age, objective)
        block = np.cumsum(log.first | (np.diff(age // BLOCK, prepend=0) != 0)) - 1
        kept = (log.state != MISSING).all(axis=1) & (block % -(-len(log) // MAX_ROWS) == 0)
        states, place, _ = distinct(log.state[kept], log.space.sizes)
        scale = weight.sum() / max(weight[kept].sum(), 1e-300)
        return cls(
            log.space.sizes, states, place, log.action[kept], weight[kept] * scale, block[kept]
        )

    def visits(self, actions: int, rng: np.random.Generator | None = None) -> Floats:
        """Discounted visits (state, action). With `rng`, a Bayesian bootstrap draw of them."""
        weight = self.weight
        if rng is not None and len(weight):
            weight = weight * rng.exponential(size=self.block[-1] + 1)[self.block]
            weight *= self.weight.sum() / weight.sum()
        visits = np.zeros((len(self.states), actions))
        np.add.at(visits, (self.place, self.action), weight)
        return visits

    def gain(
        self, problem: Tabular, values: Floats, discount: float, visits: Floats | None = None
    ) -> float:
        """How far a policy with `values` (state,) in `problem` beats the logged decisions."""
        visits = self.visits(problem.rewards.shape[1]) if visits is None else visits
        rows = StateIndex(problem.states, self.sizes).find(self.states)
        regret = values[rows, None] - problem.q(values, discount)[rows]
        return float((visits * regret)[rows >= 0].sum())


def visited(log: Log, most: int = SAMPLE_ROWS) -> tuple[Ints, Floats]:
    """Distinct logged states with no empty cell, and each one's share of the decisions."""
    rows = np.flatnonzero((log.state != MISSING).all(axis=1))
    if len(rows) > most:
        rows = np.random.default_rng(0).choice(rows, most, replace=False)
    states, _, counts = distinct(log.state[rows], log.space.sizes)
    return states, counts / max(len(rows), 1)


def _weights(log: Log, age: Ints, objective: Objective) -> Floats:
    """Each row's share of the discounted visits from the start."""
    if log.episodes == 1:  # every state is a start, so every row is as good as any other
        return np.full(len(log), objective.lifetime(log.terminated) / len(log))
    weight = objective.discount ** age.astype(float) / log.episodes
    cut = np.roll(log.first, -1) & ~log.terminated
    if cut.any():
        # The steps after a cut-off were never logged. The late steps stand in for them.
        late = age >= (np.median(age[cut]) + 1) // 2
        rest = objective.discount * weight[cut].sum() * objective.lifetime(log.terminated[late])
        weight[late] += rest / late.sum()
    return weight
