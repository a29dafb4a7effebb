"""What something unlogged could do to a gain: the marginal sensitivity model (Tan 2006).

At each step something unlogged, drawn afresh, may multiply the odds of the decision by up to Γ
either way. Those who did not take an action may then fare as if drawn from its worst outcomes, and
its value falls by (1 − π_b)·E[(1 − 1/Γ)·(Y − q)₊ + (Γ − 1)·(q − Y)₊], with q the 1/(1 + Γ) quantile
of Y. That is sharp for one decision (Dorn and Guo 2023). Any other q gives a larger loss, so a
crude one is safe.
"""

from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from fdbn.common.arrays import Floats, Ints
from fdbn.situations import Situations
from spi.beliefs.practice import Practice
from spi.evaluation.logged import LogEstimate

CELL_ROWS, CELLS = 200, 20
MOST_ODDS = 1000.0
ROWS, SHUFFLES, COLUMNS = 500, 4, 30


class Sensitivity:
    """Quantiles are taken within cells of one action and similar action values."""

    def __init__(self, found: LogEstimate, confidence: float) -> None:
        self.found, self.confidence, self._rows = found, confidence, np.flatnonzero(found.own > 0)

    @cached_property
    def _cells(self) -> tuple[Ints, Ints, list[tuple[Floats, Floats]]]:
        """Each row's cell, the cells' sizes, and two forms of the outcome, each also in order."""
        found, rows = self.found, self._rows
        taken, cuts = found.taken[rows], int(np.clip(len(rows) // CELL_ROWS, 1, CELLS))
        edges = np.quantile(taken, np.arange(1, cuts) / cuts)
        cells = found.sample.action[rows] * cuts + np.searchsorted(edges, taken)
        _, cell, sizes = np.unique(cells, return_inverse=True, return_counts=True)
        # A yes or no has one quantile throughout a cell, and so has a measurement's error.
        outcomes = found.error[rows] + taken, found.error[rows]
        return cell, sizes, [(y, y[np.lexsort((y, cell))]) for y in outcomes]

    def loss(self, odds: float, side: int = 1) -> float:
        """How far the lower bound falls or, on the other `side`, the upper one rises."""
        if odds == 1 or not len(self._rows):
            return 0.0
        found, (cell, sizes, outcomes), losses = self.found, self._cells, []
        weight = (found.visits * found.ratio.clip(0) * found.own * (1 - found.chance))[self._rows]
        place = sizes.cumsum() - sizes + (sizes / (1 + odds**side)).astype(int)
        for outcome, ordered in outcomes:
            over = side * (outcome - ordered[place][cell])
            losses.append(weight * np.maximum((1 - 1 / odds) * over, (1 - odds) * over))
        parts = np.bincount(
            found.sample.cluster[self._rows], min(losses, key=np.sum), len(found.parts)
        )
        wider = found.reach(self.confidence, found.parts - side * parts) - found.reach(
            self.confidence
        )
        return float(parts.sum() + max(wider, 0))

    def widening(self, odds: float) -> tuple[float, float]:
        return self.loss(odds), self.loss(odds, -1)

    def tipping(self, bound: float) -> float:
        """The odds at which `bound`, which allows for none, reaches 0."""
        if bound <= 0 or self.loss(MOST_ODDS) <= bound:
            return 1.0 if bound <= 0 else MOST_ODDS
        return float(brentq(lambda odds: self.loss(odds) - bound, 1, MOST_ODDS, rtol=1e-3))


def strongest_logged(practice: Practice, situations: Situations) -> tuple[str, float] | None:
    """The variable that moves the odds of a decision most, and by how much in its top tenth."""
    rng = np.random.default_rng(0)
    some = situations.take(rng.integers(len(situations), size=ROWS))
    used = set(practice.expansion.column[practice.terms].ravel().tolist()) & set(
        range(len(practice.space))
    )

    def log_odds(chances: Floats) -> Floats:
        chances = chances.clip(0.01, 0.99)
        return np.log(chances / (1 - chances))

    def moved(x: int) -> float:
        blind = some.take(np.tile(np.arange(ROWS), SHUFFLES))
        donors = rng.integers(ROWS, size=ROWS * SHUFFLES)
        blind.codes[:, x], blind.values[:, x] = some.codes[donors, x], some.values[donors, x]
        without = practice.at(blind).reshape(SHUFFLES, ROWS, -1).mean(axis=0)
        return float(np.exp(np.quantile(np.abs(seen - log_odds(without)).max(axis=1), 0.9)))

    seen = log_odds(practice.at(some))
    strength = np.abs(practice.weights).max(axis=1)
    ranked = sorted(
        used,
        key=lambda x: -strength[(practice.expansion.column[practice.terms] == x).any(axis=1)].sum(),
    )
    found = [(practice.space.names[x], moved(x)) for x in ranked[:COLUMNS]]
    return max(found, key=lambda pair: pair[1], default=None)
