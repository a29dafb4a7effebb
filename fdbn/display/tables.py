"""One CPD as a tidy table, with the evidence behind each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints
from fdbn.cpd import CPD
from fdbn.model import Model
from fdbn.slices import node_name
from fdbn.space import Space, action_code

Z_95 = 1.959963984540054


class CPDFrame(pd.DataFrame):
    """A DataFrame that a notebook shows shaded. What is derived from it is a plain one."""

    _metadata = ["origin"]  # noqa: RUF012 (pandas asks for a list)
    origin: tuple[Model, int, int]

    def unedited(self) -> bool:
        model, action, variable = self.origin
        return self.equals(_tidy(model.space, model.cpds[action][variable]))

    def _repr_html_(self) -> Any:
        from fdbn.display.pages import cpd_html

        return cpd_html(*self.origin) if self.unedited() else super()._repr_html_()


def cpd_frame(model: Model, action: object, variable: str) -> CPDFrame:
    frame = CPDFrame(_tidy(model.space, model.factor(action, variable)))
    frame.origin = model, action_code(model.actions, action), model.space.position(variable)
    return frame


def _tidy(space: Space, cpd: CPD) -> pd.DataFrame:
    n, size = len(space), space.sizes[cpd.variable]
    slots = (*cpd.parents, n + cpd.variable)
    frame = space.frame(space.combinations(slots), slots)
    # The network's names, which cannot clash with the columns below.
    frame.columns = [node_name(space.names[slot % n], slot // n) for slot in slots]
    frame["probability"] = cpd.table.ravel()
    if cpd.counts is not None:
        frame["low"], frame["high"] = (bound.ravel() for bound in interval(cpd.counts))
        frame["count"] = cpd.counts.ravel()
        frame["row_count"] = cpd.counts.sum(axis=1).repeat(size)
    frame["known"] = cpd.known.repeat(size)
    return frame


def interval(counts: Ints) -> tuple[Floats, Floats]:
    """Wilson's 95% interval for each cell (row, value), from its row's counts alone."""
    total = counts.sum(axis=1, keepdims=True).astype(float)
    centre = counts + Z_95**2 / 2
    spread = Z_95 * np.sqrt(counts * (total - counts) / np.maximum(total, 1) + Z_95**2 / 4)
    low, high = ((centre + sign * spread) / (total + Z_95**2) for sign in (-1, 1))
    return low.round(15).clip(0, 1), high.round(15).clip(0, 1)


@dataclass(frozen=True)
class Excerpt:
    """The `rows` of a CPD with the most data, and their parents' `labels` (row, parent)."""

    rows: Ints
    labels: list[list[str]]


def excerpt(space: Space, cpd: CPD, most: int) -> Excerpt:
    seen = np.zeros(len(cpd.table)) if cpd.counts is None else cpd.counts.sum(axis=1)
    rows = np.sort(np.argsort(-seen, kind="stable")[:most])
    parents = [space.variables[slot % len(space)] for slot in cpd.parents]
    codes = [np.unravel_index(row, space.shape(cpd.parents)) for row in rows]
    return Excerpt(rows, [[v.labels[c] for v, c in zip(parents, r, strict=True)] for r in codes])
