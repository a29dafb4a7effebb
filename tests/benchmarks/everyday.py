"""Safety and use of `spi.improve`, from the log alone, on the everyday worlds.

    python tests/benchmarks/everyday.py --runs 10 --peers --csv runs.csv

Run k has world k and log k. A refusal gains 0. Harm is a loss of more than a tenth of the gain
available, so any loss where none is. The bound is judged among accepted policies. `share` is the
mean gain over the mean gain available. A run that raises is counted under `failed`, gains 0, and
has its message printed.

The verdicts come from the search that `improve` runs, without the rules and the summary. All
confidences share its fits, and `seconds` is the first one's.
"""

import argparse
import time
from functools import cache
from unittest.mock import patch

import fitted_q
import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import domains
from fdbn.common.progress import track
from fdbn.learners import make_learner
from fdbn.reading import read_inputs
from fdbn.situations import Situations
from spi.beliefs.beliefs import Beliefs
from spi.evaluation.logged import LogEvaluator
from spi.improvement import search
from spi.improvement.certify import Standard
from spi.improvement.fitted_q import FittedQ
from spi.objective import Objective
from spi.studies.simulated import HARM

GROUPS = {"everyday": domains.EVERYDAY, "awkward": domains.AWKWARD}
PEERS = ("linear", "boosted")


def log_of(world, size, seed):
    if world.episodes == 1:
        return world.table(seed=seed, horizon=round(size * world.horizon))
    return world.table(round(size * world.episodes), seed)


def timed(job, *arguments, **options):
    start = time.process_time()
    return job(*arguments, **options), time.process_time() - start


def asking(policy):
    """`policy.probabilities`, without the reader's checks on tables that are known to be clean."""

    def answer(states):
        columns = [(v, states[v.name].to_numpy()) for v in policy.space.variables]
        codes = [
            np.searchsorted(v.edges, c) if v.edges else pd.Index(v.values).get_indexer(c)
            for v, c in columns
        ]
        raw = {x: c.astype(float) for x, (v, c) in enumerate(columns) if v.numbers is not None}
        codes = np.column_stack(codes)
        return policy.frame(
            policy.at(Situations(codes, policy.space.values(codes, raw), states["step"].to_numpy()))
        )

    return answer


def fitted(*arguments):
    proposer = FittedQ(*arguments)
    proposer.fit = cache(proposer.fit)
    return proposer


def verdicts(world, table, confidences):
    log = LogEvaluator(Beliefs.of(read_inputs(table), make_learner(), Objective(0.99), 0))
    judge = cache(lambda policy: world.gain(asking(policy), episodes=world.trials // 2).mean)
    shared = cache(fitted)
    for confidence in confidences:
        with patch.object(search, "FittedQ", shared):
            attempt, seconds = timed(search.search, log, "auto", Standard(confidence))
        found = attempt.certificate
        gain = judge(found.policy) if found.accepted else 0.0
        held = float(gain >= found.bound) if found.accepted else np.nan
        yield {
            "confidence": confidence,
            "accepted": float(found.accepted),
            "gain": gain,
            "bound": found.bound,
            "held": held,
            "seconds": seconds,
        }


def run(kind, size, seed, confidences, peers):
    world = domains.make(kind, seed=seed)
    table = log_of(world, size, seed)
    shared = {"kind": kind, "size": round(size, 2), "seed": seed, "failed": None}
    with threadpool_limits(1):
        shared["available"] = world.gain(world.best, episodes=world.trials // 2).mean
        for peer in peers:
            policy, shared[f"{peer}_seconds"] = timed(getattr(fitted_q, peer), table)
            shared[peer] = world.gain(policy, episodes=world.trials // 2).mean
        try:
            rows = list(verdicts(world, table, confidences))
        except Exception as error:
            failure = {"accepted": 0.0, "gain": 0.0, "failed": f"{type(error).__name__}: {error}"}
            rows = [failure | {"confidence": confidence} for confidence in confidences]
    return [
        shared | row | {"harm": float(row["gain"] < -HARM * shared["available"])} for row in rows
    ]


def summarise(rows, by, peers):
    means = ["accepted", "harm", "held", "gain", "available", *peers, "seconds"]
    groups = rows.groupby(by, sort=False)
    table = groups[means + [f"{peer}_seconds" for peer in peers]].mean()
    table.insert(0, "runs", groups.size())
    table.insert(1, "failed", groups["failed"].count())
    table.insert(7, "share", table["gain"] / table["available"].replace(0, np.nan))
    return table.round(3).to_string(na_rep="")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", default=["everyday"], help="or everyday, awkward")
    parser.add_argument("--sizes", nargs="+", type=float, default=[1 / 3, 1, 3])
    parser.add_argument("--confidence", nargs="+", type=float, default=[0.95])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--runs", type=int, default=5, help="seeds for each kind and size")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--peers", action="store_true", help="also run fitted Q")
    parser.add_argument("--csv", help="a file for one row per run, kept up to date")
    given = parser.parse_args()
    peers = PEERS if given.peers else ()
    kinds = [kind for name in given.kinds for kind in GROUPS.get(name, [name])]
    jobs = [
        joblib.delayed(run)(kind, size, seed, given.confidence, peers)
        for seed in range(given.first, given.first + given.runs)
        for kind in kinds
        for size in given.sizes
    ]
    done, results = [], joblib.Parallel(given.jobs, return_as="generator")(jobs)
    for row in track(results, "Runs", total=len(jobs)):
        done += row
        if given.csv:
            pd.DataFrame(done).to_csv(given.csv, index=False)
    rows = pd.DataFrame(done)
    first = rows[rows["confidence"] == given.confidence[0]]
    print(summarise(first, ["kind", "size"], peers), summarise(first, "kind", peers), sep="\n\n")
    for confidence, part in rows.groupby("confidence"):
        print(
            f"\nOf {len(part)} runs at {confidence}, {part['accepted'].mean():.1%} were accepted "
            f"and {part['harm'].mean():.1%} did harm. The bound held in "
            f"{part['held'].sum():.0f} of {part['held'].count()}."
        )
    for row in rows.dropna(subset="failed").itertuples():
        print(f"{row.kind}, size {row.size}, seed {row.seed}: {row.failed}")


if __name__ == "__main__":
    main()
