"""The default learner's speed and accuracy. Name the parts to run, or none for all."""

import resource
import sys
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import domains
import fdbn
from domains.building_blocks import binary_cpd
from fdbn import assumptions
from fdbn.bellman import policy_iteration
from fdbn.learners.bayes import Bayes
from fdbn.log import Log
from fdbn.policy import TablePolicy
from fdbn.space import Space

DATA = Path(__file__).parents[3] / "shared" / "data"


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def learned(log):
    learner = Bayes()
    learner.start(log.space, log.actions)
    learner.update(log)
    learner.model()
    return learner


def uniform_log(world, rows, seed=0):
    return world.simulate(rows // 40, seed, TablePolicy.uniform(world.space, world.actions))


def wrong_arcs(found, true):
    return sum(len(set(found[a][x]) ^ set(true[a][x])) for a in true for x in true[a])


def greedy_bic(frame, names):
    import pyagrum

    structure = {}
    for action, rows in frame.groupby("action"):
        learner = pyagrum.BNLearner(rows[[*names, *(f"next_{x}" for x in names)]])
        learner.useGreedyHillClimbing().useScoreBIC().useSmoothingPrior(1e-6)
        for x in names:
            learner.addNoParentNode(x)
            learner.addNoChildrenNode(f"next_{x}")
        network = learner.learnBN()
        structure[action] = {
            x: [network.variable(p).name() for p in network.parents(f"next_{x}")] for x in names
        }
    return structure


def peer():
    """From a DataFrame to networks, by the best of nine runs."""
    worlds = {
        "SysAdmin 9": domains.make("sysadmin"),
        "SysAdmin 12": domains.make("sysadmin", machines=12),
        "Stock Trading": domains.make("stock-trading"),
        "Taxi": domains.make("taxi"),
        "random, 10 variables of 3 values": domains.make("random", variables=10, values=3),
    }
    for (name, world), rows in product(worlds.items(), (2000, 8000, 50_000)):
        true, names = world.model.structure(), world.space.names
        frame = uniform_log(world, rows, seed=11).frame()
        jobs = (lambda f: ((m := fdbn.learn(f)), m.networks())), partial(greedy_bic, names=names)
        runs = [[timed(job, frame) for job in jobs] for _ in range(9)]
        ours, seconds = (min(run[k][1] for run in runs) for k in (0, 1))
        found = runs[0][0][0][0].structure(), runs[0][1][0]
        print(
            f"{name}, {len(frame):,} rows: {1000 * ours:.0f} ms, {seconds / ours:.1f} times "
            f"pyAgrum's speed. Wrong arcs, ours and its: {[wrong_arcs(f, true) for f in found]}"
        )


def small():
    log = domains.make("sysadmin").simulate(50, 0)
    learner, seconds = timed(learned, log)
    rng = np.random.default_rng(0)
    draws = timed(lambda: [learner.draw(rng) for _ in range(150)])[1]
    tests = timed(assumptions.check, log, learner.model())[1]
    print(f"2,000 rows: fit {seconds:.2f} s, a draw {draws / 0.15:.2f} ms, tests {tests:.3f} s")


def greedy():
    """The gap closed by the best policy in `mean()`, given the true rewards."""
    for name, options, episodes in (
        ("sysadmin", {}, 20),
        ("stock-trading", {}, 10),
        ("random", {}, 30),
        ("random", {"shared": False}, 30),
        ("random", {"values": (3, 5), "variables": 5}, 30),
        ("random", {"values": (3, 5), "variables": 5, "shared": False}, 30),
    ):
        gaps = []
        for seed in range(10):
            world = domains.make(name, **options, **({"seed": seed} if name == "random" else {}))
            true, mean = world.tabular, learned(world.simulate(episodes, seed)).mean()
            plans = [policy_iteration(p, 0.99) for p in (replace(world, model=mean).tabular, true)]
            ours, best = (true.value(plan.policy, 0.99) for plan in plans)
            baseline = true.value(world.baseline(true.states), 0.99)
            gaps.append((ours - baseline) / (best - baseline))
        print(f"{name} {options}, {episodes} episodes: {np.mean(gaps):.2f}, worst {min(gaps):.2f}")


def wide():
    graph = nx.random_regular_graph(4, 50, seed=0)
    world = domains.make("sysadmin", machines=50, topology=graph)
    learner, seconds = timed(learned, uniform_log(world, 20_000))
    wrong = wrong_arcs(learner.model().structure(), {"noop": world.model.structure()["noop"]})
    print(f"50 machines: {seconds:.1f} s, {wrong} wrong arcs under noop")
    if (path := DATA / "rddl_sysadmin_5" / "log_500.csv.gz").exists():
        log = fdbn.read_log(path)
        learner, seconds = timed(learned, log)
        arcs = sum(map(len, learner.model().structure()["noop"].values()))
        findings, tests = timed(assumptions.check, log, learner.model())
        print(f"RDDL, 30 machines: {seconds:.1f} s, {arcs} arcs; tests {tests:.1f} s {findings}")


def weak():
    """50 machines with 1 to 8 neighbours, under the planning competition's rule."""
    rng, world = np.random.default_rng(0), domains.make("sysadmin", machines=50)

    def idle(x):
        near = rng.choice(np.delete(np.arange(50), x), 1 + x % 8, replace=False).tolist()

        def chance(up):
            share = (1 + sum(up[y] for y in near)) / (1 + len(near))
            return np.where(up[x], 0.45 + 0.5 * share, 0.03)

        return binary_cpd(world.space, x, [x, *near], chance)

    idles = [idle(x) for x in range(50)]
    cpds = [
        [c if c.variable == a else idles[c.variable] for c in n]
        for a, n in enumerate(world.model.cpds)
    ]
    world = replace(world, model=replace(world.model, cpds=tuple(map(tuple, cpds))))
    learner, seconds = timed(learned, uniform_log(world, 20_000))
    states, found = uniform_log(world, 4000, 1).state, learner.mean().cpds[-1]
    chances = [[c.table[world.space.rows(c.parents, states), 1] for c in n] for n in (found, idles)]
    pairs = [(set(a.parents), set(b.parents)) for a, b in zip(found, idles, strict=True)]
    print(
        f"weak parents: {seconds:.1f} s, missed {sum(len(b - a) for a, b in pairs)} and added "
        f"{sum(len(a - b) for a, b in pairs)} of {sum(len(b) for _, b in pairs)} arcs, "
        f"RMS error {np.sqrt(np.mean(np.subtract(*chances) ** 2)):.4f}"
    )


def long():
    rng = np.random.default_rng(0)
    space = Space.of({f"x{i}": (0, 1) for i in range(20)})
    for rows in (10**6, 10**7):
        state = rng.integers(2, size=(rows, 20), dtype=np.int16)
        following, action = np.empty_like(state), rng.integers(21, size=rows)
        for x in range(20):
            chance = 0.1 + 0.5 * state[:, x] + 0.3 * state[:, x - 1]
            following[:, x] = (rng.random(rows) < chance) | (action == x)
        steps, zeros = np.arange(rows), np.zeros(rows, dtype=np.int8)
        actions = tuple(map(str, range(21)))
        log = Log(space, actions, state, action, zeros, following, zeros > 0, zeros, steps)
        learner, seconds = timed(learned, log)
        tests = timed(assumptions.check, log, learner.model())[1]
        arcs = sum(map(len, learner.model().structure()["20"].values()))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{rows:,} rows: {seconds:.1f} s, {arcs}/40 arcs, tests {tests:.1f} s, {peak:.2f} GiB"
        )


def alarms():
    runs = []
    for seed in range(40):
        worlds = {
            "random": domains.make("random", seed=seed, shared=seed % 2 == 0),
            "many values": domains.make("random", seed=seed, variables=4, values=(3, 5)),
            "sysadmin": domains.make("sysadmin", machines=6),
        }
        for name, world in worlds.items():
            for episodes in (2, 10, 100):
                log = world.simulate(episodes, seed)
                runs.append((name, bool(assumptions.check(log, learned(log).model()))))
    print(pd.DataFrame(runs, columns=["world", "alarm"]).groupby("world").agg(["sum", "count"]))


if __name__ == "__main__":
    learned(domains.make("sysadmin").simulate(2, 0))
    for part in sys.argv[1:] or ["peer", "small", "greedy", "wide", "weak", "long", "alarms"]:
        globals()[part]()
