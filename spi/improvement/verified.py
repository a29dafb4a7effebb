"""The default method from end to end: search, simplify, and put the verdict in figures."""

from dataclasses import replace
from typing import cast

from fdbn.errors import InputError
from fdbn.policy import Policy
from fdbn.rules import Rules
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.practice import Practice
from spi.evaluation.confounding import Sensitivity, strongest_logged
from spi.evaluation.logged import LogEstimate, LogEvaluator
from spi.improvement.certify import Certificate, Standard
from spi.improvement.explain import along_numbers, needs_data
from spi.improvement.search import search
from spi.improvement.simplify import MOST_RULES, simplified
from spi.improvement.unknown import UNSUPPORTED, allowing_for_unknown, unsupported
from spi.results.summary import Figures, LogCheck, LoggedOdds, RulesFound, Verdict


def verified(
    beliefs: Beliefs, planner: str, standard: Standard, most_rules: int | None
) -> tuple[Policy | None, Rules | None, Figures]:
    """The new policy and its rules, where there are any, and the summary's figures."""
    checker, sample, limits = LogEvaluator(beliefs), beliefs.sample, beliefs.limits
    attempt = search(checker, planner, standard)
    found, leads, rules = attempt.certificate, attempt.leads(checker), None
    logged = sample.before
    today = beliefs.given.at(logged) if beliefs.given else sample.today(leads[-1].today)
    broken = limits.broken(logged, today, sample.cluster)
    if most_rules or found.accepted:
        plain, within = simplified(attempt, leads, checker, most_rules or MOST_RULES, standard)
        rules = plain if within and (plain.accepted or (most_rules and broken)) else None
        if most_rules and broken and not within:
            raise InputError(
                f"No {most_rules} rules keep to the limits. Leave out --rules, or allow more."
            )
        found = (
            replace(plain, low=plain.low if within else min(plain.low, 0)) if most_rules else found
        )
    # Only a limit can force a choice that the log cannot speak for.
    blind = bool(limits) and unsupported(beliefs, found.check).sum() > UNSUPPORTED
    accepted = found.accepted and not blind
    found = allowing_for_unknown(beliefs, found) if broken and not accepted else found
    found, rules = _sobered(found), rules and _sobered(rules)
    verdict: Verdict = "improved" if accepted else "limited" if broken else "keep-baseline"
    changes, confidence = verdict != "keep-baseline", standard.confidence
    observed = beliefs.given is None and sample.propensity is None
    practice = beliefs.practice.support.baseline
    strongest = (
        strongest_logged(practice, logged) if observed and isinstance(practice, Practice) else None
    )
    figures = Figures(
        verdict=verdict,
        reason=_reason(verdict, found, broken, blind, standard),
        baseline_value=found.baseline_value,
        policy_value=found.policy_value if changes else found.baseline_value,
        expected_gain=found.gain if changes else 0.0,
        improvement_lower_bound=found.bound if accepted else min(found.bound, 0.0),
        confidence=confidence,
        evidence=found.evidence,
        model_gain=found.model_gain,
        log_check=log_check(found.check, confidence),
        planner=found.planner,
        assumptions=beliefs.findings,
        needs_data=needs_data(beliefs, leads[-1]),
        rules=_rules_found(rules) if rules and changes else None,
        hidden_odds=standard.hidden_odds,
        tipping_odds=Sensitivity(found.check, confidence).tipping(found.low) if observed else None,
        strongest_logged=strongest and LoggedOdds(variable=strongest[0], odds=strongest[1]),
        advantages=along_numbers(beliefs, leads[-1], confidence) if attempt.fitted else [],
    )
    if not changes:
        return None, None, figures
    return found.policy, cast(Rules, rules.policy) if rules else None, figures


def _sobered(found: Certificate) -> Certificate:
    """An estimate that got a policy accepted is lucky on average, so it is shrunk by its noise."""
    if not found.accepted or found.planner != "fitted-q":
        return found
    luck = min(found.check.spread**2 / found.gain, found.gain - found.bound)
    return replace(found, gain=found.gain - luck, policy_value=found.policy_value - luck)


def log_check(check: LogEstimate, confidence: float) -> LogCheck:
    low, high = (check.bound((1 + confidence) / 2, side) for side in (-1, 1))
    return LogCheck(gain=check.gain, low=low, high=high)


def _rules_found(found: Certificate) -> RulesFound:
    records = cast(Rules, found.policy).records()
    return RulesFound(
        rules=records,
        expected_gain=found.gain,
        improvement_lower_bound=found.bound,
        evidence=found.evidence,
    )


def _reason(
    verdict: Verdict, found: Certificate, broken: bool, blind: bool, standard: Standard
) -> str:
    opening, sure = "Today's practice breaks a limit. " * broken, f"{100 * standard.confidence:g}%"
    if verdict == "improved":
        return f"{opening}The new policy beats the baseline with {sure} confidence."
    if verdict == "limited" and blind:
        return f"{opening}The limits force choices that the log hardly shows, and may cost dearly."
    if verdict == "limited":
        return f"{opening}This is the best policy found within the limits, and it may do worse."
    if found.low > found.rounding:
        return f"A change looks better, but hidden odds of {standard.hidden_odds:g} may explain it."
    if found.model_gain <= found.rounding:
        return "No change that the log supports looks better than the baseline."
    if found.check.gain <= 0:
        return "A change looks better in the model, but the logged outcomes do not bear it out."
    return "A change looks better, but the log is too small to rule out a loss."
