"""The default method's gain, harm and coverage, judged in the true worlds.

    python tests/benchmarks/safety.py [SUITE ...] [--alone] [--runs N] [--first N] [--jobs N]

`--alone` passes the log with no baseline and no rewards. Run i of a suite takes the i-th of its
settings in turn, and i as the seed of both the world and the log.
"""

import argparse
import time
from dataclasses import replace
from itertools import product

import awkward_worlds as awkward
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import domains
import spi
from fdbn.bellman import policy_iteration
from fdbn.policy import completed

DISCOUNT = 0.99
HARM = 0.02


def grid(domain, episodes, **settings):
    return [
        (domain, count, dict(zip(settings, chosen, strict=True)))
        for count, *chosen in product(episodes, *settings.values())
    ]


RANDOM = {"shared": (True, False), "quality": (0.5, 0.9, 0.97)}
SUITES = {
    "sysadmin-20": grid("sysadmin", [20]),
    "stock-trading-10": grid("stock-trading", [10]),
    "sysadmin-50": grid("sysadmin", [50]),
    "stock-trading-50": grid("stock-trading", [50]),
    "random": grid("random", [10, 30, 100], **RANDOM),
    "near-optimal": grid(
        "random", [10, 30], shared=(True, False), quality=[0.97], concentration=[1.5], variables=[6]
    ),
    "many-values": grid("random", [10, 30, 100], **RANDOM, variables=[5], values=[(3, 5)]),
    "flat-rows": grid("random", [10, 30, 100], **RANDOM, concentration=[1.5]),
    "flat-many-values": grid(
        "random", [10, 30, 100], **RANDOM, variables=[4], values=[(3, 5)], concentration=[1.0]
    ),
    "epsilon-greedy": grid(awkward.epsilon_greedy, [10, 30, 100], **RANDOM),
    "noisy-rewards": grid("random", [10, 30, 100], **RANDOM),
    "traps": grid("trap", [10, 30, 100, 300, 1000], conditions=(1, 2, 3), chance=(0, 0.002, 0.01)),
    "minefields": grid(
        awkward.minefield,
        [10, 30, 100, 300, 1000],
        conditions=(1, 2, 3),
        chance=(0, 0.002, 0.01),
        usual=(0.1, 0.4),
    ),
    "life": grid(awkward.life, [500]),
    "unstructured": grid(awkward.unstructured, [50, 500], quality=(0.5, 0.9)),
    "copies": grid(awkward.copies, [10, 30, 100], quality=(0.5, 0.9, 0.97)),
    "tied": grid(awkward.tied, [500], quality=(0.5, 0.9)),
    "many-parents": grid("random", [500], variables=[9], parents=[(8, 9)]),
    "rain": grid("taxi", [10, 100, 1000], rain=[True]),
}


def judge(world, result):
    """A result's true gain, as a share of the gap and of the range from uniform to optimal."""
    problem = world.tabular
    best = problem.start @ policy_iteration(problem, DISCOUNT).values
    baseline = problem.value(world.baseline(problem.states), DISCOUNT)
    uniform = problem.value(np.full(problem.rewards.shape, 1 / len(world.actions)), DISCOUNT)
    accepted = result.summary["verdict"] == "improved"
    today = world.baseline(problem.states)
    chances = completed(result.policy(problem.states), today) if accepted else today
    gain = problem.value(chances, DISCOUNT) - baseline
    return {
        "accepted": accepted,
        "by_log": result.summary.get("evidence") == "log",
        "gap": gain / (best - baseline),
        "loss": -gain / (best - uniform),
        "held": gain >= result.summary["improvement_lower_bound"] if accepted else np.nan,
    }


def setting(suite, run):
    """The world and the log of one run."""
    domain, episodes, settings = SUITES[suite][run % len(SUITES[suite])]
    if callable(domain):
        world = domain(seed=run, **settings)
    else:
        seeded = {"seed": run} if domain in ("random", "trap") else {}
        world = domains.make(domain, **settings, **seeded)
    log = world.simulate(episodes, seed=run)
    if suite == "noisy-rewards":
        log = replace(log, reward=log.reward + np.random.default_rng(run).normal(size=len(log)))
    return world, log


def trial(suite, run, alone, planner):
    world, log = setting(suite, run)
    tables = {} if alone else {"baseline": world.baseline, "rewards": world.rewards}
    start = time.process_time()
    result = spi.improve(log, **tables, discount=DISCOUNT, seed=run, planner=planner)
    return {"seconds": time.process_time() - start} | judge(world, result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES))
    parser.add_argument("--alone", action="store_true")
    parser.add_argument("--runs", type=int, default=540)
    parser.add_argument("--first", type=int, default=100_000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--planner", default="auto")
    args = parser.parse_args()
    print(
        "| suite | runs | accepted | by log | gap closed | harm | worst loss | bound held | CPU s |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    for suite in args.suites:
        runs = range(args.first, args.first + args.runs)
        work = (delayed(trial)(suite, run, args.alone, args.planner) for run in runs)
        table = pd.DataFrame(Parallel(args.jobs)(work))
        print(
            f"| {suite} | {len(table)} | {table.accepted.mean():.0%} "
            f"| {table.by_log.mean():.0%} | {table.gap.mean():.2f} "
            f"| {(table.loss > HARM).mean():.1%} | {max(table.loss.max(), 0) + 0:.1%} "
            f"| {table.held.astype(float).mean():.1%} | {table.seconds.median():.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
