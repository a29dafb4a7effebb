"""The rule search beside EconML's policy tree with as many leaves, on the same gains.

Needs `pip install econml`. Shares are of the best possible gain, on fresh rows. Times are CPU.
"""

import time

import numpy as np
from econml.policy import PolicyTree

from fdbn.binning import binned
from fdbn.rules import Rules
from fdbn.situations import Situations
from fdbn.space import Space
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
    rules = find_rules(space, actions, None, seen, gain, 2**depth, noisy=noise > 0)
    middle = time.process_time()
    tree = PolicyTree(max_depth=depth, honest=False, random_state=0)
    tree.fit(seen.values, np.c_[np.zeros(rows), gain])
    end = time.process_time()
    ours = (Rules(space, actions, rules).at(fresh) * truth).sum()
    theirs = (np.eye(len(actions) + 1)[tree.predict(fresh.values), 1:] * truth).sum()
    best = truth.max(axis=1).clip(0).sum()
    return ours / best, theirs / best, 1000 * (middle - start), 1000 * (end - middle), len(rules)


if __name__ == "__main__":
    compare(SHAPES["xor"], 500, 3, 2, 0, 0)  # Compiles.
    print("rows, columns, leaves, noise, shape: share ours, theirs; ms ours, theirs; rules")
    for size in [(5000, 10, 3, 0), (5000, 10, 2, 0), (5000, 10, 3, 3), (100_000, 30, 3, 0)]:
        for name, shape in SHAPES.items():
            runs = [compare(shape, *size, seed) for seed in range(3 if size[0] < 10_000 else 1)]
            figures = "{:.3f} {:.3f} {:5.0f} {:5.0f} {:4.1f}".format(*np.mean(runs, axis=0))
            print(*size[:2], 2 ** size[2], size[3], f"{name:<11}", figures)
