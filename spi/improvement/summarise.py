"""The summary that every way of improving ends in. docs/improve.md describes its keys."""

from dataclasses import replace

import numpy as np

from fdbn.errors import listing
from fdbn.log import Log
from fdbn.policy import Policy
from fdbn.rules import Rules
from fdbn.space import MISSING
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.logged_visits import visited
from spi.constraints import USES
from spi.results.change import SAMPLE_ROWS, change
from spi.results.result import Result
from spi.results.summary import Change, Choices, Data, Figures, Summary
from spi.results.wording import NOTHING_HIDDEN


def summarise(
    beliefs: Beliefs, policy: Policy | None, rules: Rules | None, figures: Figures, choices: Choices
) -> Result:
    """The result for a new `policy` or, with None, for keeping the baseline."""
    log, objective = beliefs.log, beliefs.objective
    summary: Summary = {
        **figures,
        "discount": float(objective.discount),
        "horizon": objective.horizon,
        "restrictions": beliefs.limits.sentences(),
        "baseline": "given" if beliefs.given else "estimated",
        "rewards": "given" if beliefs.tables else "learned",
        "termination": _termination(beliefs),
        "reward_terms": beliefs.reward_causes,
        "known_share": _known_share(beliefs, figures["planner"]),
        "change": change_from_today(beliefs, policy) if policy else None,
        "data": data_of(log),
        "limits": [],
        **choices,
    }
    summary["limits"] = _caveats(summary)
    model = replace(
        beliefs.model, rewards=beliefs.tables if beliefs.numeric else beliefs.learned.rewards
    )
    policy = policy or (beliefs.given and beliefs.guarded(beliefs.given))
    return Result(summary, model, policy, beliefs.practice.support.baseline, log, rules)


def change_from_today(beliefs: Beliefs, policy: Policy) -> Change:
    situations = beliefs.sample.situations.take(
        slice(0, len(beliefs.sample), len(beliefs.sample) // SAMPLE_ROWS + 1)
    )
    return change(situations, beliefs.practice.support.baseline.at(situations), policy)


def data_of(log: Log) -> Data:
    uses = np.bincount(log.action, minlength=len(log.actions))
    some = log.state[:: len(log) // SAMPLE_ROWS + 1]
    usual = (np.bincount(codes[codes != MISSING], minlength=1).argmax() for codes in some.T)
    return {
        "source": log.source,
        "transitions": len(log),
        "episodes": log.episodes,
        "variables": len(log.space),
        "states": log.space.size,
        "usual_values": {
            v.name: v.labels[code] for v, code in zip(log.space.variables, usual, strict=True)
        },
        "action_uses": dict(zip(log.actions, uses.tolist(), strict=True)),
        "notes": list(log.notes),
    }


def _known_share(beliefs: Beliefs, planner: str) -> float:
    """The share of choices with enough data behind them, in whatever the plan was made from."""
    if planner == "fitted-q" or beliefs.objective.horizon == 1:
        support, today = beliefs.practice
        return float(support.opens(today, beliefs.sample.situations).mean())
    states, share = visited(beliefs.log)
    return float(share @ beliefs.model.known(states).mean(axis=1))


def _termination(beliefs: Beliefs) -> str:
    given = beliefs.tables.ends if beliefs.tables else ()
    if beliefs.numeric:
        learned = not given and bool(beliefs.objective.risks(beliefs.log).any())
    else:
        learned = len(beliefs.learned.rewards.ends) > len(given)
    return "learned" if learned else "given" if given else "none"


def _caveats(summary: Summary) -> list[str]:
    """What holds the answer back, in sentences, the weightiest first."""
    limits = [finding["message"] for finding in summary["assumptions"] or []]
    if summary["evidence"] == "model":
        limits.insert(
            0, "The log is too small to check the gain by itself, so the bound rests on the model."
        )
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
    if summary["rewards"] == "learned" and summary["planner"] != "fitted-q":
        limits.append("No reward table was given, so rewards were learned from the log.")
    if summary["planner"] == "approximate":
        limits.append("The states are too many to list, so values come from simulation.")
    if (summary["hidden_odds"] or 1) == 1:
        limits.append(NOTHING_HIDDEN)
    return limits
