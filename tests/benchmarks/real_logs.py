"""`improve` on real logs: learned on one half, and judged on the other by propensity weighting.

python tests/benchmarks/real_logs.py
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import spi

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def loaded(name):
    facts = json.loads((DATA / name / "facts.json").read_text(encoding="utf-8"))
    return pd.read_csv(DATA / name / "log.csv.gz"), facts["pre_decision"]


def halves(log, block):
    """Both ways to split by blocks of episodes, which keeps households together."""
    odd = pd.factorize(log["episode"])[0] // block % 2 == 1
    return (log[odd], log[~odd]), (log[~odd], log[odd])


def weighted(held, chances):
    """The mean gain per decision, and the half width of its 95% interval."""
    own = sum(chances[action] * (held["action"] == action) for action in held["action"].unique())
    weight = own / held["propensity"] + chances.get("as_today", 0)
    terms = (weight - 1) * (held["reward"] - held["reward"].mean())
    return terms.mean(), 1.96 * terms.sem()


def told(summary):
    check = ", ".join(f"{figure:.4g}" for figure in summary["log_check"].values())
    return f"{summary['verdict']}, bound {summary['improvement_lower_bound']:.4g} (log: {check})"


def main():
    for name, block in (("voting", 500), ("stroke", 1)):
        log, state = loaded(name)
        actions = log["action"].unique()
        for learned, held in halves(log, block):
            result = spi.improve(learned, state=state)
            gain = weighted(held, result.policy.probabilities(held)) if result.policy else (0, 0)
            best = max(weighted(held, {b: a == b for b in actions})[0] for a in actions)
            print(
                f"{name}: {told(result.summary)}; held out {np.round(gain, 4)}, "
                f"best single {best:.4f}"
            )
    log, state = loaded("heartsteps")
    for learned, held in (*halves(log, 1), (log, log)):
        # At this confidence a policy is returned whenever its estimate is above 0.
        verdict, loose = (spi.improve(learned, state=state, confidence=c) for c in (0.95, 0.5))
        sent = (
            loose.policy and loose.policy.probabilities(held)["send"][held["available"] == 0].sum()
        )
        print(f"heartsteps: {told(verdict.summary)}; prompts while unavailable, at 50%: {sent}")
    log, state = loaded("nsw")
    log = log[log["sample"] != "nsw_control"]
    print(f"nsw: {told(spi.improve(log, state=state).summary)}")
    print(spi.assess(log, {"all": "train", "none": "control"}, state=state).table().to_string())
    for name, episode, step in (
        ("rust_bus", "bus_id", "month"),
        ("project_star", "student", "grade"),
    ):
        result = spi.improve(
            DATA / name / "panel.csv", episode=episode, step=step, action="decision"
        )
        print(f"{name}: {told(result.summary)}; {result.rules}")


if __name__ == "__main__":
    main()
