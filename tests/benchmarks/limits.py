"""How well caps hold in the true world, and what they leave of the gain.

    python tests/benchmarks/limits.py --runs 3

`used` is an action's true share over its cap. On discrete worlds `kept` is the true gain over that
of the best policy within the limits, which a linear program finds.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.optimize import linprog

import domains
import spi
from domains.everyday.parts import Luck
from fdbn.policy import completed

DISCOUNT = 0.99
CAPS = [
    ("many-signs", {"treat": 0.5}),
    ("many-signs", {"treat": 0.1}),
    ("ward", {"treat": 0.6}),
    ("ward", {"treat": 0.2}),
    ("retention", {"offer": 0.25}),
    ("retention", {"offer": 0.1, "call": 0.1}),
    ("wear", {"service": 0.07}),
    ("wear", {"run": 0.87}),
    ("season", {"reduced": 0.15, "clearance": 0.3}),
]


def true_shares(world, policy, episodes=1500):
    """Each action's share of the discounted decisions in a simulated world."""
    steps, uses = world.horizon if world.deadline else 150, np.zeros(len(world.actions))
    episodes = episodes * 6 // min(steps, 30)
    for step, (alive, _, action, *_) in enumerate(world._run(policy, steps, Luck(episodes, 0, 1))):
        uses += DISCOUNT**step * np.bincount(action[alive], minlength=len(uses))
    return dict(zip(world.actions, uses / uses.sum(), strict=True))


def best_within(world, caps, forbidden=None):
    """The most that any policy earns, as a linear program over visits (state, action)."""
    problem = world.tabular
    states, width = problem.rewards.shape
    moves = np.array([problem.operator.expect(unit).ravel() for unit in np.eye(states)])
    flow = np.eye(states).repeat(width, axis=1) - DISCOUNT * moves
    rows = [np.tile((np.array(world.actions) == a) - cap, states) for a, cap in caps.items()]
    banned = np.zeros(states * width, bool) if forbidden is None else forbidden.ravel()
    bounds = [(0, 0 if no else None) for no in banned]
    best = linprog(-problem.rewards.ravel(), rows, [0] * len(rows), flow, problem.start, bounds)
    return -best.fun


def in_tables(world, policy):
    """A policy's true value, and its shares."""
    problem = world.tabular
    today = world.baseline(problem.states)
    chances = today if policy is None else completed(policy(problem.states), today)
    uses = problem.visits(chances, DISCOUNT) @ chances
    return problem.value(chances, DISCOUNT), dict(
        zip(world.actions, uses / uses.sum(), strict=True)
    )


def discrete(seed, count, given, episodes=1000):
    """A world, a log's result and caps halfway between today's shares and the best policy's."""
    world = domains.make("random", variables=4, actions=4, quality=0.2, seed=seed)
    (_, today), (_, best) = in_tables(world, None), in_tables(world, spi.solve(world).policy)
    wanted = sorted(world.actions, key=lambda a: today[a] - best[a])[:count]
    caps = {a: round(max(today[a] * 1.1, (today[a] + best[a]) / 2), 3) for a in wanted}
    tables = (world.baseline, world.rewards) if given else ()
    return world, caps, spi.improve(world.simulate(episodes, seed=seed), *tables, at_most=caps)


def row(summary, gain, shares, caps):
    return {
        "verdict": summary["verdict"],
        "used": [round(float(shares[a] / cap), 2) for a, cap in caps.items()],
        "gain": gain,
        "expected": summary["expected_gain"],
        "bound": summary["improvement_lower_bound"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--rules", type=int)
    parser.add_argument("--kinds", nargs="+", default=[*dict(CAPS), "random"])
    given, rows = parser.parse_args(), []
    for seed in range(given.first, given.first + given.runs):
        for kind, caps in (case for case in CAPS if case[0] in given.kinds):
            world, start = domains.make(kind, seed=seed), time.process_time()
            result = spi.improve(world.table(seed=seed), at_most=caps, rules=given.rules)
            seconds, gain = time.process_time() - start, world.gain(result.policy, episodes=1500)
            found = row(result.summary, gain.mean, true_shares(world, result.policy), caps)
            rows.append({"kind": kind, "caps": str(caps), **found, "seconds": seconds})
        for count, tables in [(1, True), (2, False)] * ("random" in given.kinds):
            world, caps, result = discrete(seed, count, tables)
            (value, shares), (today, _) = in_tables(world, result.policy), in_tables(world, None)
            kept = (value - today) / (best_within(world, caps) - today)
            found = row(result.summary, value - today, shares, caps)
            rows.append({"kind": "random", "caps": str(caps), **found, "kept": kept})
    print(pd.DataFrame(rows).sort_values(["kind", "caps"]).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
