"""The dynamics as one array."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.operators.base import Chain, Operator
from fdbn.rewards import Term

if TYPE_CHECKING:
    from fdbn.model import Model


def _take(cells: Floats, index: Ints, axis: int) -> Floats:
    whole = np.array_equal(index, np.arange(cells.shape[axis]))
    return cells if whole else cells.take(index, axis)


def transition_tensor(
    model: "Model", ends: Sequence[Term] = (), states: Ints | None = None
) -> Floats:
    """The chance (action, next state, state) of moving on, among `states`, without termination."""
    from fdbn.operators.factors import Factors, survival  # Numba is slow to import

    space, n = model.space, len(model.space)
    size = space.size if states is None else len(states)
    limits.require(
        len(model.actions) * size**2,
        limits.TENSOR_CELLS,
        "cells in the transition tensor",
        "Use fewer variables or values, or work with the networks instead.",
    )
    states = space.states() if states is None else states
    factors = Factors.of(model, survival(ends))
    tensor = np.empty((len(model.actions), size, size))
    for matrix, uses in zip(tensor, factors.uses, strict=True):
        # Small factors are merged first, so that few passes over the matrix are needed.
        batches: list[tuple[list[int], set[int]]] = []
        for factor in uses:
            scope = set(factors.slots[factor])
            if batches and space.count(batches[-1][1] | scope) <= max(size**2 // 8, 256):
                batches[-1][0].append(factor)
                batches[-1][1].update(scope)
            else:
                batches.append(([factor], scope))
        for k, (chosen, scope) in enumerate(batches):
            order = tuple(sorted(scope))
            now, later = [s for s in order if s < n], [s - n for s in order if s >= n]
            cells = factors.merge(chosen, order).reshape(space.count(now), -1)
            rows, columns = space.rows(now, states), space.rows(later, states)
            if len(cells) > size:
                cells = _take(_take(cells, rows, 0), columns, 1)
            else:
                cells = _take(_take(cells, columns, 1), rows, 0)
            if k:
                matrix *= cells
            else:
                matrix[...] = cells
    return tensor.transpose(0, 2, 1)


class DenseOperator(Operator):
    """Holds `tensor` (action, next state, state)."""

    def __init__(self, tensor: Floats) -> None:
        self.tensor = tensor

    def expect(self, values: Floats) -> Floats:
        return (values @ self.tensor).T

    def push(self, weights: Floats) -> Floats:
        return (self.tensor @ weights.T[:, :, None]).sum(axis=0)[:, 0]

    def chain(self, policy: Floats, discount: float) -> Chain:
        return MatrixChain((policy[:, None] @ self.tensor.transpose(2, 0, 1))[:, 0], discount)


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
