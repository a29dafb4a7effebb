"""The summary that every way of improving ends in. docs/improve.md describes its keys."""

from typing import Any

import numpy as np

from fdbn.errors import listing
from fdbn.policy import Policy
from spi.offline.account import change, usual_values, visited
from spi.offline.job import Job
from spi.offline.result import Result
from spi.safety.support import USES


def conclude(job: Job, verdict: str, reason: str, policy: Policy | None, **figures: Any) -> Result:
    """The result for a new `policy` or, with None, for keeping the baseline."""
    log, given = job.log, job.rewards.given
    states, share = visited(log)
    uses = np.bincount(log.action, minlength=len(log.actions))
    terms = [term.columns(log.space) for term in job.learned.rewards.terms]
    summary = {
        "verdict": verdict,
        "reason": reason,
        **figures,
        "discount": float(job.discount),
        "baseline": "estimated" if job.logged else "given",
        "rewards": "given" if given else "learned",
        "termination": _termination(job),
        "reward_terms": [
            names for k, names in enumerate(terms) if names and names not in terms[:k]
        ],
        "known_share": float(share @ job.model.known(states).mean(axis=1)),
        "change": change(log, job.baseline, policy) if policy else None,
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
    }
    summary["limits"] = _limits(summary)
    kept = None if job.logged else job.baseline
    return Result(summary, job.model, policy or kept, job.baseline, log)


def _termination(job: Job) -> str:
    given = job.rewards.given.ends if job.rewards.given else ()
    if len(job.learned.rewards.ends) > len(given):
        return "learned"
    return "given" if given else "none"


def _limits(summary: dict[str, Any]) -> list[str]:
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
