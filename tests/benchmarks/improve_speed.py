"""The whole of `improve` beside one boosted fitted-Q run, in CPU seconds on one thread.

    python tests/benchmarks/improve_speed.py [numbers] [flags] [million]

Every column keeps most of its value from step to step. Three drive the reward, the actions move two
of those, and today's practice leans on one. A million rows run without the peer.
"""

import resource
import sys
import time

import fitted_q
import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import spi

SIZES = {"numbers": (10_000, 30), "flags": (1_000, 60), "million": (1_000_000, 20)}
STEPS = 20


def table(rows, columns, flags, seed=0):
    rng, episodes = np.random.default_rng(seed), rows // STEPS
    shape, parts = (episodes, columns), []
    state = rng.integers(2, size=shape) if flags else rng.normal(size=shape)
    for step in range(STEPS):
        action = np.where(
            rng.random(episodes) < expit(state[:, 0] - 1), 2, rng.integers(2, size=episodes)
        )
        push = np.zeros(shape)
        push[:, 0], push[:, 1] = action == 1, (action == 2) * np.sign(state[:, 2] - 0.5 * flags)
        if flags:
            after = 1 * (rng.random(shape) < expit(3 * state - 1.5 + 2 * push))
        else:
            after = 0.8 * state + 0.4 * push + 0.6 * rng.normal(size=shape)
        reward = state[:, 0] + state[:, 1] - 0.5 * np.abs(state[:, 2]) + rng.normal(size=episodes)
        part = {"episode": np.arange(episodes), "step": step, "action": action, "reward": reward}
        part |= {f"x{k}": state[:, k] for k in range(columns)}
        parts.append(pd.DataFrame(part | {f"next_x{k}": after[:, k] for k in range(columns)}))
        state = after
    return pd.concat(parts).sort_values(["episode", "step"], ignore_index=True).assign(terminated=0)


def timed(work, log):
    start = time.process_time()
    return work(log), time.process_time() - start


def main():
    for flags in (False, True):
        spi.improve(table(600, 30, flags))  # imports and compiled code
    print(
        "| log | verdict | improve | boosted fitted Q | ratio | peak GiB |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for name in sys.argv[1:] or ["numbers", "flags"]:
        rows, columns = SIZES[name]
        log = table(rows, columns, name == "flags", seed=1)
        result, ours = timed(spi.improve, log)
        peer = np.nan if name == "million" else timed(fitted_q.boosted, log)[1]
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"| {rows:,} rows of {columns} {'flags' if name == 'flags' else 'numbers'} "
            f"| {result.summary['verdict']} | {ours:.1f} | {peer:.1f} "
            f"| {ours / peer:.2f} | {peak:.1f} |"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
