"""Safety and use of `spi.improve`, from the log alone, on the everyday worlds.

    python tests/benchmarks/everyday.py --runs 10 --peers --csv runs.csv

Run k has world k and log k. A refusal gains 0. Harm is a loss of more than a tenth of the gain
available, so any loss where none is. The bound is judged among accepted policies. `share` is the
mean gain over the mean gain available. A run that raises is counted under `failed`, gains 0, and
has its message printed.
"""

import argparse
import time

import fitted_q
import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import domains
import spi
from fdbn.common.progress import track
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


def improvement(world, table, confidence):
    result, seconds = timed(spi.improve, table, confidence=confidence)
    summary = result.summary
    accepted = summary["verdict"] == "improved"
    gain, error = world.gain(result.policy) if accepted else (0.0, 0.0)
    bound = summary["improvement_lower_bound"]
    return {
        "accepted": float(accepted),
        "gain": gain,
        "gain_error": error,
        "bound": bound,
        "held": float(gain >= bound) if accepted else np.nan,
        "evidence": summary.get("evidence"),
        "seconds": seconds,
    }


def run(kind, size, seed, confidence, peers):
    world = domains.make(kind, seed=seed)
    table = log_of(world, size, seed)
    row = {"kind": kind, "size": round(size, 2), "seed": seed, "failed": None}
    row |= {"accepted": 0.0, "gain": 0.0, "held": np.nan, "seconds": np.nan}
    with threadpool_limits(1):
        row["available"] = world.gain(world.best).mean
        try:
            row |= improvement(world, table, confidence)
        except Exception as error:
            row["failed"] = f"{type(error).__name__}: {error}"
        for peer in peers:
            policy, row[f"{peer}_seconds"] = timed(getattr(fitted_q, peer), table)
            row[peer] = world.gain(policy).mean
    return row | {"harm": float(row["gain"] < -HARM * row["available"])}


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
    parser.add_argument("--confidence", type=float, default=0.95)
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
        done.append(row)
        if given.csv:
            pd.DataFrame(done).to_csv(given.csv, index=False)
    rows = pd.DataFrame(done)
    print(summarise(rows, ["kind", "size"], peers), summarise(rows, "kind", peers), sep="\n\n")
    print(
        f"\nOf {len(rows)} runs, {rows['accepted'].mean():.1%} were accepted and "
        f"{rows['harm'].mean():.1%} did harm. The bound held in "
        f"{rows['held'].sum():.0f} of {rows['held'].count()}."
    )
    for row in rows.dropna(subset="failed").itertuples():
        print(f"{row.kind}, size {row.size}, seed {row.seed}: {row.failed}")


if __name__ == "__main__":
    main()
