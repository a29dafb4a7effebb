"""What action values are regressed on."""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.regression import Expansion
from fdbn.situations import Situations

# Today's chances of this many actions become columns, if they vary by this much.
SCORES, VARYING = 5, 0.03


@dataclass(frozen=True, eq=False)
class Predictors:
    """The columns of an action-value regression: the state, and the `scored` actions' chances.

    With today's chances among the columns, a pattern that drives decisions cannot pass for their
    effect.
    """

    expansion: Expansion
    scored: Ints

    @classmethod
    def of(cls, plain: Expansion, today: Floats) -> "Predictors":
        spread = today.std(axis=0)
        scored = np.argsort(-spread)[: min(SCORES, len(spread) - 1, (spread > VARYING).sum())]
        scores = Expansion.of(today[:, scored], [True] * len(scored))
        return cls(Expansion(plain.curves + scores.curves), scored)

    def __call__(self, situations: Situations, today: Floats, needed: Ints | None = None) -> Floats:
        table = np.column_stack([situations.values, today[:, self.scored]])
        return self.expansion(table, needed)
