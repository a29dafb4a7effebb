"""The rule search beside EconML's policy tree with as many leaves, on the same gains.

Needs `pip install econml`. Shares are of the best possible gain, on fresh rows. Times are CPU.

The second table is from end to end, beside DRPolicyTree with boosted outcomes and logistic
propensities (several times faster than its default), on logs of one decision.
`voting` is learned on one half and judged on the other by propensity weighting.
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from econml.policy import DRPolicyTree, PolicyTree
from outside_logs import DATA
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

import domains
import spi
from fdbn.binning import binned
from fdbn.rules import Rules
from fdbn.situations import Situations
from fdbn.space import Space
from spi.constraints import advantages
from spi.improvement.rule_search import find_rules

SHAPES = {
    "step": lambda x: [np.where(x[0] > 0.3, 1, -1)],
    "box": lambda x: [np.where((x[0] > 0) & (x[1] < 0.3) & (abs(x[2]) < 0.8), 1, -1)],
    "slant": lambda x: [x[0] + x[1] - 0.3],
    "slant of 4": lambda x: [x[:4].sum(axis=0)],
    "xor": lambda x: [x[0] * x[1]],
    "ring": lambda x: [1.5 - x[0] ** 2 - x[1] ** 2],
    "3 actions": lambda x: [x[0] + x[1] / 2, x[2] - x[0], np.sin(2 * x[1]) - 0.2],
}


def draw(rng, shape, rows, width):
    x = rng.normal(size=(rows, width))
    situations = Situations((x > 0).astype(np.int16), np.asfortranarray(x), np.zeros(rows, int))
    return situations, np.array(shape(x.T), dtype=float).T


def compare(shape, rows, width, depth, noise, seed):
    rng = np.random.default_rng(seed)
    space = Space(tuple(binned(f"x{k}", [0]) for k in range(width)))
    (seen, gain), (fresh, truth) = draw(rng, shape, rows, width), draw(rng, shape, 20_000, width)
    gain += noise * rng.normal(size=gain.shape)
    actions = tuple("abc"[: gain.shape[1]])
    start = time.process_time()
    rules = find_rules(space, actions, None, seen, gain, 2**depth)
    middle = time.process_time()
    tree = PolicyTree(max_depth=depth, honest=False, random_state=0)
    tree.fit(seen.values, np.c_[np.zeros(rows), gain])
    end = time.process_time()
    ours = (Rules(space, actions, rules).at(fresh) * truth).sum()
    theirs = (np.eye(len(actions) + 1)[tree.predict(fresh.values), 1:] * truth).sum()
    best = truth.max(axis=1).clip(0).sum()
    return ours / best, theirs / best, 1000 * (middle - start), 1000 * (end - middle), len(rules)


def end_to_end(log, columns, actions, gain_of, depth):
    """Both gains, then both times. `gain_of` takes a function from states to chances."""
    start = time.process_time()
    ours = spi.improve(log, rules=2**depth, episode="each", state=columns).policy
    middle, coded = time.process_time(), pd.get_dummies(log[columns])
    tree = DRPolicyTree(
        model_regression=HistGradientBoostingRegressor(early_stopping=True, random_state=0),
        model_propensity=LogisticRegression(),
        max_depth=depth,
        random_state=0,
    )
    tree.fit(log["reward"], pd.Index(actions).get_indexer(log["action"]), X=1.0 * coded.to_numpy())
    end = time.process_time()

    def theirs(states):
        chosen = tree.predict(pd.get_dummies(states[columns])[coded.columns].to_numpy(float))
        return pd.DataFrame(np.eye(len(actions))[chosen], states.index, actions)

    gains = gain_of(ours.probabilities) if ours else 0, gain_of(theirs)
    return *gains, middle - start, end - middle


def voting(seed, depth, cost=0.07):
    log = pd.read_csv(DATA / "voting" / "log.csv.gz").drop(columns="episode")
    log["reward"] -= cost * (log["action"] != "control")
    half = np.random.default_rng(seed).random(len(log))[np.arange(len(log)) // 100] < 0.5
    fresh, actions = log[~half], sorted(set(log["action"]))

    def gain_of(policy):
        chances = policy(fresh).reindex(columns=[*actions, "as_today"], fill_value=0).to_numpy()
        own = chances[np.arange(len(fresh)), pd.Index(actions).get_indexer(fresh["action"])]
        weights = own / fresh["propensity"] + chances[:, -1]
        return np.average(fresh["reward"], weights=weights) - fresh["reward"].mean()

    columns = ["sex", "age_band", "voted_2004", "household_size"]
    return end_to_end(log[half], columns, actions, gain_of, depth)


def many_signs(seed, depth):
    world = domains.make("many-signs", seed=seed)
    log = world.table(seed=seed)[[*world.columns, "action", "reward"]]
    return end_to_end(log, world.columns, world.actions, lambda p: world.gain(p).mean, depth)


def shaped(name, seed, depth, rows=3000):
    """Six numbers. The first moves both the outcome and the choice."""
    rng, columns = np.random.default_rng(seed), [f"x{k}" for k in range(6)]
    x, fresh = (rng.normal(size=(n, 6)).round(2) for n in (rows, 20_000))
    effect, truth = (np.c_[np.zeros(len(s)), np.transpose(SHAPES[name](s.T))] for s in (x, fresh))
    actions = list("abcd"[: effect.shape[1]])
    today, usual = (softmax(0.5 * s[:, :1] * np.arange(len(actions)), axis=1) for s in (x, fresh))
    taken = (today.cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
    reward = x[:, 0] + effect[np.arange(rows), taken] + 2 * rng.normal(size=rows)
    log = pd.DataFrame(x, columns=columns).assign(action=np.take(actions, taken), reward=reward)

    def gain_of(policy):
        chances = policy(pd.DataFrame(fresh, columns=columns))[actions].to_numpy()
        return (chances * advantages(truth, usual)).sum(axis=1).mean()

    return end_to_end(log, columns, actions, gain_of, depth)


def whole_jobs(runs=2):
    jobs = {name: partial(shaped, name) for name in SHAPES}
    shaped("step", 0, 2, rows=300)  # Compiles.
    print("log, leaves: gain ours, theirs; seconds ours, theirs")
    for name, job in (jobs | {"many-signs": many_signs, "voting": voting}).items():
        figures = np.mean([job(seed, 2) for seed in range(runs)], axis=0)
        print(f"{name:<11} 4", "{:.4f} {:.4f} {:5.1f} {:5.1f}".format(*figures), flush=True)


def searches():
    compare(SHAPES["xor"], 500, 3, 2, 0, 0)  # Compiles.
    print("rows, columns, leaves, noise, shape: share ours, theirs; ms ours, theirs; rules")
    for size in [(5000, 10, 3, 0), (5000, 10, 2, 0), (5000, 10, 3, 3), (100_000, 30, 3, 0)]:
        for name, shape in SHAPES.items():
            runs = [compare(shape, *size, seed) for seed in range(3 if size[0] < 10_000 else 1)]
            figures = "{:.3f} {:.3f} {:5.0f} {:5.0f} {:4.1f}".format(*np.mean(runs, axis=0))
            print(*size[:2], 2 ** size[2], size[3], f"{name:<11}", figures)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["searches", "whole-jobs"]:
        {"searches": searches, "whole-jobs": whole_jobs}[part]()
