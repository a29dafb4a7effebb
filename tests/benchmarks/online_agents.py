"""The manual's figures on agents that the `lse-rmax` study does not give.

python tests/benchmarks/online_agents.py [PART ...] [--runs 50] [--keep FILE]

`--keep` names a file of finished runs, which are not run again. Delete it when the code changes.
"""

import argparse
import json
import time
from pathlib import Path
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import domains
import fdbn
import spi.agents
from fdbn.policy import TablePolicy
from spi.agents import mean_world

STOCK = {"name": "stock-trading"}
SYSADMIN = {"name": "sysadmin", "machines": 8}
PAPER = {"regular_phases": None}
SHARED_SSLA = {"learner": "ssla", "alike": True, "min_count": 30} | PAPER
# Tuning has seeds of its own.
TUNING = 1000


def right_share(model, truth):
    pairs = zip(sum(model.cpds, ()), sum(truth.cpds, ()), strict=True)
    return float(np.mean([cpd.parents == true.parents for cpd, true in pairs]))


def measure(domain, agent, seed, steps, every, options):
    """Regret per 1,000 steps, and the share of factors with the true parents `every` so often."""
    mdp, right = domains.make(**domain), []

    def watch(step, agent):
        if every and step % every == 0:
            right.append(right_share(agent.model, mdp.model))

    start = time.process_time()
    run = spi.explore(mdp, agent, steps, seed, watch=watch, **options)
    regret = np.add.reduceat(run.regret, range(0, steps, 1000)).tolist()
    return {"regret": regret, "right": right, "seconds": time.process_time() - start}


class Bench:
    def __init__(self, runs, keep):
        self.runs, self.keep = runs, keep
        lines = keep.read_text().splitlines() if keep and keep.exists() else []
        self.done = dict(map(json.loads, lines))

    def one(self, domain, agent, seed, steps=3000, every=0, **options):
        key = json.dumps([domain, agent, seed, steps, every, options], sort_keys=True)
        if key not in self.done:
            self.done[key] = measure(domain, agent, seed, steps, every, options)
            if self.keep:
                with self.keep.open("a") as file:
                    print(json.dumps([key, self.done[key]]), file=file)
        return self.done[key]

    def many(self, domain, agent, runs, first=0, **options):
        seeds = range(first, first + min(runs, self.runs))
        results = [self.one(domain, agent, seed, **options) for seed in seeds]
        show(f"{domain['name']} {agent} {options}", results)
        return results


def show(name, results):
    regret = np.array([result["regret"] for result in results])
    totals, seconds = regret.sum(axis=1), [result["seconds"] for result in results]
    right = np.mean([result["right"] for result in results], axis=0)
    print(
        f"{name}: {len(results)} runs, regret {totals.mean():.0f} "
        f"± {totals.std() / len(totals) ** 0.5:.0f}, per 1,000 steps "
        f"{regret.mean(axis=0).round().astype(int).tolist()}, right {right.round(2).tolist()}, "
        f"seconds {np.mean(seconds):.1f} (most {max(seconds):.1f})",
        flush=True,
    )
    return totals


def grid(bench):
    """Met-RMax's ε₁ and c, which the paper does not give."""
    for tolerance in (0.01, 0.1, 0.3, 0.6):
        for mismatches in (1, 3, 10, 30):
            options = {"first": TUNING, "tolerance": tolerance, "mismatches": mismatches}
            bench.many(STOCK, "met-rmax", 4, in_degree=2, min_count=7, **options)
    for tolerance in (0.01, 0.1, 0.3):
        for mismatches in (1, 3, 10):
            options = {"first": TUNING, "tolerance": tolerance, "mismatches": mismatches}
            bench.many(SYSADMIN, "met-rmax", 2, in_degree=3, min_count=50, **options)


def structure(bench):
    """Why SLA is slower than the paper says, and when SSLA finds SysAdmin's parents."""
    mdp = domains.make(**STOCK)
    uniform = TablePolicy.uniform(mdp.space, mdp.actions)
    for each in (143, 300, 400, 500, 600):
        logs = [mdp.simulate(1, seed, uniform, 7 * each) for seed in range(min(bench.runs, 10))]
        share = np.mean([right_share(fdbn.learn(log, "sla"), mdp.model) for log in logs])
        print(f"sla with {each} random tries of each action: right {share:.2f}")
    bench.many(STOCK, "lse-rmax", 20, every=1000, alike=True, **PAPER)
    results = bench.many(SYSADMIN, "lse-rmax", 50, steps=1000, every=50, **SHARED_SSLA)
    # One structure for all machines gives a rebooted one parents too, so 8 of 72 factors are off.
    found = np.array([result["right"] for result in results]) > 0.88
    step = np.where(found.any(axis=1), 50 * (found.argmax(axis=1) + 1), np.inf)
    quartiles = np.quantile(step, [0.25, 0.5, 0.75], method="nearest")
    print(f"ssla's first step with the parents: quartiles {quartiles}")
    print(f"share of runs that have them, every 50 steps: {found.mean(axis=0).tolist()}")


def random(bench):
    """A new world in each run, half of them with actions that share no CPD."""
    worlds = [{"name": "random", "seed": k, "shared": k % 2 == 0} for k in range(bench.runs)]
    ours = show("random thompson", [bench.one(w, "thompson", w["seed"]) for w in worlds])
    for m in (1, 2, 3, 5):
        results = [bench.one(w, "factored-rmax", w["seed"], min_count=m) for w in worlds]
        theirs = show(f"random factored-rmax, m = {m}", results)
        print(f"  ratio {ours.sum() / theirs.sum():.2f}, worse in {(ours > theirs).sum()} worlds")


def shapes(bench):
    """Other worlds, in the posterior's mean and in draws, which serve where that is too large."""
    sizes = [
        {"variables": 4, "values": (3, 4), "parents": (1, 2)},
        {"variables": 5, "actions": 8},
        {"variables": 6, "parents": (3, 4)},
        {"variables": 6, "concentration": 0.1},
        {"variables": 6, "concentration": 2},
    ]
    seeds = range(min(bench.runs, 12))
    kinds = [
        [{"name": "random", "seed": k, "shared": k % 2 == 0} | s for k in seeds] for s in sizes
    ]
    kinds += [[{"name": "trap", "seed": k} for k in seeds], [{"name": "taxi"}] * min(bench.runs, 5)]
    for worlds in kinds:
        for name, work in (("mean", mean_world.MOST_WORK), ("draws", 0)):
            with mock.patch.object(mean_world, "MOST_WORK", work):
                results = [measure(w, "thompson", k, 3000, 0, {}) for k, w in enumerate(worlds)]
            show(f"{worlds[0]} {name}", results)


def variants(bench):
    """Learned rewards, the paper's horizon, and SysAdmin without a shared structure."""
    for domain in (STOCK, SYSADMIN):
        bench.many(domain, "thompson", 5, learn_rewards=True)
        bench.many(domain, "thompson", 5, horizon=20)
    bench.many(STOCK, "factored-rmax", 5, min_count=20, receding=False)
    bench.many(STOCK, "lse-rmax", 5, min_count=20, receding=False, **PAPER)
    bench.many(
        SYSADMIN, "lse-rmax", 3, steps=20000, every=5000, learner="ssla", min_count=30, **PAPER
    )


def long(bench):
    """SysAdmin until the R-max agents stop exploring."""
    met = {"in_degree": 3, "min_count": 50, "tolerance": 0.01, "mismatches": 3}
    rivals = {"factored-rmax": {"min_count": 30}, "lse-rmax": SHARED_SSLA, "met-rmax": met}
    for agent, options in rivals.items():
        bench.many(SYSADMIN, agent, 3, steps=25000, **options)


def phases(bench):
    """LSE-RMax's reward a step by default and with the paper's φ = ∞, beside random play's."""
    for domain in ("sysadmin", "stock-trading", "taxi", "random", "trap"):
        mdp, seeds = domains.make(domain), range(min(bench.runs, 3))
        uniform = TablePolicy.uniform(mdp.space, mdp.actions)
        played = mdp.simulate(20, 0, uniform, 3000).reward.mean()
        ours, papers = (
            np.mean([spi.explore(mdp, "lse-rmax", 3000, seed, **options).reward for seed in seeds])
            for options in ({}, PAPER)
        )
        print(
            f"{domain}: default {ours:.2f}, φ = ∞ {papers:.2f}, random play {played:.2f}",
            flush=True,
        )


def speed(bench):
    """Every agent with its default settings."""
    for domain in (STOCK, SYSADMIN):
        for agent in spi.agents.AGENTS:
            bench.many(domain, agent, 1)


PARTS = {
    part.__name__: part for part in (grid, structure, random, shapes, variants, long, phases, speed)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.parts or PARTS:
            PARTS[name](Bench(arguments.runs, arguments.keep))
