"""Support where today's practice keeps an action out of a whole region.

An estimate blurs the edge of such a hole, and the far side may be ruinous. So the action opens only
where its score is as high as in most of its real uses, and well inside any straight edge to them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, softmax

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.learners.logistic import logistic
from fdbn.learners.regression import Expansion
from fdbn.learners.regression.expansion import LINE
from fdbn.situations import Situations
from spi.constraints import USES, Support

# A hole would have had this many uses, and has at most this many strays.
HOLE, STRAYS = 8, 1
# Beside a hole the floor is this quantile of the uses' scores, or this part of their median.
EDGE, PLATEAU = 0.2, 0.75
# A slanted fence leaves out this many times the root of the number of uses, as its angle is unsure.
SLANT = 2.5
# Each column that an edge may lean on lets chance leave about this many more uses outside.
LEANING = 2
# The prior spread of an edge's slopes, and the rows that all actions' edges are fitted on.
STEEP, ROWS = 8, 20_000


@dataclass(frozen=True, eq=False)
class FencedSupport(Support):
    """An action also needs the features in `lines` times its `slopes` to be 0 or more."""

    expansion: Expansion
    lines: Ints
    slopes: Floats

    def opens(self, chances: Floats, situations: Situations) -> Bools:
        features = self.expansion(situations.table(len(self.expansion.curves)), self.lines)
        return super().opens(chances, situations) & (features[:, self.lines] @ self.slopes >= 0)

    def depends_on(self) -> tuple[int, ...]:
        return (*super().depends_on(), *self.expansion.column[self.lines].tolist())


def fenced(
    support: Support,
    scores: Floats,
    taken: Ints,
    expansion: Expansion,
    features: Floats,
    lines: Ints,
) -> Support:
    """`support`, drawn back from any hole in the `scores` (row, action) of the actions `taken`.

    `lines` are the straight features of the columns that the scores turn on, the constant first.
    """
    weights = logistic(features[:, lines], taken, scores.shape[1])
    straight = softmax(features[:, lines] @ weights, axis=1)
    floor, slopes = support.floor.copy(), np.zeros((features.shape[1], scores.shape[1]))
    # In a small log a hole may be too faint for its columns to have been found.
    offers = {tuple(lines), tuple(np.union1d(lines, np.flatnonzero(expansion.shape == LINE)))}
    common = np.flatnonzero(np.bincount(taken) >= USES)
    for action in common:
        used, own = taken == action, scores[:, action]
        uses = np.sort(own[used])
        if straight[own < uses[STRAYS], action].sum() > HOLE:
            plateau = min(np.quantile(uses, EDGE), PLATEAU * np.median(uses))
            floor[action] = max(uses[USES - 1], plateau)
        elif _missing(own, used) > HOLE:
            # The straight model expects the hole, so its edge is known, and is not to be passed.
            floor[action] = uses[USES - 1]
        most, every = float(HOLE), len(taken) * len(common) // ROWS + 1
        for offer in map(list, sorted(offers, key=len)):
            missing, fence = _fence(features[:, offer], used, every)
            if missing > most:
                most, slopes[offer, action] = missing, fence
    if not slopes.any():
        return Support(support.baseline, floor)
    kept = np.flatnonzero(slopes.any(axis=1))
    return FencedSupport(support.baseline, floor, expansion, kept, slopes[kept])


def _missing(score: Floats, used: Bools) -> float:
    """The uses that the rows below all but the strays would have had, at the rate just above."""
    edge, near = np.sort(score[used])[[STRAYS, USES - 1]]
    return float(USES * (score < edge).sum() / ((score >= edge) & (score <= near)).sum())


def _fence(lines: Floats, used: Bools, every: int) -> tuple[float, Floats]:
    """The uses missing past the likeliest straight edge, beyond chance, and a fence inside it."""
    columns, seen = lines.shape[1] - 1, used[::every].sum()
    if not columns or seen < USES:
        return 0.0, lines[0]
    slopes = _edge(lines[::every], used[::every])
    score = lines @ slopes
    slopes[0] -= np.quantile(score[used], min(SLANT / seen**0.5, EDGE) * (columns > 1)) - 1e-9
    return _missing(score, used) - LEANING * (columns - 1), slopes


def _edge(lines: Floats, used: Bools) -> Floats:
    """The slopes of the best fit of rate · expit(lines · slopes). A plain logistic has no edge."""
    from scipy.optimize import minimize

    def loss(point: Floats) -> tuple[float, Floats]:
        rate, score = point[0], lines @ point[1:]
        log_chance = log_expit(rate) + log_expit(score)
        against = 1e-12 - np.expm1(log_chance)
        fit, pull = np.where(used, log_chance, np.log(against)), np.where(used, 1, 1 - 1 / against)
        slope = np.r_[pull.sum() * expit(-rate), pull * expit(-score) @ lines]
        return point @ point / STEEP**2 / 2 - fit.sum(), point / STEEP**2 - slope

    towards = (used - used.mean()) @ lines[:, 1:]
    start = np.r_[0, 3, 3 * towards / (np.linalg.norm(towards) or 1)]
    return minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-5).x[1:]
