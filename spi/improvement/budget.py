"""Meeting caps on the actions' shares, by a price on each capped action (Dantzig and Wolfe 1960).

A linear program mixes the plans found so far. Its dual gives the prices for the next plan, until no
new one helps. At most one plan more than there are caps stays in the mix.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fdbn.common.arrays import Floats

T = TypeVar("T")
ROUNDS = 30
# No price need be more than this many times the range of the action values.
CEILING = 100


@dataclass(frozen=True, eq=False)
class Bid(Generic[T]):
    """A `plan`, with its `value` before prices and its discounted `uses` (action,)."""

    plan: T
    value: float
    uses: Floats


def within_caps(
    best_at: Callable[[Floats], Bid[T]], shares: Floats, ceiling: float
) -> tuple[list[tuple[float, T]], Floats]:
    """The plans to mix, each with its part, and the prices (action,), none above `ceiling`."""
    capped, prices = np.flatnonzero(shares < 1), np.zeros(len(shares))
    bids: list[Bid[T]] = [best_at(prices)]
    if not len(capped):
        return [(1.0, bids[0].plan)], prices

    # A command that only acts should not wait for this.
    from scipy.optimize import linprog

    def excess(bid: Bid[T]) -> Floats:
        return (bid.uses - shares * bid.uses.sum())[capped] / bids[0].uses.sum()

    def worth(bid: Bid[T]) -> float:
        return (bid.value - bids[0].value) / (ceiling * bids[0].uses.sum())

    for _ in range(ROUNDS):
        # An excess that no plan avoids is paid for at the ceiling, so the program can be solved.
        costs = np.r_[[-worth(bid) for bid in bids], np.ones(len(capped))]
        rows = np.hstack([np.transpose([excess(bid) for bid in bids]), -np.eye(len(capped))])
        whole = [np.r_[np.ones(len(bids)), np.zeros(len(capped))]]
        mix = linprog(costs * 1e4, rows, np.zeros(len(capped)), whole, [1])
        duals = -mix.ineqlin.marginals / 1e4
        prices[capped] = duals * ceiling
        bid = best_at(prices.copy())
        if worth(bid) - duals @ excess(bid) <= -mix.fun / 1e4 + 1e-8:
            break
        bids.append(bid)
    return [
        (part, bid.plan)
        for part, bid in zip(mix.x[: len(costs) - len(capped)], bids, strict=False)
        if part > 1e-9
    ], prices
