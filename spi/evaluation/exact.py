"""Gains by solving each draw, where the states can be listed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.mdp import MDP
from fdbn.policy import Policy, completed
from fdbn.situations import Situations
from fdbn.state_index import StateIndex
from fdbn.tabular import Tabular
from spi import schedules
from spi.beliefs.beliefs import Beliefs
from spi.constraints import advantages
from spi.evaluation.in_model import ModelEvaluator
from spi.evaluation.logged import LogEstimate
from spi.listed_states import ListedStates

# Draws differ from each other by far more than this error in solving them.
TOLERANCE = 1e-7


def tabulated(policy: Policy, beliefs: Beliefs, states: Ints) -> Floats:
    """The chances (time, state, action), less what the policy defers."""
    steps = beliefs.objective.horizon or 1
    if policy.clock is None:
        return np.broadcast_to(policy(states), (steps, len(states), len(policy.actions)))
    return np.array([policy.at(Situations.of(policy.space, states, t)) for t in range(steps)])


class ExactEvaluator(ModelEvaluator):
    """`shift` and `spread` (state, action) describe the error in the advantages of the policy
    whose action values in the `problem`, which is the mean world, are `q`."""

    name = "exact"

    def __init__(
        self, beliefs: Beliefs, listed: ListedStates, problem: Tabular, chances: Floats, q: Floats
    ) -> None:
        super().__init__(beliefs)
        self.listed, self.problem = listed, problem
        self._index = StateIndex(listed.states, beliefs.log.space.sizes)
        self._tables: dict[Policy, Floats] = {}
        self.baseline = self._table(beliefs.baseline)
        ahead = min(1, len(q) - 1)
        values = np.einsum("sa,sa->s", chances[ahead], q[ahead]) * (self.objective.horizon != 1)
        self.shift, self.spread = self.errors(
            q[0],
            lambda world: self._tabulate(world).q(values, self.objective.factor),
            self.baseline[0],
        )
        self.mean = advantages(q[0], self.baseline[0]) + self.shift

    def _tabulate(self, world: MDP) -> Tabular:
        return self.listed.tabulate(world, TOLERANCE)

    def _table(self, policy: Policy) -> Floats:
        if policy not in self._tables:
            self._tables[policy] = tabulated(policy, self.beliefs, self.listed.states)
        return self._tables[policy]

    def _whole(self, policy: Policy) -> Floats:
        return (
            completed(self._table(policy), self.baseline) if policy.defers else self._table(policy)
        )

    def _value(self, problem: Tabular, chances: Floats) -> float:
        if self.objective.horizon is None:
            return problem.value(chances[0], self.objective.factor)
        q = schedules.solved(problem, self.objective, chances)
        entries = self.objective.entries
        return float(entries @ (chances * q)[: len(entries)].sum(axis=2) @ problem.start)

    def gains(self, policies: Sequence[Policy], world: MDP, drawn: bool = False) -> Floats:
        problem, logged = self._tabulate(world), self.beliefs.logged
        if logged is None:
            values = [self._value(problem, self._whole(policy)) for policy in policies]
            return np.array(values) - self._value(problem, self.baseline)
        weights = logged.weights(self.rng if drawn else None)
        solved = (
            (self._table(p), schedules.solved(problem, self.objective, self._whole(p)))
            for p in policies
        )
        return np.array([logged.gain(problem.states, *pair, weights) for pair in solved])

    def value(self, policy: Policy, world: MDP) -> float:
        return self._value(self._tabulate(world), self._whole(policy))

    def advantages(self, states: Ints) -> tuple[Floats, Floats]:
        rows = self._index.find(states)
        return self.mean[rows], self.spread[rows]

    @cached_property
    def _places(self) -> tuple[Ints, Ints]:
        """The time and row of each of the sample's situations. One with an empty cell has none."""
        situations = self.beliefs.sample.situations
        time = np.minimum(situations.time, len(self.baseline) - 1)
        return time, self._index.find(situations.codes)

    def logged_values(self, policy: Policy) -> tuple[Bools, Floats, Floats]:
        q = schedules.solved(self.problem, self.objective, self._whole(policy))
        return self._places[1] >= 0, self._table(policy)[self._places], q[self._places]

    def visits(self, policy: Policy, plain: LogEstimate, known: Bools) -> tuple[Floats, Floats]:
        new, old = (
            schedules.visits(self.problem, self.objective, chances).clip(0)
            for chances in (self._whole(policy), self.baseline)
        )
        ratio = (new[self._places] / np.maximum(old[self._places], 1e-12))[: len(known)] * known
        ratio *= new.sum() / old.sum() * plain.visits.sum() / max(plain.visits @ ratio, 1e-300)
        return np.where(known, ratio * known.mean(), 1), plain.visits
