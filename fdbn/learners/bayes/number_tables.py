"""A binned number's tables, over the parents that the regression found.

Each row is Dirichlet around what the curves predict for it, so a thin table is still smooth.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from fdbn.common.arrays import Floats, Ints
from fdbn.counts import Counts
from fdbn.cpd import CPD
from fdbn.learners.bayes.masks import mask_of
from fdbn.learners.bayes.rows import dirichlet, judged
from fdbn.learners.bayes.transitions import CountingLayout
from fdbn.learners.numbers.structure import OWN_ROWS, ActionGroup, NumberFit
from fdbn.log import Log
from fdbn.space import MISSING

# The weakest parents are left out of a table that would have more cells: one shown, or planned in.
SHOWN_CELLS, PLANNED_CELLS = 2**19, 2**14
CONCENTRATIONS = np.geomspace(0.1, 10_000, 11)
LEVELS = np.linspace(0, 1, 129)
# The share of each predicted row that is spread evenly.
FLOOR = 0.002
ROWS = 20_000


class NumberTables:
    """The same answers as a `VariablePosterior`, for a number. `sample` has raw values."""

    def __init__(
        self, variable: int, fit: NumberFit, sample: Log, data: CountingLayout, required: int
    ) -> None:
        self.variable, self.fit, self.data, self.required = variable, fit, data, required
        self.space, self._rows = data.space, slice(None, None, len(sample) // ROWS + 1)
        self.sample = sample
        self._tables: dict[tuple[ActionGroup, tuple[int, ...]], SmoothedRows] = {}

    def _each(self, cells: int) -> dict[int, "SmoothedRows"]:
        tables = {}
        for group in self.fit.groups:
            parents: list[int] = []
            for slot in group.parents:
                room = self.space.count([*parents, slot, self.variable]) <= cells
                parents += [slot] * bool(room or not parents or self.required >> slot & 1)
            key = group, tuple(sorted(parents))
            if key not in self._tables:
                self._tables[key] = SmoothedRows(self, *key)
            tables[mask_of(group.actions)] = self._tables[key]
        return tables

    def estimate(self, likeliest: bool) -> dict[int, CPD]:
        tables = self._each(SHOWN_CELLS if likeliest else PLANNED_CELLS)
        return {group: rows.estimate(likeliest) for group, rows in tables.items()}

    def draw(self, rng: np.random.Generator) -> dict[int, CPD]:
        draws = self.fit.response.surface.errors.shape[2]
        luck = rng.normal(size=draws) / draws**0.5
        return {group: rows.draw(luck, rng) for group, rows in self._each(PLANNED_CELLS).items()}

    def details(self, actions: tuple[str, ...]) -> list[dict[str, Any]]:
        return [
            {
                "actions": [actions[action] for action in rows.group.actions],
                "probability": self.fit.probability,
                "additive": True,
                "concentration": rows.concentration,
            }
            for rows in self._each(SHOWN_CELLS).values()
        ]

    @cached_property
    def sampled(self) -> tuple[Ints, Floats, Ints]:
        """The codes and values (row, slot) and the actions of some transitions."""
        log, rows = self.sample, self._rows
        return log.slots[rows], log.slot_values[rows], log.action[rows]

    @cached_property
    def effects(self) -> dict[int, tuple[Floats, Floats]]:
        """Each parent's mean effect (code, action) in each of its bins, and its errors by draw."""
        (codes, values, _), effects = self.sampled, {}
        for slot in self.fit.response.slots:
            features, surface = self.fit.response.effect(slot, values[:, slot])
            known, (size,) = codes[:, slot] != MISSING, self.space.shape([slot])
            code, terms = codes[known, slot], features[:, surface.terms[:, 0]][known]
            sums = np.array([np.bincount(code, term, size) for term in terms.T]).reshape(-1, size)
            means = (sums / np.maximum(np.bincount(code, minlength=size), 1)).T
            effects[slot] = means @ surface.weights, np.tensordot(means, surface.errors, 1)
        return effects


class SmoothedRows:
    """One `group`'s table over `parents`."""

    def __init__(self, number: NumberTables, group: ActionGroup, parents: tuple[int, ...]) -> None:
        self.number, self.group, self.parents = number, group, parents
        space, x, data = number.space, number.variable, number.data
        counts = Counts(space, x, parents)
        for code in group.actions:
            counts.add(data.columns[:, data.starts[code] : data.starts[code + 1]].T)
        self.counts = counts.table
        codes, values, action = number.sampled
        whole = (codes[:, [*parents, len(space) + x]] != MISSING).all(axis=1)
        own = whole & np.isin(action, group.actions)
        rows = np.flatnonzero(own if own.sum() >= OWN_ROWS else whole)
        expected = number.fit.response.surface.weights[0, action[rows]]
        for slot in parents:
            expected += number.effects[slot][0][codes[rows, slot], action[rows]]
        errors = values[rows, len(space) + x] - expected
        self._errors = np.quantile(errors, LEVELS) if len(rows) else np.array([-1e300, 1e300])

    def _predicted(self, luck: Floats | None = None) -> Floats:
        """The rows that the curves predict, with the error that `luck` (draw,) gives them."""
        number, action = self.number, self.group.actions[0]
        surface = number.fit.response.surface
        luck = np.zeros(surface.errors.shape[2]) if luck is None else luck
        expected = np.array([surface.weights[0, action] + surface.errors[0, action] @ luck])
        for slot in self.parents:
            mean, errors = number.effects[slot]
            expected = np.add.outer(expected, mean[:, action] + errors[:, action] @ luck).ravel()
        edges: Sequence[float] = number.space.variables[number.variable].edges or ()
        levels = np.linspace(0, 1, len(self._errors))
        below = np.interp(np.array(edges) - expected[:, None], self._errors, levels)
        return np.diff(below, prepend=0, append=1) * (1 - FLOOR) + FLOOR / (len(edges) + 1)

    @cached_property
    def predicted(self) -> Floats:
        return self._predicted()

    @cached_property
    def concentration(self) -> float:
        """The pseudo-counts in a row, by marginal likelihood."""
        cells, totals = np.nonzero(self.counts), self.counts.sum(axis=1)
        pseudo, row = CONCENTRATIONS[:, None] * self.predicted[cells], CONCENTRATIONS[:, None]
        fits = (gammaln(pseudo + self.counts[cells]) - gammaln(pseudo)).sum(axis=1)
        fits -= (gammaln(row + totals[totals > 0]) - gammaln(row)).sum(axis=1)
        return float(CONCENTRATIONS[fits.argmax()])

    def estimate(self, likeliest: bool) -> CPD:
        table = self.counts + self.concentration * self.predicted
        table /= table.sum(axis=1, keepdims=True)
        cpd = CPD(self.number.variable, self.parents, table, self.counts, arcs=self.group.arcs)
        return judged(cpd, likeliest)

    def draw(self, luck: Floats, rng: np.random.Generator) -> CPD:
        shapes = self.counts + self.concentration * self._predicted(luck)
        return CPD(self.number.variable, self.parents, dirichlet(shapes, rng))
