"""The default method on outside logs, judged in their true models.

python tests/benchmarks/outside_logs.py
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import spi
from fdbn.policy import completed
from spi.planning import gap_closed

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def true_gap(folder, policy):
    """The gap that `policy` closes in a folder's true model, at discount 0.99."""
    truth = np.load(folder / "truth.npz")
    states = pd.DataFrame(truth["states"], columns=truth["variables"])
    chances = policy.probabilities(states)[list(truth["actions"])].to_numpy()
    chances = completed(chances, truth["behaviour"])
    chain = np.zeros((len(states), len(states)))
    if "P_true" in truth:
        up = truth["states"].astype(int) == 1
        for action, ones in enumerate(truth["P_true"]):
            each = np.where(up, ones[:, None], 1 - ones[:, None])
            chain += chances[:, [action]] * each.prod(axis=2)
    else:
        source = truth["P_state"]
        weight = truth["P_prob"] * chances[source, truth["P_action"]]
        np.add.at(chain, (source, truth["P_next"]), weight)
    values = np.linalg.solve(np.eye(len(chain)) - 0.99 * chain, (chances * truth["R"]).sum(axis=1))
    facts = json.loads((folder / "facts.json").read_text())["values"]["0.99"]
    return gap_closed(truth["initial"] @ values, facts["V_behaviour"], facts["V_star"])


if __name__ == "__main__":
    tables = DATA / "sepsis" / "baseline.csv", DATA / "sepsis" / "rewards.csv"
    for name, given in [
        ("sepsis/log_200.csv", tables),
        ("sepsis/log_2000.csv.gz", tables),
        ("rddl_sysadmin_1/log_500.csv.gz", ["uniform"]),
    ]:
        log = DATA / name
        policies = spi.improve(log, *given).policy, spi.improve(log).policy
        print(name, *(f"{true_gap(log.parent, p) if p else 0:.3f}" for p in policies))
