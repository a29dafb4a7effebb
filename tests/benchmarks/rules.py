"""What the rules keep of the full policy's true gain, and whether their bound holds.

    python tests/benchmarks/rules.py --runs 3 --show

`kept` is the rules' mean gain over the full policy's, and missing rules gain 0.
"""

import argparse

import numpy as np
import pandas as pd

import domains
import spi
from fdbn.common.progress import track
from fdbn.conditions.clauses import clauses_in
from fdbn.policy import completed

KINDS = ["trial", "wear", "retention", "season", "dosing"]


def run(kind, seed, show):
    world = domains.make(kind, seed=seed)
    result = spi.improve(world.table(seed=seed))
    summary, rules = result.summary, result.rules
    row = {"kind": kind, "full": 0.0, "plain": 0.0}
    if result.policy:
        row["full"] = world.gain(result.policy, episodes=world.trials // 2).mean
        row["full held"] = float(row["full"] >= summary["improvement_lower_bound"])
        row["has rules"] = float(rules is not None)
    if rules:
        row["plain"] = world.gain(rules, episodes=world.trials // 2).mean
        row["plain held"] = float(row["plain"] >= summary["rules"]["improvement_lower_bound"])
        names = [clause.name for when, _ in rules.rules for clause in clauses_in(when.tree)]
        row |= {"rules": len(rules.rules), "tests": len(names)}
        row["idle"] = float(bool(set(names) & set(world.idle)))
    if show:
        print(seed, row, rules, sep="\n", flush=True)
    return row


def sysadmin(seed):
    world = domains.make("sysadmin")
    result = spi.improve(world.simulate(50, seed=seed), world.baseline, world.rewards)
    problem, today = world.tabular, world.baseline(world.tabular.states)
    full, plain = (
        problem.value(completed(policy(problem.states), today), 0.99) - problem.value(today, 0.99)
        for policy in (result.policy, result.rules or world.baseline)
    )
    return {"kind": "sysadmin", "full": full, "plain": plain}


def sepsis(seed):
    """The seed picks the log, and gains are shares of the gap."""
    from outside_logs import DATA, true_gap

    folder = DATA / "sepsis"
    log = folder / ("log_200.csv", "log_2000.csv.gz")[seed % 2]
    result = spi.improve(log, folder / "baseline.csv", folder / "rewards.csv")
    full, plain = (true_gap(folder, p) if p else 0 for p in (result.policy, result.rules))
    return {"kind": f"sepsis {log.name}", "full": full, "plain": plain}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", default=[*KINDS, "sysadmin", "sepsis"])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--show", action="store_true", help="print each run's rules")
    given, own = parser.parse_args(), {"sysadmin": sysadmin, "sepsis": sepsis}
    jobs = [(k, s) for s in given.first + np.arange(given.runs) for k in given.kinds]
    rows = [own[k](s) if k in own else run(k, int(s), given.show) for k, s in track(jobs, "Runs")]
    table = pd.DataFrame(rows).groupby("kind", sort=False).mean()
    print(table.assign(kept=table["plain"] / table["full"]).round(2).to_string(na_rep=""))
