"""Policy evaluation from products alone: GMRES on (I − γ·P)·x = b."""

import math
from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, gcrotmk

from fdbn.common.arrays import Floats
from fdbn.errors import ConvergenceError
from fdbn.operators.base import Chain

TOLERANCE = 1e-11
MAX_PRODUCTS = 50_000
BASIS_CELLS = 2**26
ROUNDING = 4e-15

Product = Callable[[Floats], Floats]


def solve(
    move: Product,
    discount: float,
    paid: Floats,
    guess: Floats | None = None,
    tolerance: float = TOLERANCE,
    budget: float = MAX_PRODUCTS,
) -> Floats:
    """x with x = paid + discount·move(x), to a residual of `tolerance` times `paid`'s spread."""
    if not paid.any():
        return np.zeros(len(paid))
    x = np.zeros(len(paid)) if guess is None else guess.astype(float)
    residual = paid if guess is None else paid + discount * move(x) - x
    # What every state pays alike says nothing of how well the states must be told apart.
    spread, size = np.linalg.norm(paid - paid.mean()), np.linalg.norm(paid)
    wanted = max(tolerance * spread, min(tolerance, TOLERANCE) * size)
    length = min(max(BASIS_CELLS // len(x), 20), 80)
    products, before = 0, math.inf

    def system(values: Floats) -> Floats:
        nonlocal products
        products += 1
        return values - discount * move(values)

    operator = LinearOperator((len(x), len(x)), system, dtype=float)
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
                x += paid - system(x)
            before = math.inf
        else:
            # One cycle of GMRES that starts with the constant vector, the slowest to be found.
            # SciPy's `gmres` cannot be given it, and takes twice as long a step on small problems.
            known = [(None, np.ones(len(x)))]
            x += gcrotmk(
                operator, residual, rtol=0, atol=goal / 2, maxiter=1, m=length, k=1, CU=known
            )[0]
            before = error
        residual = paid - system(x)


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
