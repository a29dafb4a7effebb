"""A decision problem over a list of states, which the exact planners work on."""

from dataclasses import dataclass

import numpy as np

from fdbn.arrays import Floats, Ints
from fdbn.model import Model
from fdbn.operators.base import Operator
from fdbn.operators.dense import DenseOperator, transition_tensor
from fdbn.operators.expectation import expected
from fdbn.rewards import Rewards
from fdbn.state_index import StateIndex


@dataclass(frozen=True, eq=False)
class Tabular:
    """`states` (state, variable), their expected `rewards` (state, action) and `start` (state,)."""

    states: Ints
    operator: Operator
    rewards: Floats
    start: Floats

    def q(self, values: Floats, discount: float) -> Floats:
        """One Bellman backup: action values (state, action) from next values (state,)."""
        return self.rewards + discount * self.operator.expect(values)

    def values(self, policy: Floats, discount: float, guess: Floats | None = None) -> Floats:
        """The exact value (state,) of `policy` (state, action)."""
        paid = (policy * self.rewards).sum(axis=1)
        return self.operator.chain(policy, discount).values(paid, guess)

    def value(self, policy: Floats, discount: float) -> float:
        """The exact value of `policy` (state, action) from the start."""
        return float(self.start @ self.values(policy, discount))

    def visits(self, policy: Floats, discount: float) -> Floats:
        """The discounted visits (state,) of `policy` from the start."""
        return self.operator.chain(policy, discount).visits(self.start)


def tabulate(model: Model, rewards: Rewards, starts: Ints) -> Tabular:
    """Compile a model for planning from `starts` (row, variable), each row equally likely."""
    operator = DenseOperator(transition_tensor(model, rewards.ends))
    states = model.space.states()
    rows = StateIndex(states, model.space.sizes).find(starts)
    start = np.bincount(rows, minlength=len(states)) / len(rows)
    return Tabular(states, operator, expected(model, rewards.terms, states), start)
