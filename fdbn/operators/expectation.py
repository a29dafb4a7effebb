"""The expected reward of every state and action."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.cpd import CPD
from fdbn.operators.contraction import Contraction
from fdbn.operators.factors import Factors, ancestry
from fdbn.operators.schedule import schedule
from fdbn.rewards import Term
from fdbn.space import Space

if TYPE_CHECKING:
    from fdbn.model import Model

BATCH_CELLS = 2**22
# Compiling a contraction takes about as long as this many cells done state by state.
WORTH_COMPILING = 2**18


def expected(model: "Model", terms: Sequence[Term], states: Ints) -> Floats:
    """The expected sum (state, action) of `terms` over the next state."""
    space, n = model.space, len(model.space)
    total, common = np.zeros((len(model.actions), len(states))), np.zeros((1, len(states)))
    for term in terms:
        if any(slot >= n for slot in term.slots):
            total += _ahead(model, term, states)
        else:
            part = total if len(term.table) > 1 else common
            part += term.table.take(space.rows(term.slots, states), axis=1)
    return (total + common).T


def _ahead(model: "Model", term: Term, states: Ints) -> Floats:
    """The expected value (action, state) of a term that looks at the next state."""
    space, n = model.space, len(model.space)
    later = [slot - n for slot in term.slots if slot >= n]
    lines = [tuple(ancestry(cpds, later)) for cpds in model.cpds]
    keys = [(line, action if len(term.table) > 1 else 0) for action, line in enumerate(lines)]
    cells = len(states) * space.count(later) * len(set(keys))
    variables = sorted({cpd.variable for cpd in lines[0]})
    alike = all(sorted(cpd.variable for cpd in line) == variables for line in lines)
    if cells > WORTH_COMPILING and alike and len(later) > 1:
        factors, summed = Factors.of(model, [term], variables), tuple(n + x for x in variables)
        plan = schedule(factors.sizes, factors.slots, factors.uses, summed)
        if plan.cells < min(cells, limits.TENSOR_CELLS // 2):
            contraction = Contraction(factors, plan, (), lambda slots: space.rows(slots, states))
            return contraction.forward(np.ones(1))
    results = {
        (line, action): _state_by_state(space, line, term.slots, term.of(action), states)
        for line, action in set(keys)
    }
    return np.array([results[key] for key in keys])


def _state_by_state(
    space: Space, line: Sequence[CPD], slots: Sequence[int], table: Floats, states: Ints
) -> Floats:
    """Sum the variables of `line` out of `table`, children first, for a batch of states at once."""
    n = len(space)
    scopes = [[slot for slot in slots if slot >= n]]
    for cpd in reversed(line):
        scopes.append(sorted({*scopes[-1], *cpd.parents} - {*range(n), n + cpd.variable}))
    widest = max(map(space.count, scopes))
    limits.require(
        widest,
        limits.CPD_CELLS,
        "combinations of next values behind one reward",
        "Write the reward as a sum of smaller tables.",
    )

    def at(scope: Sequence[int], cells: Floats, batch: Ints) -> tuple[Floats, list[int]]:
        now = [slot for slot in scope if slot < n]
        later = list(scope[len(now) :])
        return cells.reshape(space.count(now), *space.shape(later))[space.rows(now, batch)], later

    results = []
    for batch in np.array_split(states, math.ceil(len(states) * widest / BATCH_CELLS) or 1):
        value, scope = at(slots, table, batch)
        for cpd, kept in zip(reversed(line), scopes[1:], strict=True):
            chances, family = at((*cpd.parents, n + cpd.variable), cpd.table, batch)
            axis = {slot: k for k, slot in enumerate({*scope, *family}, start=1)}
            left, right, out = ([0, *map(axis.__getitem__, x)] for x in (scope, family, kept))
            operands: list[Any] = [value, left, chances, right, out]
            value, scope = np.einsum(*operands), kept
        results.append(value)
    return np.concatenate(results)
