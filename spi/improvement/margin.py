"""The lower bound on a policy's gain. docs/bound.md gives its reasons and its measured coverage.

Under a baseline that knows nothing, the draws' own quantile is about right. A good baseline is
better in the real world than in the draws, exactly where the data are unsure. So the bound also
charges a policy for its *exposure*: how much it overrules the baseline on unsure advantages.
"""

import numpy as np
from scipy.special import stdtrit

from fdbn.common.arrays import Floats

# These were set by simulation, on other seeds than those of the published coverage.
WIDENING = 1.2
CHARGE = 0.4
CHARGE_WHEN_ESTIMATED = 1.0
CHARGE_FOR_SECRETS = 3.0
KEPT = 0.9
DECAY = 2.25


def exposure(policy: Floats, visits: Floats, spread: Floats) -> float:
    """The decisions that `policy` moves from the baseline's `visits`, each times its `spread`.

    All three are (state, action).
    """
    moved = policy * visits.sum(axis=1, keepdims=True) - visits
    return float((np.abs(moved) * spread).sum() / 2)


def charge(secrets: float, estimated: bool) -> float:
    """The price of exposure. `secrets` is how decided the baseline is, for reasons not seen."""
    return max(CHARGE + CHARGE_FOR_SECRETS * secrets, CHARGE_WHEN_ESTIMATED * estimated)


def margin(gains: Floats, charged: float, confidence: float) -> float:
    """How safely above 0 the `gains` (draw,) are. A policy is accepted if this is positive."""
    draws, mean = len(gains), gains.mean()
    # Gains are skewed, and only their lower side matters.
    downside = np.sqrt(2 * (np.minimum(gains - mean, 0) ** 2).sum() / (draws - 1))
    return float(mean - WIDENING * stdtrit(draws - 1, confidence) * downside - charged)


def lower_bound(safety: float, gains: Floats, exposed: float) -> float:
    """The bound to report for a margin of `safety`: the sign of a gain is surer than its size."""
    return float(safety * KEPT * np.exp(-DECAY * exposed / gains.mean())) if safety > 0 else safety
