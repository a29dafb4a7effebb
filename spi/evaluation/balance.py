"""Two guards against a pattern that both models of the log's check miss.

Such a pattern leaves errors δ that the state still foretells. If today's practice follows it too,
the weights fail to balance it, and it passes for the action's effect. So a forest's guess at the
reward is a column of the fit. Of what is left in δ another finds only a part, and the bias that
this part causes is scaled up to all of δ's variance (as Oster 2019 scales to R²).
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


def prognosis(sample: Decisions, rng: np.random.Generator) -> Floats:
    """The reward (situation,) that the state foretells, by trees blind to the row's episode."""
    rows = rng.permutation(np.flatnonzero(~np.isnan(sample.reward[: sample.real])))[:ROWS]
    if not len(rows):
        return np.zeros(len(sample.situations))
    inputs = _ranks(sample.situations.values)
    forest, guess = Forest.of(inputs[rows], sample.reward[rows, None], sample.cluster[rows], rng)
    found = forest(inputs)
    found[rows] = guess
    return found[:, 0]


def foretold(sample: Decisions, error: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """The part of `error` (decision,) that the state foretells, and how far to scale it up."""
    rows, found = rng.permutation(sample.real)[:ROWS], np.zeros(len(sample))
    inputs = _ranks(sample.situations.values[rows])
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


def _ranks(values: Floats) -> Floats:
    return pd.DataFrame(values).rank().fillna(-1).to_numpy()


def _z(cluster: Ints, terms: Floats) -> float:
    totals = sums(cluster, terms)
    return float(totals.mean() * len(totals) ** 0.5 / totals.std()) if totals.std() else 0.0
