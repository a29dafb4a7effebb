"""How one number's next value responds to its parents."""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.regression import Expansion, Surface


@dataclass(frozen=True, eq=False)
class Response:
    """The next value is `surface`, over the `expansion` of the parents in `slots`, plus noise.

    `noise` (action,) is its standard deviation. `lines` (action, 1 + slot) are the intercept and
    slopes of the least-squares line, which leaves `line_noise` (action,). `usual` has the mean and
    standard deviation of the number itself.
    """

    slots: tuple[int, ...]
    expansion: Expansion
    surface: Surface
    noise: Floats
    lines: Floats
    line_noise: Floats
    usual: Floats

    def __call__(self, values: Floats, action: Ints) -> Floats:
        """The expected next value (row,) for `values` (row, slot) as `Log.slot_values` has them."""
        features = self.expansion(values[:, list(self.slots)])
        return self.surface(features)[np.arange(len(action)), action]

    def wald(self, slot: int) -> tuple[float, int]:
        """A χ² statistic for a parent's terms under the first action, and how many they are."""
        own = (self.expansion.column[self.surface.terms] == self.slots.index(slot)).any(axis=1)
        variances = np.mean(self.surface.errors[own, 0] ** 2, axis=1) + 1e-300
        return float(self.surface.weights[own, 0] ** 2 @ (1 / variances)), int(own.sum())

    def effect(self, slot: int | None, values: Floats) -> tuple[Floats, Surface]:
        """One parent's features at `values`, and its own part of the surface.

        Features have mean 0, so that is its effect where the other parents are at their average.
        With None it is the constant.
        """
        column = -1 if slot is None else self.slots.index(slot)
        owners = self.expansion.column[self.surface.terms]
        own = (owners[:, 0] == column) & (owners[:, 1] == -1)
        features = self.expansion(
            np.tile(values[:, None], len(self.slots)), self.surface.terms[own]
        )
        whole = self.surface
        return features, Surface(whole.terms[own], whole.weights[own], whole.errors[own])
