"""The dynamics as a list of the transitions that can happen, and the states that they reach."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.cpd import CPD
from fdbn.errors import TooLargeError
from fdbn.operators.base import Chain, Operator
from fdbn.operators.factors import ancestry
from fdbn.operators.krylov import TOLERANCE, KrylovChain
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space
from fdbn.state_index import StateIndex, distinct

if TYPE_CHECKING:
    from fdbn.model import Model

TRANSITIONS = 2**26
BATCH_CELLS = 2**24
MAX_DEPTH = 5000
PROBED_STATES = 4096
# Up to this many states, LU decomposition is quick even if it fills the whole matrix.
DIRECT_STATES = 4096
# Larger chains, such as grids, are decomposed if iteration is slow and the factors are sure to fit.
PATIENCE = 200
ENVELOPE_CELLS = 2**26


def branching(model: "Model") -> list[float]:
    """About how many next states can follow a state, for each action."""
    each = {c: np.count_nonzero(c.table) / len(c.table) for group in model.groups for c in group}
    return [math.prod(float(each[cpd]) for cpd in cpds) for cpds in model.cpds]


def _successors(
    space: Space, cpds: Sequence[CPD], states: Ints, most: int
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Batches of possible transitions: the row of `states`, the slots and the chance.

    A single state with more than `most` successors is refused.
    """
    n = len(space)
    order = ancestry(cpds, range(n))
    slots = np.zeros((len(states), 2 * n), dtype=CODE)
    slots[:, :n] = states
    waiting = [(0, np.arange(len(states)), slots, np.ones(len(states)))]
    while waiting:
        done, source, slots, chance = waiting.pop()
        if done == n:
            yield source, slots, chance
            continue
        cpd = order[done]
        if len(source) * cpd.table.shape[1] * n > BATCH_CELLS and source[0] < source[-1]:
            cut = np.searchsorted(source, (source[0] + source[-1]) // 2, side="right")
            waiting += [(done, source[h], slots[h], chance[h]) for h in (np.s_[cut:], np.s_[:cut])]
            continue
        chances = cpd.table[space.rows(cpd.parents, slots)]
        row, value = np.nonzero(chances)
        widest = np.bincount(source[row] - source[0]).max() if len(row) > most else 0
        limits.require(int(widest), most, "successors of one state", "Use fewer variables.")
        if len(row) > len(source):
            source, slots, chance = source[row], slots[row], chance[row]
        slots[:, n + cpd.variable] = value
        waiting.append((done + 1, source, slots, chance * chances[row, value]))


def reachable(model: "Model", starts: Ints, limit: int) -> Ints | None:
    """The states (state, variable) that some actions can lead to from `starts`, these included.

    None if there are more than `limit`, or the transitions among them or the paths to them are
    too many or too long to follow.
    """
    space, n = model.space, len(model.space)
    fewest = {
        cpd: np.count_nonzero(cpd.table, axis=1)
        .reshape(space.count(slot for slot in cpd.parents if slot < n), -1)
        .min(axis=1)
        for group in model.groups
        for cpd in group
    }
    seen: set[bytes] = set()

    def unseen(states: Ints) -> list[bytes]:
        rows = np.ascontiguousarray(distinct(states, space.sizes)[0], dtype=CODE)
        new = [
            key for key in rows.view(f"V{rows.itemsize * n}").ravel().tolist() if key not in seen
        ]
        seen.update(new)
        limits.require(len(seen), limit, "reachable states", "")
        return new

    def decoded(keys: Sequence[bytes]) -> Ints:
        return np.frombuffer(b"".join(keys), dtype=CODE).reshape(-1, n)

    def successors_at_least(states: Ints) -> Floats:
        """(action, state). It is cheap, and in most large models enough to give up on."""
        each = {
            cpd: counts[space.rows([slot for slot in cpd.parents if slot < n], states)]
            for cpd, counts in fewest.items()
        }
        logs = [sum(np.log(each[cpd]) for cpd in cpds) for cpds in model.cpds]
        return np.exp(np.minimum(logs, 100)).round()

    transitions, budget = 0, min(TRANSITIONS, max(1024 * limit, 2**22))
    try:
        frontier = unseen(starts)
        for _ in range(MAX_DEPTH):
            if not frontier:
                break
            states, frontier = decoded(frontier), []
            least = successors_at_least(states[:PROBED_STATES])
            if least.max() > limit or transitions + least.sum() > budget:
                return None
            for cpds in dict.fromkeys(model.cpds):
                for _, slots, _ in _successors(space, cpds, states, limit):
                    frontier += unseen(slots[:, n:])
                    transitions += len(slots)
                    limits.require(transitions, budget, "transitions", "")
        if frontier:
            return None
    except TooLargeError:
        return None
    states = decoded(list(seen))
    return states[np.lexsort(states.T[::-1])]


class SparseOperator(Operator):
    """The possible transitions among `states` (state, variable)."""

    def __init__(
        self, model: "Model", ends: Sequence[Term], states: Ints, tolerance: float = TOLERANCE
    ) -> None:
        space, size = model.space, len(states)
        index, ending = StateIndex(states, space.sizes), Rewards((), tuple(ends))
        parts, transitions = [], 0
        for action, cpds in enumerate(model.cpds):
            for source, slots, chance in _successors(space, cpds, states, limits.LISTED_STATES):
                transitions += len(source)
                limits.require(
                    transitions, TRANSITIONS, "possible transitions", "Use fewer variables."
                )
                target = index.find(slots[:, len(space) :])
                chance = chance * ending.survival(space, slots, np.full(len(slots), action))
                kept = (target >= 0) & (chance > 0)
                pair = action * size + source[kept]
                parts.append((chance[kept], pair.astype(np.int32), target[kept].astype(np.int32)))
        chances, pairs, targets = map(np.concatenate, zip(*parts, strict=True))
        shape = (len(model.actions) * size, size)
        self._matrix = sparse.csr_array((chances, (pairs, targets)), shape=shape)
        self._tolerance = tolerance

    def expect(self, values: Floats) -> Floats:
        return (self._matrix @ values).reshape(-1, len(values)).T

    def push(self, weights: Floats) -> Floats:
        return weights.T.ravel() @ self._matrix

    def chain(self, policy: Floats, discount: float) -> Chain:
        size = len(policy)
        state, action = np.nonzero(policy)
        weights = (policy[state, action], (state, action * size + state))
        matrix = sparse.csr_array(weights, shape=self._matrix.shape[::-1]) @ self._matrix
        # Few successors mean long paths, which iteration is slow on, and little fill-in.
        if matrix.nnz <= size or (size <= DIRECT_STATES and matrix.nnz <= 6 * size):
            return SparseChain(matrix, discount)
        products = matrix.dot, matrix.T.dot, discount, self._tolerance

        def direct() -> Chain:
            fits = size <= DIRECT_STATES or _envelope(matrix) <= ENVELOPE_CELLS
            return SparseChain(matrix, discount) if fits else KrylovChain(*products)

        return KrylovChain(*products, direct, min(size / 8, PATIENCE))


def _envelope(matrix: sparse.csr_array) -> int:
    """The cells that a triangular factor has room to fill, in an order that keeps them few."""
    order = reverse_cuthill_mckee(matrix)
    rows, columns = (np.argsort(order)[index] for index in matrix.nonzero())
    reach = np.zeros(len(order), dtype=int)
    np.maximum.at(reach, np.maximum(rows, columns), np.abs(rows - columns))
    return int(reach.sum())


class SparseChain(Chain):
    """A chain given as a sparse `matrix` (state, next state), solved by LU decomposition."""

    def __init__(self, matrix: sparse.csr_array, discount: float) -> None:
        self._factors = splu((sparse.eye_array(matrix.shape[0]) - discount * matrix).tocsc())

    def values(self, rewards: Floats, guess: Floats | None = None) -> Floats:
        return self._factors.solve(np.asarray(rewards, dtype=float))

    def visits(self, start: Floats) -> Floats:
        return self._factors.solve(np.asarray(start, dtype=float), trans="T")
