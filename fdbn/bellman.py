"""Policy iteration over any set of policies that has a greedy step.

Repeat V ← (I − γ·P_π)⁻¹·r_π and π ← step(Q, π), where Q = r + γ·P·V, until no state gains. It sits
below the planners because the benchmark worlds need Q* for their baselines.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fdbn.arrays import Floats
from fdbn.errors import ConvergenceError, InputError
from fdbn.tabular import Tabular

MAX_ITERATIONS = 1000
TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Plan:
    """A `policy` (state, action), its `values` (state,) and its `q` (state, action)."""

    policy: Floats
    values: Floats
    q: Floats
    iterations: int


def check_discount(discount: float) -> None:
    if not 0 <= discount < 1:
        raise InputError(f"The discount is {discount}. It must be at least 0 and below 1.")


def greedy(q: Floats) -> Floats:
    """All probability on each state's best action."""
    policy = np.zeros(q.shape)
    policy[np.arange(len(q)), q.argmax(axis=1)] = 1
    return policy


def policy_iteration(
    problem: Tabular,
    discount: float,
    step: Callable[[Floats], Floats] = greedy,
    policy: Floats | None = None,
) -> Plan:
    """The best policy that `step` can return, from `policy`. `step` maps Q to its best policy."""
    check_discount(discount)
    policy = step(problem.rewards) if policy is None else policy
    values = None
    for iteration in range(1, MAX_ITERATIONS + 1):
        values = problem.values(policy, discount, values)
        q = problem.q(values, discount)
        better = step(q)
        # A state keeps its choice on a tie, or tied actions would take turns for ever.
        gains = ((better - policy) * q).sum(axis=1) > TIE * np.abs(q).max()
        if not gains.any():
            return Plan(policy, values, q, iteration)
        policy = np.where(gains[:, None], better, policy)
    raise ConvergenceError(f"Policy iteration did not settle in {MAX_ITERATIONS} iterations.")
