"""The sentences that the short answer and the report share."""

from fdbn.display.markup import percent
from fdbn.policy import AS_TODAY
from spi.results.summary import Assessed, Change, Summary

NO_RULES = "No short rules earned a bound of their own."
NOTHING_HIDDEN = "It assumes that the logged decisions used nothing but the logged variables."


def measure(summary: Summary | Assessed) -> str:
    """What a value is."""
    horizon, discount = summary["horizon"], summary["discount"]
    if horizon == 1:
        return "reward per decision"
    total = "total reward"
    if horizon:
        total += f" up to the deadline of {horizon:,} decisions"
    elif summary.get("termination") == "none":
        total += " for ever"  # A reader would take it for the total over a logged episode.
    return total if discount == 1 else f"{total}, discount {discount:g}"


def sure(summary: Summary | Assessed) -> str:
    return f"{100 * (summary['confidence'] or 0):g}%"


def footing(summary: Summary | Assessed) -> str:
    """What a bound or an interval stands on."""
    return "the logged outcomes" if summary["evidence"] == "log" else "the learned model"


def changed(change: Change) -> str:
    left = f"; {percent(change['as_today'])} are left {AS_TODAY}" if change["as_today"] else ""
    return f"{percent(change['share_of_decisions'])} of decisions{left}"


def only_rules(summary: Summary) -> bool:
    """Whether the rules are the policy itself, so that they have no figures of their own."""
    rules = summary["rules"]
    return rules is not None and rules["expected_gain"] == summary["expected_gain"]


def lacks_rules(summary: Summary) -> bool:
    """Whether a change that the log checked has no rules."""
    return bool(summary["change"] and summary["log_check"] and not summary["rules"])


def allowance(summary: Summary | Assessed) -> list[str]:
    if (odds := summary["hidden_odds"] or 1) == 1:
        return []
    return [
        f"Allowed for: something unlogged that moves a decision's odds by up to {odds:g} times."
    ]


def hidden_causes(summary: Summary) -> list[str]:
    """How much it matters that decisions may have used something unlogged."""
    found, tipping, logged = (
        allowance(summary),
        summary["tipping_odds"],
        summary["strongest_logged"],
    )
    if tipping and tipping > 1:
        found.append(
            f"The bound stays above 0 until something unlogged moves a decision's odds "
            f"{_times(tipping)} times (marginal sensitivity model)."
        )
    if found and logged:
        name, odds = logged["variable"], _times(logged["odds"])
        found.append(f"The strongest logged variable, {name}, moves them {odds} times.")
    return found


def _times(odds: float) -> str:
    return f"{odds:,.0f}" if odds >= 100 else f"{odds:.3g}"
