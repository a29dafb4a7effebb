"""Planning in a world that is taken as true but is too large to solve."""

from dataclasses import dataclass

import numpy as np

from fdbn.bellman import check_discount
from fdbn.common.arrays import Ints, Seed
from fdbn.mdp import MDP
from fdbn.policy import Policy
from spi.approximate.fitting import StateSample, fit
from spi.approximate.policy import LookaheadPolicy
from spi.approximate.rollouts import Rollouts
from spi.constraints import Constraint

STEPS = 200_000
TRIAL_LANES = 200


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A `policy`, which may not be the best, and its simulated `value` from the start."""

    value: float
    standard_error: float
    policy: Policy

    def __repr__(self) -> str:
        return f"<Approximate solution: value {self.value:.6g} ± {self.standard_error:.2g}>"


def plan(
    world: MDP,
    discount: float,
    rng: np.random.Generator,
    support: Constraint | None = None,
    logged: Ints | None = None,
) -> tuple[LookaheadPolicy, StateSample, Rollouts]:
    """The last policy that `fit` finds, unless the first is clearly better in simulation."""
    fits = list(fit(world, discount, rng, support, logged))
    policies = [policy for policy, _ in fits]
    rollouts = Rollouts(world, *fits[-1], rng)
    values = rollouts.run(world, policies, world.reset(TRIAL_LANES, rng), rng).values
    lead = values[0] - values[-1]
    if lead.mean() > 2 * lead.std() / TRIAL_LANES**0.5 + 1e-3 * np.abs(values).mean():
        return *fits[0], Rollouts(world, *fits[0], rng)
    return *fits[-1], rollouts


def solve(world: MDP, discount: float = 0.99, seed: Seed = 0) -> Estimate:
    """Plan with a factored value function, and measure the policy by simulation."""
    check_discount(discount)
    rng = np.random.default_rng(seed)
    policy, _, rollouts = plan(world, discount, rng)
    starts = world.reset(int(np.clip(STEPS / rollouts.horizon, 100, 10_000)), rng)
    values = rollouts.centred(rollouts.run(world, [policy], starts, rng), starts, world)[0]
    return Estimate(float(values.mean()), float(values.std(ddof=1) / len(values) ** 0.5), policy)
