"""Policy iteration over any set of policies that has a greedy step.

Repeat V ← (I − γ·P_π)⁻¹·r_π and π ← step(Q, π), where Q = r + γ·P·V, until no state gains. It sits
below the planners because the benchmark worlds need Q* for their baselines.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.common.progress import track
from fdbn.errors import ConvergenceError, InputError
from fdbn.tabular import Tabular

MAX_ITERATIONS = 1000
OPENING_SWEEPS = 16
# Gains below these shares of the values' range, and of their size, are ties.
TIE, ROUNDING = 1e-9, 1e-12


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
    values: Floats = np.zeros(len(problem.states))
    if policy is None:
        # A sweep costs far less than an evaluation, and a few of them save several of those.
        for _ in track(range(OPENING_SWEEPS), "Planning"):
            q = problem.q(values, discount)
            values = np.einsum("sa,sa->s", step(q), q)
        policy = step(q)
    for iteration in track(count(1), "Improving the policy"):
        values = problem.values(policy, discount, values)
        q = problem.q(values, discount)
        better = step(q)
        # A state keeps its choice on a tie, or tied actions would take turns for ever.
        tie = TIE * np.ptp(q) + ROUNDING * np.abs(q).max()
        gains = ((better - policy) * (q - values[:, None])).sum(axis=1) > tie
        if not gains.any():
            return Plan(policy, values, q, iteration)
        # Along a corridor, good news travels one state per iteration.
        if iteration >= MAX_ITERATIONS + len(values):
            break
        policy = np.where(gains[:, None], better, policy)
    raise ConvergenceError(f"Policy iteration did not settle in {iteration} iterations.")
