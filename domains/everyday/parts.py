"""What simulators are written with: states, outcomes, random draws and a few shapes."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from fdbn.common.arrays import Bools, Floats, Ints

# One array per column, with a row per episode. Labels are held as codes. "step" is always there,
# and a name that starts with "_" is never logged.
Columns = dict[str, Any]


class Move(NamedTuple):
    """The columns that a decision changed, its reward, and whether it ended the episode.

    `expected` has the reward's mean and less noise. Values are summed from it.
    """

    changed: Columns
    reward: Floats
    expected: Floats
    ended: Bools | bool = False


class Luck:
    """One draw per episode at each call, so two policies with one seed meet the same luck."""

    def __init__(self, size: int, *seed: int) -> None:
        self.size, self.rng = size, np.random.default_rng(seed)

    def uniform(self) -> Floats:
        return self.rng.random(self.size)

    def normal(self) -> Floats:
        return self.rng.standard_normal(self.size)

    def flip(self, chance: Floats | float) -> Bools:
        return self.uniform() < chance

    def pick(self, chances: Any) -> Ints:
        """An index drawn from `chances` (option,) or (episode, option)."""
        drawn, total = self.uniform(), 0.0
        index = np.zeros(self.size, dtype=int)
        for chance in np.transpose(chances)[:-1]:
            total = total + chance
            index += drawn >= total
        return index

    def wander(self, value: Floats, mean: float, spread: float, memory: float) -> Floats:
        """The next value of an autoregression that keeps its `mean` and `spread`."""
        return mean + memory * (value - mean) + spread * (1 - memory**2) ** 0.5 * self.normal()


class EvenLuck(Luck):
    """The same `draws` evenly spread draws, repeated for each of `cells`."""

    def __init__(self, cells: int, draws: int) -> None:
        super().__init__(cells * draws, 0)
        self.cells, self.draws = cells, draws

    def _levels(self) -> Floats:
        return (self.rng.permutation(self.draws) + 0.5) / self.draws

    def uniform(self) -> Floats:
        return np.tile(self._levels(), self.cells)

    def normal(self) -> Floats:
        return np.tile(ndtri(self._levels()), self.cells)


def coefficients(seed: int, *typical: float) -> list[float]:
    """Each of `typical`, moved by up to a fifth."""
    return (typical * np.random.default_rng(seed).uniform(0.8, 1.2, len(typical))).tolist()


def rounded(value: Floats, decimals: int = 0) -> Any:
    """A measurement as it is recorded."""
    return value.round(decimals) if decimals else np.rint(value).astype(int)


def either(second: Floats) -> Floats:
    """Two actions' chances (episode, action) from the second one's."""
    return np.column_stack([1 - second, second])
