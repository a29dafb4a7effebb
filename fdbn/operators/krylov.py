"""Policy evaluation from products alone: GMRES on (I − γ·P)·x = b."""

import math
from collections.abc import Callable

import numpy as np
from numba import njit
from scipy.linalg.blas import dtrsv

from fdbn.common.arrays import Floats
from fdbn.errors import ConvergenceError
from fdbn.operators.base import Chain

TOLERANCE = 1e-11
MAX_PRODUCTS = 50_000
BASIS_CELLS = 2**26
ROUNDING = 4e-15

Product = Callable[[Floats], Floats]


@njit(cache=True, fastmath=True)
def _extend(
    basis: Floats, triangle: Floats, turns: Floats, target: Floats, moved: Floats, discount: float,
    k: int,
) -> float:  # fmt: skip
    """One Arnoldi step, given `moved` = P·basis[k]. Returns the norm of the new residual."""
    new, column = basis[k + 1], triangle[k]
    for i in range(len(new)):
        new[i] = -discount * moved[i]
    for j in range(k + 1):
        overlap = 0.0
        for i in range(len(new)):
            overlap += basis[j, i] * new[i]
        for i in range(len(new)):
            new[i] -= overlap * basis[j, i]
        column[j] = overlap
    # The identity's part is added last, as it would only cancel in the loops above.
    column[k] += 1
    length = 0.0
    for i in range(len(new)):
        length += new[i] * new[i]
    length = math.sqrt(length)
    scale = 1 / length if length > 1e-150 else 0.0
    for i in range(len(new)):
        new[i] *= scale
    for j in range(k):
        cos, sin = turns[j, 0], turns[j, 1]
        upper, lower = column[j], column[j + 1]
        column[j], column[j + 1] = cos * upper + sin * lower, cos * lower - sin * upper
    radius = math.hypot(column[k], length)
    cos, sin = column[k] / radius, length / radius
    turns[k, 0], turns[k, 1], column[k] = cos, sin, radius
    target[k], target[k + 1] = cos * target[k], -sin * target[k]
    return abs(target[k + 1])


def _cycle(
    move: Product, discount: float, residual: Floats, goal: float, length: int
) -> tuple[Floats, int]:
    """The correction that at most `length` GMRES steps find, and the steps taken."""
    basis = np.empty((length + 1, len(residual)))
    triangle, turns = np.zeros((length, length)), np.empty((length, 2))
    target = np.zeros(length + 1)
    target[0] = np.linalg.norm(residual)
    basis[0] = residual / target[0]
    for steps in range(1, length + 1):
        moved = move(basis[steps - 1])
        if _extend(basis, triangle, turns, target, moved, discount, steps - 1) <= goal:
            break
    return dtrsv(triangle[:steps, :steps].T, target[:steps]) @ basis[:steps], steps


def solve(
    move: Product,
    discount: float,
    paid: Floats,
    guess: Floats | None = None,
    tolerance: float = TOLERANCE,
    budget: float = MAX_PRODUCTS,
) -> Floats:
    """x with x = paid + discount·move(x), to a residual of `tolerance` times the norm of `paid`."""
    if not paid.any():
        return np.zeros(len(paid))
    x = np.zeros(len(paid)) if guess is None else guess.astype(float)
    residual = paid if guess is None else paid + discount * move(x) - x
    wanted, length = tolerance * np.linalg.norm(paid), min(max(BASIS_CELLS // len(x), 20), 80)
    products, before = 0, math.inf
    while True:
        error = float(np.linalg.norm(residual))
        goal = float(max(wanted, ROUNDING * np.linalg.norm(x)))
        if error <= goal:
            return x
        if products >= budget or not math.isfinite(error):
            raise ConvergenceError(
                f"Policy evaluation stopped at a residual of {error:.1e} after {products} "
                f"products, short of {goal:.1e}. A lower discount converges sooner."
            )
        if error > before * discount ** (length / 2):
            # Restarts can stall on long deterministic paths, where plain sweeps cannot.
            for _ in range(4 * length):
                x = paid + discount * move(x)
            steps, before = 4 * length, math.inf
        else:
            correction, steps = _cycle(move, float(discount), residual, goal / 2, length)
            x, before = x + correction, error
        products += steps + 1
        residual = paid + discount * move(x) - x


class KrylovChain(Chain):
    """A chain known by its products: `ahead` is V → P·V and `behind` is d → Pᵀ·d.

    If `direct` is given, it takes over once `patience` products have not been enough.
    """

    def __init__(
        self,
        ahead: Product,
        behind: Product,
        discount: float,
        tolerance: float = TOLERANCE,
        direct: Callable[[], Chain] | None = None,
        patience: float = MAX_PRODUCTS,
    ) -> None:
        self._ahead, self._behind, self._direct = ahead, behind, direct
        self._discount, self._tolerance = discount, tolerance
        self._budget = min(patience, MAX_PRODUCTS) if direct else MAX_PRODUCTS

    def values(self, rewards: Floats, guess: Floats | None = None) -> Floats:
        return self._solve(self._ahead, rewards, guess, lambda chain: chain.values(rewards))

    def visits(self, start: Floats) -> Floats:
        # Rounding can leave a state that is never visited just below zero.
        visits = self._solve(self._behind, start, None, lambda chain: chain.visits(start))
        return visits.clip(min=0) if (start >= 0).all() else visits

    def _solve(
        self, move: Product, paid: Floats, guess: Floats | None, ask: Callable[[Chain], Floats]
    ) -> Floats:
        try:
            return solve(move, self._discount, paid, guess, self._tolerance, self._budget)
        except ConvergenceError:
            if self._direct is None:
                raise
        return ask(self._direct())
