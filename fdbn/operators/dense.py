"""The dynamics as one array. The state is the last axis, so that NumPy's inner loops are long."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from fdbn import limits
from fdbn.arrays import Floats, Ints
from fdbn.operators.base import Chain, Operator
from fdbn.rewards import Term
from fdbn.space import Space

if TYPE_CHECKING:
    from fdbn.model import Model


def spread(space: Space, slots: Sequence[int], table: Floats, states: Ints) -> Floats:
    """A table over `slots` (those of the state first) as (next x0, next x1, ..., state).

    A next variable that is not among the slots has an axis of length 1.
    """
    n = len(space)
    now = [slot for slot in slots if slot < n]
    later = list(slots[len(now) :])
    cells = table.reshape(space.count(now), -1).T[:, space.rows(now, states)]
    cells = cells.reshape(*space.shape(later), -1).transpose(*np.argsort(later), len(later))
    return cells.reshape(*(space.sizes[i] if n + i in later else 1 for i in range(n)), -1)


def transition_tensor(model: "Model", ends: Sequence[Term] = ()) -> Floats:
    """The chance (action, next state, state) of moving on without termination."""
    space, n = model.space, len(model.space)
    limits.require(
        len(model.actions) * space.size**2,
        limits.TENSOR_CELLS,
        "cells in the transition tensor",
        "Use fewer variables or values, or work with the networks instead.",
    )
    states = space.states()
    tensor = np.empty((len(model.actions), space.size, space.size))
    for action, cpds in enumerate(model.cpds):
        product = np.ones(1)
        for cpd in cpds:
            product = product * spread(space, (*cpd.parents, n + cpd.variable), cpd.table, states)
        for end in ends:
            product *= spread(space, end.slots, 1 - end.of(action), states)
        tensor[action] = product.reshape(space.size, space.size)
    return tensor


class DenseOperator(Operator):
    """Holds `tensor` (action, next state, state)."""

    def __init__(self, tensor: Floats) -> None:
        self.tensor = tensor

    def expect(self, values: Floats) -> Floats:
        return (values @ self.tensor).T

    def push(self, weights: Floats) -> Floats:
        return (self.tensor @ weights.T[:, :, None]).sum(axis=0)[:, 0]

    def chain(self, policy: Floats, discount: float) -> Chain:
        weights = np.ascontiguousarray(policy.T)
        return MatrixChain(np.einsum("ats,as->ts", self.tensor, weights).T, discount)


class MatrixChain(Chain):
    """A chain given as a `matrix` (state, next state), solved by LU decomposition."""

    def __init__(self, matrix: Floats, discount: float) -> None:
        system = -discount * matrix
        system[np.diag_indices(len(system))] += 1
        self._factors = lu_factor(system, overwrite_a=True, check_finite=False)

    def values(self, rewards: Floats, guess: Floats | None = None) -> Floats:
        return lu_solve(self._factors, rewards, check_finite=False)

    def visits(self, start: Floats) -> Floats:
        return lu_solve(self._factors, start, trans=1, check_finite=False)
