"""Soft-SPIBB (Nadjahi et al. 2019) and Adv-Soft-SPIBB (Scholl et al. 2022).

With e(s,a) = sqrt(2·ln(2|S||A|/δ) / N(s,a)), every state must keep Σ_a e·|π − π_b| ≤ ε. The second
method adds Σ_a π·A_b ≥ 0, where A_b is the baseline's advantage. The greedy step is a linear
program per state. All states' programs are solved exactly and at once, by pricing the constraints.
"""

from collections.abc import Callable

import numpy as np

from fdbn.bellman import Plan, check_discount, greedy, policy_iteration
from fdbn.common.arrays import Bools, Floats
from fdbn.common.settings import number
from fdbn.errors import ConvergenceError
from fdbn.tabular import Tabular
from spi.methods.base import Method

MAX_PRICES = 200


class SoftSPIBB(Method):
    """`soft_epsilon` (ε) is each state's budget, and `soft_delta` (δ) scales the errors."""

    def __init__(self, soft_epsilon: float = 1.0, soft_delta: float = 0.05) -> None:
        self.soft_epsilon = number("soft_epsilon", soft_epsilon)
        self.soft_delta = number("soft_delta", soft_delta, most=1, positive=True)

    def errors(self, counts: Floats) -> Floats:
        """e (state, action), which is infinite for a pair with no data."""
        with np.errstate(divide="ignore"):
            return np.sqrt(2 * np.log(2 * counts.size / self.soft_delta) / counts)

    def plan(
        self, problem: Tabular, baseline: Floats, known: Bools, counts: Floats, discount: float
    ) -> Plan:
        errors = self.errors(counts)

        def step(q: Floats) -> Floats:
            return soft_step(q, baseline, errors, self.soft_epsilon)

        return policy_iteration(problem, discount, step, baseline)


class AdvSoftSPIBB(SoftSPIBB):
    """Soft-SPIBB whose every state also gains under the baseline's own action values."""

    def plan(
        self, problem: Tabular, baseline: Floats, known: Bools, counts: Floats, discount: float
    ) -> Plan:
        check_discount(discount)
        errors = self.errors(counts)
        baseline_q = problem.q(problem.values(baseline, discount), discount)

        def step(q: Floats) -> Floats:
            return advantageous_step(q, baseline_q, baseline, errors, self.soft_epsilon)

        return policy_iteration(problem, discount, step, baseline)


def soft_step(q: Floats, baseline: Floats, errors: Floats, budget: float) -> Floats:
    """The best policy with Σ_a errors·|π − baseline| ≤ budget in each state."""
    movable = np.isfinite(errors)
    errors = np.where(movable, errors, 0)

    def best_at(price: Floats) -> Floats:
        # One action receives. Each other gives all it has if the move pays for both errors.
        receiving = np.where(movable, q - price * errors, -np.inf)
        gives = movable & (q + price * errors < receiving.max(axis=1, keepdims=True))
        given = np.where(gives, baseline, 0)
        return baseline - given + _total(given) * greedy(receiving)

    return _within(budget, lambda policy: errors * abs(policy - baseline), best_at, q, baseline)


def advantageous_step(
    q: Floats, baseline_q: Floats, baseline: Floats, errors: Floats, budget: float
) -> Floats:
    """As `soft_step`, with no state losing under `baseline_q`."""
    advantage = baseline_q - _total(baseline * baseline_q)

    def best_at(price: Floats) -> Floats:
        return soft_step((q + price * advantage) / (1 + price), baseline, errors, budget)

    return _within(0, lambda policy: (baseline - policy) * advantage, best_at, q, baseline)


def _total(parts: Floats) -> Floats:
    return parts.sum(axis=1, keepdims=True)


def _within(
    budget: float,
    costs: Callable[[Floats], Floats],
    best_at: Callable[[Floats], Floats],
    q: Floats,
    baseline: Floats,
) -> Floats:
    """The best policy whose convex `costs` add up to at most `budget` in each state.

    `best_at(price)` maximises π·q − price·cost, and the baseline costs nothing. One policy over
    the budget and one within it set the price at which they tie. A policy that beats them at that
    price replaces one of them, and when none does, their mix that spends the budget is optimal.
    """
    dear, cheap = best_at(np.zeros((len(q), 1))), baseline
    binds = _total(costs(dear)) > budget
    tie = 1e-12 * np.abs(q).max(axis=1, keepdims=True)
    for _ in range(MAX_PRICES):
        spent = _total(costs(cheap))
        spread = np.where(binds, _total(costs(dear)) - spent, 1)
        price = np.where(binds, _total((dear - cheap) * q) / spread, 0).clip(min=0)
        rival = best_at(price)
        cost = _total(costs(rival))
        wins = binds & (_total((rival - cheap) * q) - price * (cost - spent) > tie * (1 + price))
        if not wins.any():
            share = np.where(binds, (budget - spent) / spread, 1)
            return share * dear + (1 - share) * cheap
        dear = np.where(wins & (cost > budget), rival, dear)
        cheap = np.where(wins & (cost <= budget), rival, cheap)
    raise ConvergenceError(f"The Soft-SPIBB step did not settle in {MAX_PRICES} rounds.")
