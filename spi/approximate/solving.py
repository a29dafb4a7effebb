"""Planning and evaluation in a world that is taken as true but is too large to solve."""

from dataclasses import dataclass

import numpy as np

from fdbn.arrays import Seed
from fdbn.bellman import check_discount
from fdbn.mdp import MDP
from fdbn.policy import Policy
from spi.approximate.fitting import fit
from spi.approximate.rollouts import Rollouts

STEPS = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A good `policy`, which may not be the best, and its simulated `value` from the start."""

    value: float
    standard_error: float
    policy: Policy

    def __repr__(self) -> str:
        return f"<Approximate solution: value {self.value:.6g} ± {self.standard_error:.2g}>"


def solve(world: MDP, discount: float = 0.99, seed: Seed = 0) -> Estimate:
    """Plan with a factored value function, and measure the policy by simulation."""
    check_discount(discount)
    rng = np.random.default_rng(seed)
    policy, sample = fit(world, discount, rng)
    rollouts = Rollouts(world, policy, sample, rng)
    starts = world.reset(int(np.clip(STEPS / rollouts.horizon, 100, 10_000)), rng)
    values = rollouts.centred(rollouts.run(world, [policy], starts, rng), starts, world)[0]
    return Estimate(float(values.mean()), float(values.std(ddof=1) / len(values) ** 0.5), policy)
