"""`assess`: what given policies would have earned, by the evaluators that judge `improve`'s."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from fdbn.common.progress import track, working
from fdbn.common.settings import whole
from fdbn.errors import InputError, blaming
from fdbn.learners import make_learner
from fdbn.policy import Policy, completed
from fdbn.reading import read_inputs
from spi import schedules
from spi.beliefs.beliefs import Beliefs
from spi.evaluation.exact import ExactEvaluator, tabulated
from spi.evaluation.logged import LogEvaluator
from spi.improvement.certify import Candidate, Certificate, Standard, certify
from spi.improvement.explain import unsupported_places
from spi.improvement.summarise import change_from_today, data_of
from spi.improvement.unknown import UNSUPPORTED, allowing_for_unknown, unsupported
from spi.improvement.verified import log_check
from spi.objective import Objective
from spi.results.assessment import Assessment
from spi.results.loading import any_policy
from spi.results.summary import Assessed

CONTRADICTED = 0.99


@working("Assessing")
def assess(
    log: Any,
    policy: Any,
    baseline: Any = None,
    rewards: Any = None,
    *,
    discount: float = 0.99,
    horizon: int | None = None,
    confidence: float = 0.95,
    hidden_odds: float = 1.0,
    seed: int = 0,
    **options: Any,
) -> Assessment:
    """Estimate what `policy` gains over the practice that made `log`, with a two-sided interval.

    A policy is a policy table, a result or its folder, an action's name, a rules file, or a
    function from a DataFrame of states to actions or probabilities. A dict of named policies
    compares them. The other arguments are as in `improve`, and `options` go to the reader.
    """
    objective, standard = Objective(discount, horizon), Standard(confidence, hidden_odds)
    named = dict(policy) if isinstance(policy, Mapping) else {name_of(policy): policy}
    if not named:
        raise InputError("No policy was given. Give at least one.")
    options = {name: value for name, value in options.items() if value is not None}
    inputs = read_inputs(log, baseline, rewards, **options)
    beliefs = Beliefs.of(inputs, make_learner(seed=whole("seed", seed, 0)), objective, seed)
    policies = {}
    for name, source in named.items():
        with blaming(f"In the policy {name!r}") if len(named) > 1 else nullcontext():
            policies[str(name)] = any_policy(source, beliefs.log)
    evaluator = LogEvaluator(beliefs)
    found = {
        name: _assessed(policies[name], evaluator, standard)
        for name in track(policies, "Assessing")
    }
    return Assessment(found, isinstance(policy, Mapping))


def name_of(policy: Any) -> str:
    if isinstance(policy, str | PathLike):
        return str(policy) if not Path(policy).exists() else Path(policy).resolve().name
    return getattr(policy, "__name__", "policy").replace("<lambda>", "policy")


def _in_networks(policy: Policy, beliefs: Beliefs) -> ExactEvaluator | None:
    """The networks' evaluator, if they passed their tests and can be solved for this policy."""
    objective = beliefs.objective
    if objective.horizon == 1 or (policy.clock and not objective.timed) or not beliefs.trusted:
        return None
    listed = beliefs.listed()
    if listed is None:
        return None
    problem = listed.tabulate(beliefs.mean)
    chances = completed(tabulated(policy, beliefs, listed.states), beliefs.baseline(listed.states))
    return ExactEvaluator(
        beliefs, listed, problem, chances, schedules.solved(problem, objective, chances)
    )


def _assessed(policy: Policy, checker: LogEvaluator, standard: Standard) -> Assessed:
    beliefs, confidence = checker.beliefs, standard.confidence
    one_side = Standard((1 + confidence) / 2, standard.hidden_odds)
    model = _in_networks(policy, beliefs)
    found = certify([Candidate(policy)], checker, model, one_side)
    check = found.check
    # The networks are the more precise, so their figure stands unless the log contradicts it.
    off = abs(check.gain - found.policy_value + found.baseline_value)
    if off > check.reach(CONTRADICTED) + found.rounding and found.evidence == "log":
        before = check.sample.value
        found = replace(found, baseline_value=before, policy_value=before + check.gain)
    found, leaning = allowing_for_unknown(beliefs, found), unsupported(beliefs, check)
    value, before = found.policy_value, found.baseline_value
    gain, logged = value - before, check.gain if found.evidence == "model" else value - before
    # A model that drops a weak effect is sure and wrong, so the log's figure is never ruled out.
    low, high = min(found.bound, gain, logged), max(found.ceiling, gain, logged)
    verdict, reason = _verdict(low, high, leaning.sum(), found, confidence)
    return Assessed(
        verdict=verdict,
        reason=reason,
        gain=gain,
        gain_low=float(low),
        gain_high=float(high),
        value=value,
        baseline_value=before,
        evidence=found.evidence,
        supported_share=float(1 - leaning.sum()),
        unsupported=unsupported_places(beliefs, leaning),
        model_gain=found.model_gain,
        log_check=log_check(check, confidence),
        change=change_from_today(beliefs, policy),
        confidence=confidence,
        hidden_odds=standard.hidden_odds,
        discount=float(beliefs.objective.discount),
        horizon=beliefs.objective.horizon,
        baseline="given" if beliefs.given else "estimated",
        data=data_of(beliefs.log),
    )


def _verdict(
    low: float, high: float, leaning: float, found: Certificate, confidence: float
) -> tuple[Literal["better", "worse", "unclear"], str]:
    if leaning > UNSUPPORTED:
        return (
            "unclear",
            f"{leaning:.1%} of its choices are ones that the log hardly ever shows in such states.",
        )
    if low > found.rounding or high < -found.rounding:
        verdict: Literal["better", "worse"] = "better" if low > 0 else "worse"
        return (
            verdict,
            f"It is {verdict} than today's practice, with {100 * confidence:g}% confidence.",
        )
    if high - low <= found.rounding:
        return "unclear", "It does as today's practice does."
    return "unclear", "The log is too small to tell it from today's practice."
