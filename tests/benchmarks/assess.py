"""The error of `spi.assess` on the sepsis logs, and its intervals on the everyday worlds.

    python tests/benchmarks/assess.py sepsis
    python tests/benchmarks/assess.py everyday --runs 4

On sepsis the peers are weighted importance sampling and tabular fitted-Q evaluation, both with the
true baseline. Errors are those of the policies' values.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import spsolve

import domains
import spi
from fdbn.common.progress import track

SEPSIS = Path(__file__).resolve().parents[3] / "shared" / "data" / "sepsis"
DISCOUNT = 0.99


def values(moves, rewards, chances):
    """V (state,), from `moves` (state and action, next state) and `rewards` (state, action)."""
    states, width = chances.shape
    mix = sparse.kron(sparse.eye_array(states), np.ones((1, width))).multiply(chances.ravel())
    chain = sparse.eye_array(states) - DISCOUNT * mix @ moves
    return spsolve(chain.tocsc(), (chances * rewards).sum(axis=1))


def sepsis_policies(truth):
    """Six tables (state, action). The baseline's likeliest actions are optimal."""
    today, width = truth["behaviour"], len(truth["actions"])
    best, only = np.eye(width)[today.argmax(axis=1)], np.eye(width)[:, None].repeat(len(today), 1)
    myopic = truth["R"].argmax(axis=1)
    return {
        "best": best,
        "soft": 0.9 * best + 0.1 / width,
        "uniform": np.full(today.shape, 1 / width),
        "nothing": only[0],
        "antibiotics": only[4],
        "myopic": np.eye(width)[myopic],
    }


def peers(log, state, action, after, chances, today):
    """The value by weighted importance sampling, and by tabular fitted-Q evaluation."""
    ratios = pd.Series(chances[state, action] / today[state, action])
    weight = ratios.groupby(log["episode"]).prod()
    earned = (log["reward"] * DISCOUNT ** log["step"]).groupby(log["episode"]).sum()
    pair = state * chances.shape[1] + action
    share = 1 / np.bincount(pair)[pair]
    shape = chances.size, len(chances)
    moves = sparse.csr_array((share * (1 - log["terminated"]), (pair, after)), shape)
    rewards = np.bincount(pair, share * log["reward"], chances.size).reshape(chances.shape)
    fitted = values(moves, rewards, chances)[state[log["step"] == 0]].mean()
    return weight @ earned / (weight.sum() or 1), fitted


def sepsis():
    truth = dict(np.load(SEPSIS / "truth.npz"))
    names, actions, today = list(truth["variables"]), list(truth["actions"]), truth["behaviour"]
    states = pd.DataFrame(truth["states"], columns=names)
    pair = truth["P_state"].astype(int) * len(actions) + truth["P_action"]
    moves = sparse.csr_array((truth["P_prob"], (pair, truth["P_next"])), (today.size, len(today)))
    tables, index = sepsis_policies(truth), pd.MultiIndex.from_frame(states)
    true = {n: truth["initial"] @ values(moves, truth["R"], t) for n, t in tables.items()}
    before = truth["initial"] @ values(moves, truth["R"], today)
    policies = {n: states.join(pd.DataFrame(t, columns=actions)) for n, t in tables.items()}
    for file in ("log_200.csv", "log_2000.csv.gz"):
        log, rows = pd.read_csv(SEPSIS / file), pd.DataFrame({"truth": true})
        state, after = (
            index.get_indexer(pd.MultiIndex.from_frame(log[[prefix + n for n in names]]))
            for prefix in ("", "next_")
        )
        action = pd.Index(actions).get_indexer(log["action"])
        rows[["sampling", "fitted Q"]] = [
            peers(log, state, action, after, table, today) for table in tables.values()
        ]
        given = SEPSIS / "baseline.csv", SEPSIS / "rewards.csv"
        for name, inputs in {"with tables": given, "alone": ()}.items():
            found = spi.assess(log, policies, *inputs).table()
            rows[name], gain = found["value"], rows["truth"] - before
            covered = gain.between(found["gain_low"], found["gain_high"])
            print(
                file, name, found.assign(truth=gain, covered=covered).round(3).to_string(), sep="\n"
            )
        errors = (rows.sub(rows["truth"], axis=0) ** 2).mean() ** 0.5
        print(pd.concat([rows, errors.to_frame("RMS error").T]).round(3), end="\n\n")


def policies_for(world, table):
    column = next(name for name in table if name in world.columns and name not in world.labels)
    middle = table[column].median()

    def choosing(choice):
        return lambda s: pd.DataFrame(np.eye(len(world.actions))[choice(s)], s.index, world.actions)

    return {
        "best": world.best,
        "softened": lambda s: 0.6 * world.best(s) + 0.4 * world.behaviour(s),
        "first": choosing(lambda s: np.zeros(len(s), dtype=int)),
        "last": choosing(lambda s: np.full(len(s), -1)),
        "threshold": choosing(lambda s: 1 * (s[column].to_numpy(float) > middle)),
    }


def intervals(kind, seed):
    world = domains.make(kind, seed=seed)
    table = world.table(seed=seed)
    policies = policies_for(world, table)
    found = spi.assess(table, policies).table()
    episodes = min(world.trials, 120_000 // (world.horizon if world.deadline else world.settling))
    found[["truth", "error"]] = [world.gain(p, episodes=episodes) for p in policies.values()]
    return found.assign(kind=kind, seed=seed).reset_index(names="policy")


def everyday(kinds, seeds, csv):
    done = []
    for kind, seed in track([(kind, seed) for seed in seeds for kind in kinds], "Logs"):
        done.append(intervals(kind, seed))
        if csv:
            pd.concat(done).to_csv(csv, index=False)
    rows = pd.concat(done, ignore_index=True)
    rows["covered"] = rows["truth"].between(rows["gain_low"] - 1e-9, rows["gain_high"] + 1e-9)
    rows["clear"] = rows["verdict"] != "unclear"
    rows["wrong"] = rows["clear"] & (rows["truth"] * rows["gain"] <= 0)
    groups = rows.groupby("kind", sort=False)
    print(groups[["covered", "clear", "wrong"]].mean().assign(intervals=groups.size()).round(2))
    print(rows[~rows["covered"]].round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["sepsis", "everyday"])
    parser.add_argument("--kinds", nargs="+", default=list(domains.EVERYDAY))
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--runs", type=int, default=4, help="logs of each kind")
    parser.add_argument("--csv", help="a file for one row per interval")
    given = parser.parse_args()
    if given.part == "sepsis":
        sepsis()
    else:
        everyday(given.kinds, range(given.first, given.first + given.runs), given.csv)
