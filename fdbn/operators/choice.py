"""Choosing the operator whose estimated cost is least."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Ints
from fdbn.operators.base import Operator
from fdbn.operators.contraction import ContractionOperator
from fdbn.operators.dense import DenseOperator, transition_tensor
from fdbn.operators.factors import Factors, survival
from fdbn.operators.krylov import TOLERANCE
from fdbn.operators.schedule import PRODUCTS, schedule
from fdbn.operators.sparse import TRANSITIONS, SparseOperator, branching
from fdbn.rewards import Term

if TYPE_CHECKING:
    from fdbn.model import Model

CONTRACTION_CELLS = 2**28
PRODUCT_SECONDS = 20
# Policies are valued about this often in the time of `PRODUCTS` products.
SOLVES = 3
SLOW_MIXING = 10


@dataclass(frozen=True)
class Option:
    """One way to hold the dynamics. `seconds` is per product, with a share of the setting up."""

    name: str
    seconds: float
    build: Callable[[], Operator]


def options(
    model: "Model",
    ends: Sequence[Term] = (),
    states: Ints | None = None,
    tolerance: float = TOLERANCE,
) -> list[Option]:
    """The operators that fit the limits, cheapest first. `states` are by default all."""
    space, n, actions = model.space, len(model.space), len(model.actions)
    size = space.size if states is None else len(states)
    if size > limits.LISTED_STATES:
        return []
    found = []

    @cache
    def dense() -> Operator:
        return DenseOperator(transition_tensor(model, ends, states))

    def sparse() -> Operator:
        return SparseOperator(model, ends, space.states() if states is None else states, tolerance)

    cells, direct = actions * size**2, math.inf
    if cells <= limits.TENSOR_CELLS:
        setup = actions * (3e-5 + 1e-5 * n) + 1.5e-9 * cells * (1 + n / 3)
        direct = setup + SOLVES * (4e-10 * cells + 1.5e-11 * size**3 + 1e-8 * size**2)
        found.append(Option("dense", direct / PRODUCTS, dense))
    successors = branching(model)
    transitions = size * sum(successors)
    if transitions <= TRANSITIONS:
        setup = 2e-5 * actions * n + transitions * (8e-8 + 1e-8 * n) + SOLVES * 6e-4
        found.append(Option("sparse", setup / PRODUCTS + 1e-9 * transitions + 2e-8 * size, sparse))
    if space.size <= limits.LISTED_STATES and all(option.seconds > 3e-5 for option in found):
        factors = Factors.of(model, survival(ends))
        plan = schedule(factors.sizes, factors.slots, factors.uses, tuple(range(n, 2 * n)))
        seconds = plan.seconds + 2e-5 + 5e-9 * size

        def contraction() -> Operator:
            listed = None if states is None else space.index(states).astype(np.intp)
            exact = dense if math.isfinite(direct) else None
            return ContractionOperator(factors, plan, listed, tolerance, exact, direct / seconds)

        if plan.cells <= CONTRACTION_CELLS and seconds <= PRODUCT_SECONDS:
            # With little chance in it a chain mixes slowly, and iteration takes more products.
            slowness = 1 + SLOW_MIXING / max(successors) ** 2
            found.append(Option("contraction", seconds * slowness, contraction))
    return sorted(found, key=lambda option: option.seconds)
