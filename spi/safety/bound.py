"""The lower bound on a policy's gain. docs/bound.md gives its reasons and its measured coverage.

Under a baseline that knows nothing, the draws' own quantile is about right. A good baseline is
better in the real world than in the draws, exactly where the data are unsure. So the bound also
marks down the part of the gain that comes from overruling the baseline on unsure advantages.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fdbn.arrays import Floats

# The margins below were set by simulation, on other seeds than those of the published coverage.
WIDENING = 1.2
KEPT = 0.9
DECAY = 2.5


@dataclass(frozen=True)
class Guesswork:
    """`unsure` is the gain owed to unsure advantages; `penalty` is what is taken off for it."""

    unsure: float
    penalty: float

    @classmethod
    def of(
        cls, policy: Floats, visits: Floats, mean: Floats, spread: Floats, estimated: bool
    ) -> "Guesswork":
        """From `policy`, the baseline's `visits` and the advantages, all (state, action)."""
        moved = policy * visits.sum(axis=1, keepdims=True) - visits
        doubt = spread**2 / (spread**2 + mean**2 + 1e-300)
        unsure = max(float((moved * mean * doubt).sum()), 0)
        return cls(unsure, unsure * (2 if estimated else 0.5))


def lower_bound(gains: Floats, guesswork: Guesswork, confidence: float) -> float:
    """A bound from a policy's `gains` (draw,)."""
    draws, mean = len(gains), gains.mean()
    # Gains are skewed, and only their lower side matters.
    downside = np.sqrt(2 * (np.minimum(gains - mean, 0) ** 2).sum() / (draws - 1))
    bound = mean - WIDENING * stdtrit(draws - 1, confidence) * downside - guesswork.penalty
    return float(bound * KEPT * np.exp(-DECAY * guesswork.unsure / mean) if bound > 0 else bound)
