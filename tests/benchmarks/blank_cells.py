"""Gap closed on SysAdmin 9 from 50 episodes, with a tenth of the state cells blanked.

Run as `python tests/benchmarks/blank_cells.py [SEEDS]`.
"""

import sys

import numpy as np
import pandas as pd

import domains
import spi

DISCOUNT, EPISODES, BLANK = 0.99, 50, 0.1


def forms(frame, names):
    following = [f"next_{name}" for name in names]
    last = frame.groupby("episode").tail(1)
    closing = last[["episode", *following]].set_axis(["episode", *names], axis=1)
    panel = pd.concat([frame.drop(columns=following), closing.assign(step=last["step"] + 1)])
    return {"transitions": (frame, names + following), "panel": (panel, names)}


def main(seeds):
    world = domains.make("sysadmin", machines=9)
    problem, best = world.tabular, spi.solve(world, discount=DISCOUNT).value
    states = world.space.frame(problem.states)
    base = problem.value(world.baseline(problem.states), DISCOUNT)
    closed = {}
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        frame = world.simulate(EPISODES, seed).frame()
        for form, (log, cells) in forms(frame, list(world.space.names)).items():
            log = log.reset_index(drop=True)
            log[cells] = log[cells].mask(rng.random(log[cells].shape) < BLANK)
            result = spi.improve(
                log, baseline=world.baseline, rewards=world.rewards, discount=DISCOUNT, seed=seed
            )
            chances = result.policy.probabilities(states)[list(world.actions)].to_numpy()
            value = problem.value(chances, DISCOUNT)
            closed.setdefault(form, []).append((value - base) / (best - base))
    for form, shares in closed.items():
        print(f"{form:12} mean {np.mean(shares):.3f}, least {min(shares):.3f}, over {seeds} seeds")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
