"""The chances of the next values in each state, averaged over structures, and how sure they are.

Given a structure the rows' moments are exact, so a few structures say more than many drawn models.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.compiled import inner, kernel
from fdbn.learners.bayes.evidence import Evidence
from fdbn.learners.bayes.kernels import ANY, MOVE, ROW, STAY
from fdbn.learners.bayes.masks import Structure, member_array


class FlatTables(NamedTuple):
    """The distinct tables of the structures. Table t has `cells[starts[t] : starts[t + 1]]`."""

    variables: Ints
    shares: Floats
    actions: Bools  # (table, action)
    parents: Bools  # (table, variable)
    priors: Floats  # (table, row prior): posterior probabilities
    starts: Ints
    cells: Ints
    counts: Ints


class Forecast:
    """From each variable's evidence and a sample of its structures, with no same-slice arcs.

    Arrays are (action, value, state), with the values of each variable in turn.
    """

    def __init__(self, variables: Sequence[tuple[Evidence, list[Structure]]]) -> None:
        self._sizes = np.array(variables[0][0].space.sizes)
        self._pseudo = np.array([evidence.row_priors.pseudo for evidence, _ in variables])
        self._shape = variables[0][0].data.actions, int(self._sizes.sum())
        met = [
            (evidence, group, parents, times / len(samples))
            for evidence, samples in variables
            for (group, parents), times in Counter(chain(*map(dict.items, samples))).items()
        ]
        actions = np.zeros((len(met), self._shape[0]), dtype=bool)
        slots = np.zeros((len(met), len(variables)), dtype=bool)
        found, priors = [], []
        for table, (evidence, group, parents, _) in enumerate(met):
            actions[table][member_array(group)] = slots[table][member_array(parents)] = True
            found.append(evidence.counts(group, parents))
            total, terms = evidence.weigh(found[-1], parents)
            priors.append(terms - total)
        self._tables = FlatTables(
            np.array([evidence.variable for evidence, *_ in met]),
            np.array([share for *_, share in met]),
            actions,
            slots,
            np.exp(priors),
            np.cumsum([0, *(counts.shape[1] for counts in found)]),
            *np.ascontiguousarray(np.concatenate(found, axis=1)),
        )

    def chances(self, states: Ints) -> Floats:
        """The posterior mean of each next value's chance in `states` (state, variable)."""
        chances = np.zeros((*self._shape, len(states)))
        self._add(states, chances[:0], chances)
        return chances

    def mean_squares(self, states: Ints, worth: Floats) -> Floats:
        """The posterior mean (action, variable, state) of (Σ_value chance · `worth`)²."""
        squares = np.zeros((self._shape[0], len(self._sizes), len(states)))
        self._add(states, worth, squares)
        return squares

    def _add(self, states: Ints, worth: Floats, out: Floats) -> None:
        columns = np.ascontiguousarray(states.T, dtype=np.int64)
        _add(self._tables, self._sizes, self._pseudo, columns, worth, out)


@kernel
def _add(
    t: FlatTables, sizes: Ints, pseudo: Floats, columns: Ints, worth: Floats, out: Floats
) -> None:
    """Add each table's share of the mean squares to `out` or, with no `worth`, of the chances."""
    states = columns.shape[1]
    for table in range(len(t.variables)):
        x, share, index = t.variables[table], t.shares[table], np.zeros(states, np.int64)
        size, rows, stride, first = sizes[x], 1, 0, 0
        for slot in range(len(sizes)):
            first += sizes[slot] * (slot < x)
            if t.parents[table, slot]:
                rows, stride = rows * sizes[slot], 1 if slot == x else stride * sizes[slot]
                for s in range(states):
                    index[s] = index[s] * sizes[slot] + columns[slot, s]
        by_row, here = _rows(t, table, pseudo[x], rows, size, stride), np.zeros((size + 1, states))
        for v in range(size + 1):
            for s in range(states):
                here[v, s] = by_row[np.uint32(index[s]), v]
        for action in range(len(out)):
            if t.actions[table, action] and not len(worth):
                for v in range(size):
                    for s in range(states):
                        out[action, first + v, s] += share * here[v, s]
            elif t.actions[table, action]:
                sums = np.zeros((2, states))
                for v in range(size):
                    for s in range(states):
                        sums[0, s] += here[v, s] * worth[action, first + v, s]
                        sums[1, s] += here[v, s] * worth[action, first + v, s] ** 2
                for s in range(states):
                    square = sums[0, s] ** 2
                    out[action, x, s] += share * (square + here[size, s] * (sums[1, s] - square))


@inner
def _rows(t: FlatTables, table: int, pseudo: Floats, rows: int, size: int, stride: int) -> Floats:
    """Each row's mean, and last 1 / (1 + its total count), which scales a Dirichlet's variance.

    Both are averaged over the row priors. `stride` is that of the variable's own value, or 0.
    """
    cells = np.zeros((rows, size + 1))
    for at in range(t.starts[table], t.starts[table + 1]):
        cells[t.cells[at] // size, t.cells[at] % size] = t.counts[at]
    for row in range(rows):
        seen = each = spread = kept = 0.0
        for v in range(size):
            seen += cells[row, v]
        for prior in range(t.priors.shape[1]):
            total, chance = seen + pseudo[ROW, prior], t.priors[table, prior]
            each += chance / total
            spread += chance / total * pseudo[MOVE if stride else ANY, prior]
            kept += chance / total * (pseudo[STAY, prior] - pseudo[MOVE, prior])
            cells[row, size] += chance / (total + 1)
        for v in range(size):
            cells[row, v] = cells[row, v] * each + spread
        if stride:
            cells[row, row // stride % size] += kept
    return cells
