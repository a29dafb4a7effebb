"""The protocol that every method follows."""

from abc import ABC, abstractmethod

import numpy as np

from fdbn.bellman import Plan
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.model import Model
from fdbn.tabular import Tabular


class Method(ABC):
    """A planner for a model that is only an estimate. The constructor takes the settings."""

    @abstractmethod
    def plan(
        self, problem: Tabular, baseline: Floats, known: Bools, counts: Floats, discount: float
    ) -> Plan:
        """The method's policy. `baseline`, `known` and `counts` are all (state, action)."""


def plan_with(
    method: Method, model: Model, problem: Tabular, baseline: Floats, discount: float
) -> Plan:
    """The method's plan for a `problem` that was compiled from `model`."""
    known, counts = model.known(problem.states), pair_counts(model, problem.states)
    return method.plan(problem, baseline, known, counts, discount)


def pair_counts(model: Model, states: Ints) -> Floats:
    """The transitions (state, action) behind each pair: the fewest behind any of its factors.

    A factor that is taken as true counts as infinitely many.
    """
    space = model.space
    counts = np.full((len(states), len(model.actions)), np.inf)
    for groups in model.groups:
        for cpd, actions in groups.items():
            if cpd.counts is not None:
                now = [slot for slot in cpd.parents if slot < len(space)]
                totals = cpd.counts.reshape(space.count(now), -1).sum(axis=1)
                behind = totals[space.rows(now, states), None]
                counts[:, actions] = np.minimum(counts[:, actions], behind)
    return counts
