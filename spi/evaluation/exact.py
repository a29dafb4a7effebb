"""Gains by solving each draw, where the states can be listed."""

from collections.abc import Sequence

import numpy as np

from fdbn.bellman import Plan
from fdbn.common.arrays import Floats, Ints
from fdbn.mdp import MDP
from fdbn.policy import Policy
from fdbn.state_index import StateIndex
from spi.beliefs.beliefs import Beliefs
from spi.constraints import advantages
from spi.evaluation.in_model import ModelEvaluator
from spi.listed_states import ListedStates

# Draws differ from each other by far more than this error in solving them.
TOLERANCE = 1e-7


class ExactEvaluator(ModelEvaluator):
    """`shift` and `spread` (state, action) describe the error in the advantages `around`."""

    name = "exact"

    def __init__(
        self, beliefs: Beliefs, listed: ListedStates, around: Plan, rng: np.random.Generator
    ) -> None:
        super().__init__(beliefs, rng)
        self.listed = listed
        self._index = StateIndex(listed.states, beliefs.log.space.sizes)
        self._tables: dict[Policy, Floats] = {}
        self.baseline = self._table(beliefs.baseline)
        self.shift, self.spread = self.errors(
            around.q,
            lambda world: listed.tabulate(world, TOLERANCE).q(around.values, self.discount),
            self.baseline,
        )
        self.mean = advantages(around.q, self.baseline) + self.shift

    def _table(self, policy: Policy) -> Floats:
        if policy not in self._tables:
            self._tables[policy] = policy(self.listed.states)
        return self._tables[policy]

    def gains(self, policies: Sequence[Policy], world: MDP, drawn: bool = False) -> Floats:
        problem, logged = self.listed.tabulate(world, TOLERANCE), self.beliefs.logged
        values = [problem.values(self._table(policy), self.discount) for policy in policies]
        if logged is None:
            return np.array(values) @ problem.start - problem.value(self.baseline, self.discount)
        visits = logged.visits(len(world.actions), self.rng if drawn else None)
        return np.array([logged.gain(problem, v, self.discount, visits) for v in values])

    def value(self, policy: Policy, world: MDP) -> float:
        return self.listed.tabulate(world, TOLERANCE).value(self._table(policy), self.discount)

    def advantages(self, states: Ints) -> tuple[Floats, Floats]:
        rows = self._index.find(states)
        return self.mean[rows], self.spread[rows]
