"""The verdict on a policy, whoever made it. docs/bound.md gives the reasons.

The log's own estimate bounds the gain, unless the log is too small to check a model that passed its
tests. The model's bound then stands, lowered by as much of the log's dissent as is not noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.common.settings import number
from fdbn.errors import InputError
from fdbn.policy import Policy, completed
from spi.beliefs.holes import FencedSupport
from spi.evaluation.confounding import Sensitivity
from spi.evaluation.in_model import ModelEvaluator
from spi.evaluation.logged import LogEstimate, LogEvaluator
from spi.improvement.hint import Hint
from spi.improvement.margin import charge, exposure, lower_bound, margin

CHOOSING_DRAWS = 16
BOUNDING_DRAWS = 48
# A gain this small beside the rewards that it is made of is rounding.
ROUNDING = 1e-6
# Before the log's check, a model's error is taken to spread over this part of its claim.
MODEL_ERROR = 0.4
# A log whose evidence on a policy is worth this many episodes must bear the bound itself.
MANY_EPISODES = 100
# What is left of a bound that rests on fitted values far ahead, or on the edge of a hole.
KEPT = 0.85


@dataclass(frozen=True)
class Standard:
    """How sure a bound must be, and how far something unlogged may move the odds of a decision."""

    confidence: float = 0.95
    hidden_odds: float = 1.0

    def __post_init__(self) -> None:
        if not 0.5 <= number("confidence", self.confidence) < 1:
            raise InputError(
                f"The confidence is {self.confidence}. It must be at least 0.5 and below 1."
            )
        if number("hidden_odds", self.hidden_odds) < 1:
            raise InputError(f"The hidden odds are {self.hidden_odds}. They must be 1 or more.")


@dataclass(frozen=True, eq=False)
class Candidate:
    """A `policy` with its cross-fitted `check`, if it was learned from this log fold by fold."""

    policy: Policy
    check: LogEstimate | None = None


@dataclass(frozen=True, eq=False)
class Certificate:
    """A `policy`'s expected `gain`, between one-sided bounds that `hidden` causes widen.

    `model_gain` is the claim of the networks or of fitted Q, and `check` the log's own estimate.
    """

    policy: Policy
    gain: float
    low: float
    high: float
    hidden: tuple[float, float]
    evidence: Literal["log", "model"]
    model_gain: float
    check: LogEstimate
    planner: str
    baseline_value: float
    policy_value: float

    @property
    def bound(self) -> float:
        return self.low - self.hidden[0]

    @property
    def ceiling(self) -> float:
        return self.high + self.hidden[1]

    @property
    def rounding(self) -> float:
        sample = self.check.sample
        return ROUNDING * float(
            sample.weight @ (np.abs(np.nan_to_num(sample.reward)) + 1e-6 * abs(sample.offset))
        )

    @property
    def accepted(self) -> bool:
        return self.bound > self.rounding


def certify(
    candidates: Sequence[Candidate],
    checker: LogEvaluator,
    model: ModelEvaluator | None,
    standard: Standard,
) -> Certificate:
    """The verdict on the candidate that is safest in the `model` or, with none, on the first."""
    beliefs, confidence, best, check = checker.beliefs, standard.confidence, candidates[0], None
    if model:
        place, claim, bounds = _in_model([c.policy for c in candidates], model, confidence)
        best = candidates[place]
        check = model.check(best.policy) if beliefs.trusted else None
    check = best.check or check or checker.check(best.policy)
    sure = beliefs.objective.horizon == 1 and not isinstance(
        beliefs.practice.support, FencedSupport
    )
    low, high = (check.bound(confidence, side) for side in (-1, 1))
    if not sure:
        low, high = low * (KEPT if low > 0 else 1 / KEPT), high * (KEPT if high < 0 else 1 / KEPT)
    hidden = Sensitivity(check, confidence).widening(standard.hidden_odds)
    value = check.sample.value
    found = Certificate(
        best.policy,
        check.gain,
        low,
        high,
        hidden,
        "log",
        check.direct,
        check,
        "fitted-q",
        value,
        value + check.gain,
    )
    if model is None:
        return found

    value = model.value(best.policy, beliefs.learned)
    learned = float(model.gains([best.policy], beliefs.learned)[0])
    prior, noise = (MODEL_ERROR * claim) ** 2, check.spread**2
    dissent = (check.gain - claim) * prior / (prior + noise) if prior else 0.0
    least = min(bounds[0], learned) + min(dissent, 0)
    most = max(bounds[1], learned) + max(dissent, 0)
    if beliefs.trusted and beliefs.objective.horizon != 1 and check.clusters < MANY_EPISODES:
        found = replace(found, low=least, high=most, evidence="model")
    else:
        found = replace(found, low=min(least, low), high=max(most, high))
    found = replace(found, baseline_value=value - learned, policy_value=value)
    return replace(found, gain=claim + min(dissent, 0), model_gain=claim, planner=model.name)


def _in_model(
    policies: Sequence[Policy], model: ModelEvaluator, confidence: float
) -> tuple[int, float, tuple[float, float]]:
    """The policy with the best margin, and its mean gain and bounds on draws that had no say."""
    beliefs = model.beliefs
    states, visits = beliefs.state_visits
    mean, spread = model.advantages(states)
    hint = Hint.of(mean, spread, beliefs.baseline(states), visits.sum(axis=1))
    price, plain = (charge(secrets, beliefs.given is None) for secrets in (hint.secrets, 0))
    today = visits / np.maximum(visits.sum(axis=1, keepdims=True), 1e-300)
    exposed = [exposure(completed(policy(states), today), visits, spread) for policy in policies]

    def safety(gains: Floats, exposed: float) -> float:
        return margin(gains, price * exposed, confidence)

    def merit(gains: Floats, exposed: float) -> tuple[bool, float]:
        # The baseline's secrets decide who passes. Among those, they would only cost gain.
        return safety(gains, exposed) > 0, margin(gains, plain * exposed, confidence)

    best = 0
    if len(policies) > 1:
        tried = model.drawn_gains(policies, CHOOSING_DRAWS, "Comparing policies")
        best = max(range(len(policies)), key=lambda k: merit(tried[k], exposed[k]))
    [gains] = model.drawn_gains([policies[best]], BOUNDING_DRAWS, "Bounding the gain")
    low, high = (
        side * lower_bound(safety(side * gains, exposed[best]), side * gains, exposed[best])
        for side in (1, -1)
    )
    return best, float(gains.mean()), (low, high)
