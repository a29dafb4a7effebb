"""How one model differs from another, or from the truth."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.cpd import CPD
from fdbn.errors import InputError, listing
from fdbn.model import Model
from fdbn.space import MISSING, Variable, action_code

Arc = tuple[str, str, str]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`missing` and `extra` arcs are (action, parent, variable).

    `table` has a row per action and variable, with those parents and the `mean_distance` and
    `max_distance`: total variation between the two CPDs, over all values of both parent sets.
    """

    missing: list[Arc]
    extra: list[Arc]
    table: pd.DataFrame

    @property
    def mean_distance(self) -> float:
        return float(self.table["mean_distance"].mean())

    @property
    def max_distance(self) -> float:
        return float(self.table["max_distance"].max())

    def __repr__(self) -> str:
        return (
            f"<Comparison: {len(self.missing)} missing arcs, {len(self.extra)} extra arcs, CPD "
            f"distance {self.mean_distance:.3g} on average and {self.max_distance:.3g} at most>"
        )

    def _repr_html_(self) -> str:
        from fdbn.display import comparison_html

        return comparison_html(self)


def compare(model: Model, truth: Model) -> Comparison:
    """What `model` lacks or adds against `truth`, matched by name and label.

    `truth` may be a domain. Its actions and values that `model` never saw are left out, but the
    probability that it gives to such a value counts as distance.
    """
    truth = getattr(truth, "model", truth)
    if odd := sorted(set(model.variables) ^ set(truth.variables)):
        raise InputError(f"Only one of the models has {listing(odd)}. Compare like with like.")
    n = len(model.space)
    places = [model.space.position(name) for name in truth.variables]
    slots = places + [place + n for place in places]
    codes = [
        _shared(v, truth.space.variables[places.index(x)])
        for x, v in enumerate(model.space.variables)
    ]

    @cache
    def distances(ours: CPD, theirs: CPD) -> tuple[float, float]:
        scopes = list(ours.parents), [slots[slot] for slot in theirs.parents]
        union = [*sorted({*scopes[0], *scopes[1]}), -1]
        cells = model.space.count([*union[:-1], ours.variable])
        limits.require(cells, limits.CPD_CELLS, "cells to compare", "Use fewer parents.")
        tables = []
        for side, (cpd, space) in enumerate([(ours, model.space), (theirs, truth.space)]):
            table = cpd.table.reshape(space.shape((*cpd.parents, cpd.variable)))
            table = table[np.ix_(*(codes[s % n][side] for s in (*scopes[side], ours.variable)))]
            table = table.transpose(*np.argsort(scopes[side]), -1)
            absent = [axis for axis, slot in enumerate(union[:-1]) if slot not in scopes[side]]
            tables.append(np.expand_dims(table, absent))
        distance = np.maximum(1 - np.minimum(*tables).sum(axis=-1), 0).round(15)
        return float(distance.mean()), float(distance.max())

    rows, missing, extra = [], [], []
    for action in model.actions:
        other = truth.actions[action_code(truth.actions, action)]
        for name in model.variables:
            ours, theirs = model.parents(action, name), truth.parents(other, name)
            lacks, adds = [p for p in theirs if p not in ours], [p for p in ours if p not in theirs]
            missing += [(action, parent, name) for parent in lacks]
            extra += [(action, parent, name) for parent in adds]
            apart = distances(model.factor(action, name), truth.factor(other, name))
            rows.append((action, name, tuple(lacks), tuple(adds), *apart))
    columns = ["action", "variable", "missing", "extra", "mean_distance", "max_distance"]
    return Comparison(missing, extra, pd.DataFrame(rows, columns=columns))


def _shared(ours: Variable, theirs: Variable) -> tuple[list[int], list[int]]:
    """The codes, in each variable, of the labels that both have."""
    plain = Variable(theirs.name, theirs.labels)  # Without edges, a number is not put in a bin.
    codes = np.array([plain.find(label) for label in ours.labels])
    if (codes == MISSING).all():
        raise InputError(
            f"The models share no value of {ours.name!r}. Use the same labels or bins."
        )
    return np.flatnonzero(codes != MISSING).tolist(), codes[codes != MISSING].tolist()
