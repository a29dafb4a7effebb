"""Guards against a pattern that both models of the log's check miss.

Such a pattern leaves errors that the state still foretells. If today's practice follows it too, the
weights fail to balance it, and it passes for the action's effect. A forest finds only part of it.
What it finds in the reward's errors becomes a column of the fit, and some of the bias is taken to
remain. The bias of what it finds in δ is scaled up to all of δ's variance (after Oster 2019).
"""

import numpy as np

from fdbn.common.arrays import Floats, Ints, sums
from fdbn.learners.forest import Forest
from spi.beliefs.decisions import Decisions

ROWS = 20_000
# The z at which the forest is taken to have found something, and the weights to miss it.
FOUND, MISSED = 3.0, 1.5
MOST_SCALE = 10
REMAINING = 0.5


def guessed(sample: Decisions, target: Floats, rng: np.random.Generator) -> Floats:
    """A forest's guess (situation,) at `target` (decision,), by trees blind to the episode."""
    rows = rng.permutation(np.flatnonzero(~np.isnan(target[: sample.real])))[:ROWS]
    inputs = sample.ranks
    forest, blind = Forest.of(inputs[rows], target[rows, None], sample.cluster[rows], rng)
    guess, others = np.empty(len(inputs)), np.setdiff1d(np.arange(len(inputs)), rows)
    guess[rows], guess[others] = blind[:, 0], forest(inputs[others])[:, 0]
    return guess


def foretold(sample: Decisions, guess: Floats, error: Floats) -> Floats:
    """The part of `error` (decision,) that `guess` foretells, if it plainly does."""
    guess, error = (np.nan_to_num(x[: len(sample)] - np.nanmean(x)) for x in (guess, error))
    found = _z(sample.cluster, guess * error) > FOUND
    return guess * (guess @ error) / (guess @ guess) if found else 0 * guess


def scaled_up(pattern: Floats, error: Floats) -> Floats:
    return pattern * min(error.var() / max(pattern.var(), 1e-300), MOST_SCALE)


def bias(sample: Decisions, pattern: Floats, moved: Floats) -> float:
    """What the `pattern` may add to an estimate whose weights `moved` (decision,) from today's."""
    terms = moved * pattern
    return float(terms.sum()) if abs(_z(sample.cluster, terms)) > MISSED else 0.0


def _z(cluster: Ints, terms: Floats) -> float:
    totals = sums(cluster, terms)
    return float(totals.mean() * len(totals) ** 0.5 / totals.std()) if totals.std() else 0.0
