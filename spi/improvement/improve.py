"""`improve`: from a log to a policy, by the default method or by a paper's."""

from typing import Any

import numpy as np

from fdbn.common.registry import resolve, settings_of
from fdbn.common.settings import number, whole
from fdbn.errors import InputError, unknown
from fdbn.learners import Learner, Posterior, default_learner, make_learner, seeded
from fdbn.policy import Policy
from fdbn.reading import LOG_OPTIONS, read_inputs
from spi.beliefs.beliefs import Beliefs
from spi.improvement.certify import certify
from spi.improvement.network_plans import network_plans
from spi.improvement.summarise import summarise
from spi.improvement.unverified import unverified
from spi.listed_states import PLANNERS
from spi.methods import METHODS, Method, make_method
from spi.objective import Objective
from spi.results.change import needs_data
from spi.results.result import Result
from spi.results.summary import Choices, Figures

CONFIDENCE = 0.95


def improve(
    log: Any,
    baseline: Any = None,
    rewards: Any = None,
    *,
    discount: float = 0.99,
    learner: str | type[Learner] | Learner | None = None,
    method: str | type[Method] | Method | None = None,
    confidence: float = CONFIDENCE,
    seed: int = 0,
    planner: str = "auto",
    **options: Any,
) -> Result:
    """Find a policy that is better than the one that made `log`, or say to keep that one.

    `log` is a `Log`, a path or a DataFrame. `baseline` is a policy table or "uniform", and
    `rewards` one or more reward tables; either is learned from the log if left out. With the
    default learner and no `method`, a new policy is returned only if its gain is above 0 at
    `confidence`. Otherwise the method's policy is returned as `unverified`. `planner` can force
    "exact" or "approximate" planning. Other `options` go to the reader, learner or method.
    """
    objective = Objective(discount)
    check_settings(confidence, planner)
    seed = whole("seed", seed, 0)
    options = {name: value for name, value in options.items() if value is not None}
    reading = {name: options.pop(name) for name in LOG_OPTIONS if name in options}
    # Any method's option is passed to the chosen one, so that a misfit is reported as such.
    takes = {o for m in (*METHODS, method) for o in settings_of(resolve("method", m, METHODS))}
    for_method = {name: options.pop(name) for name in sorted(takes) if name in options}
    learner = learner or default_learner(options)
    chosen = make_learner(learner, **options, **seeded(learner, seed))
    verified = method is None and isinstance(chosen, Posterior)
    planning = make_method(method or "spibb", **for_method)
    if not verified and (confidence != CONFIDENCE or planner == "approximate"):
        raise InputError(
            f"{'planner' if confidence == CONFIDENCE else 'confidence'} is for the default learner "
            "and method. A paper's plans exactly, and checks no bound. Leave one or the other out."
        )

    rng = np.random.default_rng(seed)
    beliefs = Beliefs.of(read_inputs(log, baseline, rewards, **reading), chosen, objective, rng)
    policy, figures = (
        _verified(beliefs, confidence, planner, rng) if verified else unverified(beliefs, planning)
    )
    way = "default" if verified else _name(method or "spibb")
    choices = Choices(learner=_name(learner), method=way, seed=seed)
    return summarise(beliefs, policy, figures, choices)


def check_settings(confidence: float = CONFIDENCE, planner: str = "auto") -> None:
    if not 0.5 <= number("confidence", confidence) < 1:
        raise InputError(f"The confidence is {confidence}. It must be at least 0.5 and below 1.")
    if planner not in PLANNERS:
        raise unknown("planner", planner, PLANNERS)


def _verified(
    beliefs: Beliefs, confidence: float, planner: str, rng: np.random.Generator
) -> tuple[Policy | None, Figures]:
    policies, evaluator = network_plans(beliefs, planner, rng)
    found = certify(policies, evaluator, confidence)
    return found.policy if found.accepted else None, {
        "verdict": "improved" if found.accepted else "keep-baseline",
        "reason": found.reason,
        "baseline_value": found.baseline_value,
        "policy_value": found.policy_value if found.accepted else found.baseline_value,
        "expected_gain": found.gain if found.accepted else 0.0,
        "improvement_lower_bound": found.bound if found.accepted else min(found.bound, 0.0),
        "confidence": confidence,
        "planner": evaluator.name,
        "assumptions": beliefs.findings,
        "needs_data": needs_data(beliefs.log, beliefs.support, evaluator.advantages),
    }


def _name(choice: object) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", type(choice).__name__)
