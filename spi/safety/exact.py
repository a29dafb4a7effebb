"""Candidate policies and their gains, where the states can be listed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fdbn.bellman import Plan, policy_iteration
from fdbn.common.arrays import Floats, Ints
from fdbn.common.progress import track
from fdbn.mdp import MDP
from fdbn.operators import krylov
from fdbn.policy import Policy, TablePolicy
from fdbn.state_index import StateIndex
from fdbn.tabular import Tabular, tabulate
from spi.methods import fill, pair_counts
from spi.safety.beliefs import Beliefs
from spi.safety.confined import confined
from spi.safety.hint import advantages

SPREAD_DRAWS = 24
# Draws differ from each other by far more than this error in solving them.
TOLERANCE = 1e-7
# An action may gain probability only if it beats the baseline by this many standard deviations.
CAUTION = (0.5, 1.5)
HEDGE = 0.2


class Exact:
    """An `Engine` that solves each world exactly on `states`. If `closed`, it never leaves them."""

    name = "exact"

    def __init__(
        self, beliefs: Beliefs, rng: np.random.Generator, states: Ints, closed: bool = False
    ) -> None:
        self.beliefs, self.discount = beliefs, beliefs.discount
        self.states, self._closed = states, closed
        problem = self._tabulate(beliefs.mean, krylov.TOLERANCE)
        self._index = StateIndex(self.states, beliefs.log.space.sizes)
        self._baseline = beliefs.support.baseline(self.states)
        self._caps = beliefs.support.caps(self.states)
        self._tables: dict[Policy, Floats] = {}

        first = self._plan(problem, self._caps, self._baseline)
        errors = np.array(
            [
                self._advantage(
                    self._tabulate(beliefs.draw(rng)).q(first.values, self.discount) - first.q
                )
                for _ in track(range(SPREAD_DRAWS), "Weighing the evidence")
            ],
            dtype=np.float32,
        )
        self._spread = errors.std(axis=0)
        # The draws' mean error brings in the structures other than the most probable one.
        self._mean = self._advantage(first.q) + errors.mean(axis=0)
        hint = beliefs.hint(self.advantages)
        shift = errors.mean(axis=0) + hint.shift(self._mean, self._spread, self._baseline)
        self._problem = replace(problem, rewards=problem.rewards + shift)
        self._bold = self._plan(self._problem, self._caps, first.policy)

    def _tabulate(self, world: MDP, tolerance: float = TOLERANCE) -> Tabular:
        if self._closed:
            return confined(world, self.states)
        return tabulate(world.model, world.rewards, world.starts, self.states, tolerance)

    def _plan(self, problem: Tabular, caps: Floats, policy: Floats) -> Plan:
        return policy_iteration(problem, self.discount, partial(fill, caps=caps), policy)

    def _advantage(self, q: Floats) -> Floats:
        return advantages(q, self._baseline)

    def _table(self, policy: Policy) -> Floats:
        if policy not in self._tables:
            self._tables[policy] = policy(self.states)
        return self._tables[policy]

    def candidates(self) -> list[Policy]:
        tables = [self._bold.policy]
        for caution in CAUTION:
            clear = self._advantage(self._bold.q) > caution * self._spread
            caps = np.where(clear, self._caps, self._baseline)
            tables.append(self._plan(self._problem, caps, self._baseline).policy)
        model, baseline = self.beliefs.learned.model, self.beliefs.support.baseline
        # A move that was never tried may go nowhere, and a sure choice would repeat it for ever.
        untried = pair_counts(model, self.states) == 0
        hedges = [HEDGE * (table * untried).sum(axis=1, keepdims=True) for table in tables]
        tables = [t + hedge * (self._baseline - t) for t, hedge in zip(tables, hedges, strict=True)]
        return [TablePolicy.amending(baseline, self.states, table) for table in tables]

    def gains(
        self, policies: Sequence[Policy], world: MDP, rng: np.random.Generator | None
    ) -> Floats:
        problem, logged = self._tabulate(world), self.beliefs.logged
        values = [problem.values(self._table(policy), self.discount) for policy in policies]
        if logged is None:
            return np.array(values) @ problem.start - problem.value(self._baseline, self.discount)
        visits = logged.visits(len(world.actions), rng)
        return np.array([logged.gain(problem, v, self.discount, visits) for v in values])

    def value(self, policy: Policy, world: MDP) -> float:
        return self._tabulate(world).value(self._table(policy), self.discount)

    def advantages(self, states: Ints) -> tuple[Floats, Floats]:
        rows = self._index.find(states)
        return self._mean[rows], self._spread[rows]
