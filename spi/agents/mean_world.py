"""The mean of a whole posterior as a world to plan in. A variable may depend on all the others.

The next values are independent, given the state and action. So the variables are cut in two halves,
each with a table of joint chances, and a backup is one product of matrices.
"""

import math

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.bayes.forecast import Forecast
from fdbn.operators.base import Chain, Operator
from fdbn.operators.dense import MatrixChain
from fdbn.operators.krylov import KrylovChain
from fdbn.rewards import Rewards, Term
from fdbn.space import Space
from fdbn.tabular import Tabular
from spi.agents.base import TOLERANCE

# Up to this many states, solving for a policy's values is quicker than iterating.
DIRECT = 300
# Past this much work, planning in the mean takes longer than planning in draws.
MOST_WORK = 2**22
# Averaging the chance of one value over the structures costs as much as this many next states.
VALUE_WORK = 16


def affordable(space: Space, actions: int) -> bool:
    return actions * space.size * (space.size + VALUE_WORK * sum(space.sizes)) <= MOST_WORK


class Half:
    """Some next variables and the `joint` chances (action, combination, state) of their values."""

    def __init__(self, space: Space, variables: list[int], chances: Floats) -> None:
        actions, _, states = chances.shape
        firsts = np.cumsum([0, *space.sizes])
        self._blocks = [slice(firsts[x], firsts[x + 1]) for x in variables]
        self._chances, self.joint = chances, np.ones((actions, 1, states))
        for block in self._blocks:
            wider = self.joint[:, :, None] * chances[:, None, block]
            self.joint = wider.reshape(actions, -1, states)

    def appraise(self, outcomes: Floats, worth: Floats) -> None:
        """Fill in by how much each value of each variable raises the mean of `outcomes`."""
        gains = outcomes - np.einsum("acs,acs->as", self.joint, outcomes)[:, None]
        gains *= self.joint
        for block in self._blocks:
            gains = gains.reshape(len(gains), block.stop - block.start, -1, gains.shape[-1])
            worth[:, block] = gains.sum(axis=2) / self._chances[:, block]
            gains = gains.sum(axis=1)


class MeanWorld(Operator):
    """The dynamics among all `states`."""

    def __init__(self, space: Space, states: Ints, forecast: Forecast, rewards: Rewards) -> None:
        self._space, self._states, self._forecast = space, states, forecast
        n, chances = len(space), forecast.chances(states)
        # The first half has all the next variables that rewards and endings look at.
        seen = {s - n for term in (*rewards.terms, *rewards.ends) for s in term.slots if s >= n}
        first = sorted(seen)
        for x in range(n):
            if x not in seen and space.count([*first, x]) ** 2 <= space.size:
                first = sorted([*first, x])
        second = [x for x in range(n) if x not in first]
        self._first, self._second = Half(space, first, chances), Half(space, second, chances)
        places = np.arange(len(states)).reshape(space.sizes).transpose(first + second)
        self._places = places.reshape(space.count(first), -1)
        self._paid = sum(map(self._laid_out, rewards.terms), np.zeros((1, 1, 1)))
        self._survival = math.prod(1 - self._laid_out(end) for end in rewards.ends)
        self._going = self._first.joint * self._survival
        self._iterates = len(states) > DIRECT

    def problem(self) -> Tabular:
        paid = np.einsum("acs,acs->sa", self._first.joint, self._paid)
        return Tabular(self._states, self, paid, np.eye(1, len(paid))[0])

    def deviation(self, later: Floats) -> Floats:
        """The posterior standard deviation (state, action) of the reward plus `later` (state,).

        To first order, the doubt about each variable adds its own variance.
        """
        table = later[self._places]
        worth = np.empty((len(self._going), sum(self._space.sizes), len(later)))
        self._first.appraise(self._paid + self._survival * (table @ self._second.joint), worth)
        self._second.appraise(table.T @ self._going, worth)
        return np.sqrt(self._forecast.mean_squares(self._states, worth).sum(axis=1).clip(0)).T

    def expect(self, values: Floats) -> Floats:
        return np.einsum("acs,acs->sa", self._going, values[self._places] @ self._second.joint)

    def push(self, weights: Floats) -> Floats:
        moved = np.empty(len(weights))
        weighted = self._going * weights.T[:, None]
        moved[self._places] = np.einsum("acs,ads->cd", weighted, self._second.joint)
        return moved

    def chain(self, policy: Floats, discount: float) -> Chain:
        actions, states = policy.argmax(axis=1), np.arange(len(policy))
        if (policy[states, actions] < 1).any():
            raise ValueError("a mixture of actions does not leave the halves independent")
        first, second = (j[actions, :, states].T.copy() for j in (self._going, self._second.joint))

        def direct() -> Chain:
            self._iterates = False  # If one policy mixes slowly, so will the next.
            matrix = np.empty((len(policy), len(policy)))
            for places, chances in zip(self._places, first, strict=True):
                matrix[places] = chances * second
            return MatrixChain(matrix.T, discount)

        if not self._iterates:
            return direct()
        return KrylovChain(
            lambda values: np.einsum("cs,cs->s", first, values[self._places] @ second),
            lambda visits: self.push(policy * visits[:, None]),
            discount,
            TOLERANCE,
            direct,
            patience=len(policy) / 8,
        )

    def _laid_out(self, term: Term) -> Floats:
        """A term as (action or 1, combination of the first half or 1, state)."""
        space, n = self._space, len(self._space)
        now = [slot for slot in term.slots if slot < n]
        later = [slot - n for slot in term.slots if slot >= n]
        table = term.table.reshape(len(term.table), space.count(now), -1).transpose(0, 2, 1)
        table = table.take(space.rows(now, self._states), axis=2)
        if not later:
            return table
        return table.take(space.rows(later, self._states[self._places[:, 0]]), axis=1)
