"""Choosing among policies, whoever made them, and the lower bound that accepts or refuses one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.errors import listing
from fdbn.policy import Policy
from spi.evaluation.in_model import ModelEvaluator
from spi.improvement.margin import exposure, lower_bound, margin
from spi.improvement.open_bins import overreach

CHOOSING_DRAWS = 16
BOUNDING_DRAWS = 48
# A gain this small beside the values themselves is rounding.
ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Certificate:
    """The best `policy`, with its `gain`, the lower `bound` on it, and both policies' values."""

    policy: Policy
    accepted: bool
    reason: str
    gain: float
    bound: float
    baseline_value: float
    policy_value: float


def certify(
    policies: Sequence[Policy], evaluator: ModelEvaluator, confidence: float
) -> Certificate:
    """Pick the policy with the best margin, then bound it on draws that had no say."""
    beliefs = evaluator.beliefs
    states, visits = beliefs.decisions
    spread = evaluator.advantages(states)[1]
    exposed = [exposure(policy(states), visits, spread) for policy in policies]

    def safety(gains: Floats, exposed: float) -> float:
        return margin(gains, exposed, confidence, estimated=beliefs.given is None)

    tried = evaluator.drawn_gains(policies, CHOOSING_DRAWS, "Comparing policies")
    best = int(np.argmax(list(map(safety, tried, exposed))))
    policy = policies[best]
    [gains] = evaluator.drawn_gains([policy], BOUNDING_DRAWS, "Bounding the gain")
    value = evaluator.value(policy, beliefs.learned)
    gain = float(evaluator.gains([policy], beliefs.learned)[0])
    within = min(lower_bound(safety(gains, exposed[best]), gains, exposed[best]), gain)
    beyond = overreach(evaluator, beliefs, policy, gain)
    bound = within - sum(beyond.values())
    rounding = ROUNDING * max(abs(value), abs(value - gain))

    if bound > rounding:
        reason = f"The new policy beats the baseline with {confidence:.0%} confidence."
    elif within > rounding:
        reason = (
            f"A change looks better, but only by pushing {listing(beyond)} further into an outer "
            "bin than the log goes."
        )
    elif not all(finding["handled"] for finding in beliefs.findings):
        reason = "The log breaks an assumption of the model, and no gain is large enough to trust."
    elif evaluator.gains(policies[:1], beliefs.learned)[0] <= rounding:
        reason = "No change that the log supports looks better than the baseline."
    else:
        reason = "A change looks better, but the log is too small to rule out a loss."
    mean = float(gains.mean())
    return Certificate(policy, bound > rounding, reason, mean, bound, value - gain, value)
