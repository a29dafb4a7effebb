"""The figures in docs/measurements.md.

python tests/benchmarks/paper_methods.py [published] [domains] [gaps] [networks] [speed] [sepsis]

`published` and `sepsis` need the outside data beside the checkout.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from outside_logs import DATA, true_gap

import domains
import fdbn
import spi
from fdbn.learners import make_learner
from spi.methods import make_method
from spi.planning import evaluate
from spi.results.policy_file import load_policy
from spi.studies.design import read_description

COMMAND = [sys.executable, "-m", "spi.cli"]


def seconds(work, repeats=3, clock=time.process_time):
    """The least time of a few calls."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def published():
    files = {"basic": "basic", "spibb": "pi_b", "spibb-leq": "pi_leq_b", "soft-spibb": "soft"}
    for method, file in files.items():
        worst = 0
        for folder in sorted((DATA / "flat").iterdir()):
            case = json.loads((folder / "case.json").read_text())
            keys = ["discount", "min_count"] + ["soft_epsilon", "soft_delta"] * ("soft" in method)
            tables = (folder / f"{name}.csv" for name in ("log", "baseline", "rewards"))
            result = spi.improve(
                *tables, learner="flat", method=method, **{k: case[k] for k in keys}
            )
            theirs = pd.read_csv(folder / f"{file}.csv")
            ours = result.policy.probabilities(theirs[["state"]])
            worst = max(worst, (ours - theirs[ours.columns]).abs().max(axis=None))
        print(f"{method}: at most {worst:.1e} from the published code's policy")


def values():
    worlds = [("sysadmin", {}), ("sysadmin", {"machines": 8}), ("stock-trading", {}), ("taxi", {})]
    for name, options in [*worlds, ("taxi", {"rain": True})]:
        world = domains.make(name, **options)
        best, baseline = spi.solve(world).value, evaluate(world, world.baseline)
        print(f"{name} {options}: optimal {best:.6f}, baseline {baseline:.6f}")


def gaps(repetitions=5):
    paper, _ = read_description("safe-improvement")
    for domain, name, episodes in [
        ("stock-trading", "known-parents", 50),
        ("stock-trading", "k-meteorologists", 200),
        ("sysadmin", "known-parents", 100),
        ("sysadmin", "k-meteorologists", 5000),
    ]:
        entry = dict(next(entry for entry in paper["learners"] if entry["name"] == name))
        entry |= entry.pop("on").get(domain, {})
        study = spi.study(
            domains=domain, learners=entry, episodes=episodes, repetitions=repetitions
        )
        closed = study.table["gap_closed"]
        print(f"{domain}, {name}, {episodes}: mean {closed.mean():.3f}, least {closed.min():.3f}")


def online_learners(world):
    return {
        "flat": {},
        "known-parents": {"parents": world.model.structure()},
        "sl": {"in_degree": 3, "min_count": 30},
        "k-meteorologists": {"in_degree": 3, "mismatches": 100},
    }


def networks():
    world = domains.make("sysadmin", machines=6)
    log = world.simulate(100, 0)
    for name, options in online_learners(world).items():
        model = fdbn.learn(log, name, **options)
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder) / "model.fdbn")
            copies = fdbn.load(Path(folder) / "model.fdbn"), fdbn.from_networks(model.networks())
        saved, rebuilt = (
            abs(m.transition_tensor() - model.transition_tensor()).max() for m in copies
        )
        print(f"{name}: the tensor differs by {rebuilt:.1e} through pgmpy, {saved:.1e} once saved")


def plain_policy_iteration(tensor, rewards, discount):
    states = np.arange(len(rewards))
    policy = rewards.argmax(axis=1)
    while True:
        system = np.eye(len(states)) - discount * tensor[policy, states]
        q = rewards + discount * (tensor @ np.linalg.solve(system, rewards[states, policy])).T
        gains = q.max(axis=1) > q[states, policy] + 1e-9
        if not gains.any():
            return policy
        policy = np.where(gains, q.argmax(axis=1), policy)


def speed():
    world = domains.make("sysadmin")
    log, states = world.simulate(5000, 0), world.space.states()
    for name in ("known-parents", "flat"):
        model = fdbn.learn(log, name, **online_learners(world)[name])
        known, baseline, tensor = (
            model.known(states),
            world.baseline(states),
            model.transition_tensor(),
        )
        problem = fdbn.MDP(model, world.rewards, world.starts).tabular
        solving = problem, baseline, known, None, 0.99
        ours = seconds(lambda solving=solving: make_method("spibb").plan(*solving))
        plain = seconds(lambda t=tensor: plain_policy_iteration(t, world.tabular.rewards, 0.99))
        print(f"Π_b at 512 × 10, {name}: {ours:.3f} s; plain policy iteration {plain:.3f} s")
    paper = {"k-meteorologists": {"tolerance": 0, "mismatches": 2000}, "sl": {"in_degree": 3}}
    for name, options in paper.items():
        taken = seconds(lambda name=name, options=options: fdbn.learn(log, name, **options), 2)
        print(f"{name} on {len(log):,} rows: {taken:.2f} s")
    world = domains.make("sysadmin", machines=8)
    log = world.simulate(75, 0)
    for name, options in online_learners(world).items():
        learner = make_learner(name, **options)
        learner.start(log.space, log.actions)
        start = time.process_time()
        for row in range(len(log)):
            learner.update(log.take(slice(row, row + 1)))
            learner.model()
        print(f"{name}: {(time.process_time() - start) / len(log) * 1e3:.2f} ms an online step")
    asking = [*COMMAND, "--help"]
    taken = seconds(lambda: subprocess.run(asking, capture_output=True), 5, time.perf_counter)
    print(f"fdbn --help: {taken:.2f} s")


def sepsis():
    folder = DATA / "sepsis"
    tables = ["--baseline", folder / "baseline.csv", "--rewards", folder / "rewards.csv"]
    for options in [
        ["--parents", folder / "parents.json"],
        ["--learner", "flat"],
        ["--learner", "sl"],
        ["--learner", "sl", "--in-degree", "3"],
        ["--learner", "k-meteorologists"],
        ["--learner", "k-meteorologists", "--in-degree", "2"],
    ]:
        with tempfile.TemporaryDirectory() as out:
            job = ["improve", folder / "log_2000.csv.gz", *tables, "--min-count", "10", *options]
            subprocess.run([*COMMAND, *job, "--out", out], check=True, stdout=subprocess.DEVNULL)
            gap = true_gap(folder, load_policy(out))
        print(f"sepsis, {' '.join(Path(part).name for part in options)}: gap closed {gap:.3f}")


PARTS = {
    "published": published,
    "domains": values,
    "gaps": gaps,
    "networks": networks,
    "speed": speed,
    "sepsis": sepsis,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
