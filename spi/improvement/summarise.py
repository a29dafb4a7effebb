"""The summary that every way of improving ends in. docs/improve.md describes its keys."""

from dataclasses import replace

import numpy as np

from fdbn.errors import listing
from fdbn.policy import Policy
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.logged_visits import visited
from spi.constraints import USES
from spi.results.change import change, usual_values
from spi.results.result import Result
from spi.results.summary import Choices, Figures, Summary


def summarise(
    beliefs: Beliefs, policy: Policy | None, figures: Figures, choices: Choices
) -> Result:
    """The result for a new `policy` or, with None, for keeping the baseline."""
    log = beliefs.log
    states, share = visited(log)
    uses = np.bincount(log.action, minlength=len(log.actions))
    terms = [term.columns(log.space) for term in beliefs.learned.rewards.terms]
    summary: Summary = {
        **figures,
        "discount": float(beliefs.objective.discount),
        "baseline": "given" if beliefs.given else "estimated",
        "rewards": "given" if beliefs.rewards.given else "learned",
        "termination": _termination(beliefs),
        "reward_terms": [
            names for k, names in enumerate(terms) if names and names not in terms[:k]
        ],
        "known_share": float(share @ beliefs.model.known(states).mean(axis=1)),
        "change": change(log, beliefs.baseline, policy) if policy else None,
        "data": {
            "source": log.source,
            "transitions": len(log),
            "episodes": log.episodes,
            "variables": len(log.space),
            "states": log.space.size,
            "usual_values": usual_values(log.space, states, share),
            "action_uses": dict(zip(log.actions, uses.tolist(), strict=True)),
            "notes": list(log.notes),
        },
        "limits": [],
        **choices,
    }
    summary["limits"] = _limits(summary)
    model = replace(beliefs.model, rewards=beliefs.learned.rewards)
    return Result(summary, model, policy or beliefs.given, beliefs.baseline, log)


def _termination(beliefs: Beliefs) -> str:
    given = beliefs.rewards.given.ends if beliefs.rewards.given else ()
    if len(beliefs.learned.rewards.ends) > len(given):
        return "learned"
    return "given" if given else "none"


def _limits(summary: Summary) -> list[str]:
    """What holds the answer back, in sentences, the weightiest first."""
    limits = [finding["message"] for finding in summary["assumptions"] or []]
    if "guarantee" in summary:
        limits.append(summary["guarantee"]["message"])
    rare = [action for action, uses in summary["data"]["action_uses"].items() if uses < USES]
    if rare:
        limits.append(f"The log has fewer than {USES} uses of: {listing(rare, 6)}.")
    if summary["known_share"] < 0.995:
        limits.append(
            f"The data are thin for {1 - summary['known_share']:.0%} of the choices in the "
            "states that the log visits."
        )
    if summary["baseline"] == "estimated":
        limits.append("No baseline was given, so the comparison is with the logged decisions.")
    if summary["rewards"] == "learned":
        limits.append("No reward table was given, so rewards were learned from the log.")
    if summary["planner"] == "approximate":
        limits.append("The states are too many to list, so values come from simulation.")
    limits.append("It assumes that the logged decisions used nothing but the logged variables.")
    return limits
