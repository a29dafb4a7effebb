"""A decision problem over a list of states, which the exact planners work on."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.errors import TooLargeError
from fdbn.model import Model
from fdbn.operators.base import Operator
from fdbn.operators.choice import options
from fdbn.operators.expectation import expected
from fdbn.operators.krylov import TOLERANCE
from fdbn.operators.sparse import reachable
from fdbn.rewards import Rewards
from fdbn.space import Space
from fdbn.state_index import StateIndex

# Up to this many states, all are planned on, even if few of them can be reached.
ALWAYS_LISTED = 2**17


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
        paid = np.einsum("sa,sa->s", policy, self.rewards)
        return self.operator.chain(policy, discount).values(paid, guess)

    def value(self, policy: Floats, discount: float) -> float:
        """The exact value of `policy` (state, action) from the start."""
        return float(self.start @ self.values(policy, discount))

    def visits(self, policy: Floats, discount: float) -> Floats:
        """The discounted visits (state,) of `policy` from the start."""
        return self.operator.chain(policy, discount).visits(self.start)


@lru_cache(maxsize=2)
def _all_states(space: Space) -> Ints:
    """One shared copy, as a job compiles hundreds of models over the same space."""
    states = space.states()
    states.flags.writeable = False
    return states


def cost(model: Model, states: Ints | None = None) -> float:
    """About how many seconds one Bellman backup over `states`, by default all, would take.

    It includes a share of the compiling, so a policy's value takes 10 to 30 times as long.
    Infinite if no exact operator fits the limits.
    """
    return min((option.seconds for option in options(model, (), states)), default=math.inf)


def tabulate(
    model: Model,
    rewards: Rewards,
    starts: Ints,
    states: Ints | None = None,
    tolerance: float = TOLERANCE,
) -> Tabular:
    """Compile a model for planning from `starts` (row, variable), each row equally likely.

    It covers all states or, in a large space of which little can be reached, the reachable ones.
    If distinct `states` are given it covers those, and probability that leaves them is lost.
    `tolerance` is the relative residual at which an iterative policy evaluation stops.
    """
    space = model.space
    if states is None and space.size > ALWAYS_LISTED:
        states = reachable(model, starts, min(space.size // 8, limits.LISTED_STATES))
    elif states is not None and len(states) == space.size:
        states = None if np.array_equal(states, _all_states(space)) else states
    choices = options(model, rewards.ends, states, tolerance)
    if not choices:
        limits.require(
            space.size if states is None else len(states),
            limits.LISTED_STATES,
            "states to plan on exactly",
            "Use fewer variables or values.",
        )
        raise TooLargeError(
            f"Too large: the {len(space)} variables have too many parents between them to plan "
            f"exactly on {space.size:,} states. Use fewer variables, values or parents."
        )
    if states is None:
        states, rows = _all_states(space), space.index(starts)
    else:
        rows = StateIndex(states, space.sizes).find(starts)
    start = np.bincount(rows[rows >= 0], minlength=len(states)) / len(rows)
    return Tabular(states, choices[0].build(), expected(model, rewards.terms, states), start)
