"""A test of the log's check itself, for a pattern that both of its models miss.

Such a pattern leaves errors δ that the state still foretells. If today's practice follows it too,
the weights fail to balance it, and it passes for the action's effect. A forest finds only part of
it, so the bias that this part causes is scaled up to all of δ's variance (as Oster 2019 scales to
R²).
"""

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints, sums
from fdbn.learners.forest import Forest
from spi.beliefs.decisions import Decisions

ROWS = 20_000
# The z at which the forest is taken to have found something, and the weights to miss it.
FOUND, MISSED = 3.0, 1.5
MOST_SCALE = 10


def foretold(sample: Decisions, error: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """The part of `error` (decision,) that the state foretells, and how far to scale it up."""
    rows, found = rng.permutation(sample.real)[:ROWS], np.zeros(len(sample))
    inputs = pd.DataFrame(sample.situations.values[rows]).rank().fillna(-1).to_numpy()
    guess = Forest.of(inputs, error[rows, None], sample.cluster[rows], rng)[1][:, 0]
    guess, seen = guess - guess.mean(), error[rows] - error[rows].mean()
    if _z(sample.cluster[rows], guess * seen) < FOUND:
        return found, 0.0
    fitted = guess * (guess @ seen) / (guess @ guess)
    found[rows] = fitted * len(sample) / len(rows)
    return found, float(min(seen.var() / fitted.var(), MOST_SCALE))


def bias(sample: Decisions, pattern: tuple[Floats, float], moved: Floats) -> float:
    """What the `pattern` may add to an estimate whose weights `moved` (decision,) from today's."""
    terms = moved * pattern[0]
    return float(terms.sum() * pattern[1]) if abs(_z(sample.cluster, terms)) > MISSED else 0.0


def _z(cluster: Ints, terms: Floats) -> float:
    totals = sums(cluster, terms)
    return float(totals.mean() * len(totals) ** 0.5 / totals.std()) if totals.std() else 0.0
