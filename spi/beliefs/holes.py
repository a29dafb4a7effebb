"""Support where today's practice keeps an action out of a whole region.

An estimate blurs the edge of such a hole, and the far side may be ruinous. So the action opens only
where its score is as high as in most of its real uses, and well inside their straight outline.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.learners.logistic import logistic
from fdbn.learners.regression import Expansion
from fdbn.situations import Situations
from spi.constraints import USES, Support

# A hole would have had this many uses, and has at most this many strays.
HOLE, STRAYS = 8, 1
# Beside a hole the floor is this quantile of the uses' scores, or this part of their median.
EDGE, PLATEAU = 0.2, 0.75
# A slanted fence leaves out this many times the root of the number of uses, as its angle is unsure.
SLANT = 2.5


@dataclass(frozen=True, eq=False)
class FencedSupport(Support):
    """An action also needs its `fence` (action,) by a logistic model of the features in `lines`."""

    expansion: Expansion
    lines: Ints
    weights: Floats
    fence: Floats

    def opens(self, chances: Floats, situations: Situations | None = None) -> Bools:
        if situations is None:
            return super().opens(chances)
        features = self.expansion(situations.table(len(self.expansion.curves)), self.lines)
        straight = softmax(features[:, self.lines] @ self.weights, axis=1)
        return super().opens(chances) & (straight >= self.fence)


def fenced(
    support: Support,
    scores: Floats,
    taken: Ints,
    expansion: Expansion,
    features: Floats,
    lines: Ints,
) -> Support:
    """`support`, drawn back from any hole in the `scores` (row, action) of the actions `taken`."""
    weights = logistic(features[:, lines], taken, scores.shape[1])
    straight = softmax(features[:, lines] @ weights, axis=1)
    floor, fence = support.floor.copy(), np.zeros(scores.shape[1])
    for action in np.flatnonzero(np.bincount(taken) >= USES):
        uses = np.sort(scores[taken == action, action])
        inside, near = (scores[:, action] < uses[k] for k in (STRAYS, USES - 1))
        if straight[inside, action].sum() > HOLE:
            floor[action] = max(
                uses[USES - 1], min(np.quantile(uses, EDGE), PLATEAU * np.median(uses))
            )
            share = min(SLANT / len(uses) ** 0.5, EDGE) * (len(lines) > 2)
            fence[action] = np.quantile(straight[taken == action, action], share) * (1 - 1e-9)
        elif inside.sum() * USES > HOLE * (near & ~inside).sum():
            # The straight model expects the hole, so its edge is known, and is not to be passed.
            floor[action] = uses[USES - 1]
    if not fence.any():
        return Support(support.baseline, floor)
    return FencedSupport(support.baseline, floor, expansion, lines, weights, fence)
