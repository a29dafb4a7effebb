"""`hidden_odds` in worlds where something unlogged moves the odds of a decision by just that much.

    python tests/benchmarks/confounding.py --runs 5

`fooled` marks a gain that is accepted with no allowance and is in truth a loss. `held` is about the
bound with the allowance, among accepted policies, and `covered` about `assess`'s intervals.
"""

import argparse

import numpy as np
import pandas as pd

import domains
import spi
from fdbn.common.progress import track

# The odds, and what treatment truly adds.
CASES = [(1.5, -0.1), (3, -0.1), (2, 1.5)]


def run(kind, odds, effect, seed):
    world = domains.make(kind, seed=seed, hidden_odds=odds, effect=effect)
    table = world.table(seed=seed)
    result = spi.improve(table, hidden_odds=odds if effect > 0 else 1)
    summary, gain = result.summary, world.gain(result.policy, episodes=3000).mean
    accepted, row = summary["verdict"] == "improved", {"kind": kind, "odds": odds, "effect": effect}
    if effect > 0:
        row["held"] = float(gain >= summary["improvement_lower_bound"]) if accepted else np.nan
    else:
        row["fooled"] = float(accepted and gain < 0)
        row["tips by G"] = float(summary["tipping_odds"] <= odds) if row["fooled"] else np.nan
    policies = {a: lambda s, a=a: pd.DataFrame({a: np.ones(len(s))}) for a in world.actions}
    found = spi.assess(table, policies, hidden_odds=odds).table()
    truth = pd.Series({a: world.gain(p, episodes=3000).mean for a, p in policies.items()})
    row["covered"] = truth.between(found["gain_low"], found["gain_high"]).mean()
    return row | {"accepted": float(accepted), "tipping": summary["tipping_odds"]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", default=list(domains.CONFOUNDED))
    parser.add_argument("--runs", type=int, default=5, help="seeds for each kind and case")
    given = parser.parse_args()
    jobs = [(k, *case, seed) for k in given.kinds for case in CASES for seed in range(given.runs)]
    rows = pd.DataFrame([run(*job) for job in track(jobs, "Runs")])
    print(rows.groupby(["kind", "odds", "effect"]).mean().round(2).to_string(na_rep=""))
