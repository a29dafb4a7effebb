"""What Theorem 1 of Simão and Spaan (2019) says about a result.

If every known pair's next-state distribution is within ε of the truth in L1, which holds with
probability 1 − δ when the thresholds were derived from (ε, δ), then Π_b's policy is at most

    ζ = 4·ε·V_max / (1 − γ) − gain,   V_max = max|R| / (1 − γ)

worse than the baseline, where `gain` is its improvement in the estimated model.
"""

from typing import TypedDict

import numpy as np

from fdbn.learners.kwik.thresholds import RISK, samples_needed
from fdbn.model import Model
from fdbn.rewards import Rewards


class Guarantee(TypedDict):
    guaranteed: bool
    accuracy: float | None
    risk: float | None
    v_max: float
    zeta: float
    vacuous: bool
    min_count_to_prove_gain: int | None
    message: str


def largest_value(rewards: Rewards, discount: float) -> float:
    """V_max, from each reward term's extremes under each action."""
    highest = sum((term.table.max(axis=1) for term in rewards.terms), np.zeros(1))
    lowest = sum((term.table.min(axis=1) for term in rewards.terms), np.zeros(1))
    return float(max(highest.max(), -lowest.min())) / (1 - discount)


def zeta(accuracy: float, v_max: float, discount: float, gain: float) -> float:
    """ζ: the most that the policy can lose against the baseline. Below 0, a proven gain."""
    return 4 * accuracy * v_max / (1 - discount) - gain


def min_count_for(model: Model, accuracy: float, risk: float = RISK) -> int:
    """The count threshold that the theory asks for, were the model's structure known to be true."""
    space = model.space
    if model.details.get("learner") == "flat":
        return samples_needed(accuracy, space.size, space.size * len(model.actions), risk)
    parameters = sum(cpd.table.size for cpds in model.cpds for cpd in cpds)
    return samples_needed(accuracy / len(space), max(space.sizes), parameters, risk)


def guarantee(
    model: Model, rewards: Rewards, discount: float, gain: float, applies: bool = True
) -> Guarantee:
    """The `guarantee` entry of a summary.

    `applies` says that the method was Π_b and that the baseline and rewards were given, as the
    theorem assumes. Without derived thresholds ε is taken as 2, the largest L1 distance.
    """
    derived = model.details.get("derived_from")
    accuracy = derived["accuracy"] if derived else 2.0
    v_max = largest_value(rewards, discount)
    loss = zeta(accuracy, v_max, discount, gain)
    # The accuracy at which the bound would prove this gain to be no loss.
    enough = gain * (1 - discount) / (4 * v_max) if v_max else 0
    needed = (
        min_count_for(model, enough, derived["risk"] if derived else RISK)
        if enough > 1e-12
        else None
    )
    if not derived:
        message = "No guarantee: the thresholds were not derived from an accuracy and a risk."
    elif not applies:
        message = "No guarantee: the theorem needs the spibb method, a baseline and a reward table."
    else:
        claim = f"loses at most {loss:.4g}" if loss > 0 else f"gains at least {-loss:.4g}"
        message = (
            f"If the learner's assumptions hold, then with probability {1 - derived['risk']:.4g} "
            f"the policy {claim} against the baseline."
        )
        if loss >= 2 * v_max:
            message += f" That says nothing, since no policy can lose more than {2 * v_max:.4g}."
    return {
        "guaranteed": bool(derived and applies),
        "accuracy": derived["accuracy"] if derived else None,
        "risk": derived["risk"] if derived else None,
        "v_max": v_max,
        "zeta": loss,
        "vacuous": bool(loss >= 2 * v_max),
        "min_count_to_prove_gain": needed,
        "message": message,
    }
