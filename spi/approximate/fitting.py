"""Approximate policy iteration on the states that the policies visit.

Each step solves Φᵀ·D·(Φ − γ·E[Φ′])·w = Φᵀ·D·r for the weights (least-squares temporal differences,
with the expectation taken in the model), and then acts greedily. Each round simulates fresh states
and adds the features that best explain the Bellman error left over.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fdbn.common.arrays import Floats, Ints, choose
from fdbn.common.progress import track
from fdbn.mdp import MDP
from fdbn.policy import Policy, TablePolicy
from fdbn.state_index import distinct
from spi.approximate.basis import Basis
from spi.approximate.lookahead import ActionValues, Lookahead
from spi.approximate.policy import LookaheadPolicy
from spi.constraints import Constraint

# Rounds, and the baseline's share in the policy that they evaluate. In a maze, a greedy policy that
# goes round in circles has a flat value, which shows no way out. A softer one does not.
PHASES = ((6, 0.3), (3, 0.0))
STEPS_PER_ROUND = 2
WALKERS, WALK = 250, 40
LOGGED_STATES = 2000
NEW_FEATURES = 60
# A new feature must explain this part of the Bellman error's variance.
WORTHWHILE = 0.001
# How often a walker tries any open action, so that the states beside the policy's path are valued.
WANDERING = 0.15
# The weights move only this part of the way to each new solution, or policies take turns.
PACE = 0.5
RIDGE = 1e-5


@dataclass(frozen=True, eq=False)
class StateSample:
    """Distinct `states` (state, variable), with `shares` that add up to 1."""

    states: Ints
    shares: Floats

    @classmethod
    def of(cls, states: Ints, sizes: tuple[int, ...]) -> "StateSample":
        kept, _, counts = distinct(states, sizes)
        return cls(kept, counts / len(states))

    def regress(self, features: Floats, targets: Floats) -> Floats:
        """The weights (feature, ...) that best turn `features` (feature, state) into `targets`."""
        weighed = features * self.shares
        return _solve(weighed @ features.T, weighed @ targets, 10 * RIDGE)


def _solve(matrix: Floats, right: Floats, ridge: float) -> Floats:
    """Solve with a ridge on every weight but the first, which is the constant's."""
    penalty = np.full(len(matrix), ridge)
    penalty[0] = 1e-12
    return np.linalg.solve(matrix + np.diag(penalty), right)


def fit(
    world: MDP,
    discount: float,
    rng: np.random.Generator,
    support: Constraint | None = None,
    logged: Ints | None = None,
) -> Iterator[tuple[LookaheadPolicy, StateSample]]:
    """After each phase, a good policy within the `support` and the states it was fitted on.

    Some of the `logged` states (row, variable) are always among them.
    """
    space, lookahead = world.space, Lookahead(world.model, world.rewards)
    baseline = support.baseline if support else TablePolicy.uniform(space, world.actions)
    policy: Policy = baseline
    walks = [_walk(world, discount, policy, support, world.reset(WALKERS, rng), rng)]
    anchors = walks[0] if logged is None or not len(logged) else logged
    anchors = anchors[rng.integers(len(anchors), size=LOGGED_STATES)]
    basis, weights = Basis.of(world.model, walks[0]), np.zeros(0)
    for rounds, softness in PHASES:
        for _ in track(range(rounds), "Fitting a value function"):
            if len(weights):
                ends = walks[-1][-WALKERS:]
                walks = [walks[-1], _walk(world, discount, policy, support, ends, rng)]
            sample = StateSample.of(np.concatenate([anchors, *walks]), space.sizes)
            states, usual = sample.states, softness * baseline(sample.states)
            for step in range(STEPS_PER_ROUND):
                chances = usual + (1 - softness) * policy(states)
                target = policy_weights(lookahead, discount, basis, sample, chances)
                earlier = (
                    np.pad(weights, (0, len(target) - len(weights))) if len(weights) else target
                )
                weights = earlier + PACE * (target - earlier)
                values = ActionValues(world.model, world.rewards, discount, basis, weights)
                policy = fitted = LookaheadPolicy(values, support)
                if step == 0:
                    q = replace(values, weights=target)(states)
                    errors = np.einsum("sa,sa->s", chances, q) - target @ basis(states)
                    basis = basis.grown(states, sample.shares, errors, NEW_FEATURES, WORTHWHILE)
        yield fitted, sample


def _walk(
    world: MDP,
    discount: float,
    policy: Policy,
    support: Constraint | None,
    states: Ints,
    rng: np.random.Generator,
) -> Ints:
    """The states (row, variable) on short walks from `states`. The discount restarts them."""
    visited = []
    for _ in range(WALK):
        chances = policy(states)
        wanders = rng.random(len(states)) < WANDERING
        chances[wanders] = support.caps(states[wanders]) if support else 1
        visited.append(states)
        states, _, ended = world.step(states, choose(chances, rng), rng)
        restarts = ended | (rng.random(len(states)) > discount)
        states[restarts] = world.reset(int(restarts.sum()), rng)
    return np.concatenate(visited)


def policy_weights(
    lookahead: Lookahead, discount: float, basis: Basis, sample: StateSample, chances: Floats
) -> Floats:
    """The weights of the value of the policy with `chances` (state, action) on the sample."""
    matrix, right = np.zeros((len(basis), len(basis))), np.zeros(len(basis))
    ahead = lookahead.next_features(basis)
    for part, sheet in lookahead.sheets(sample.states, len(basis)):
        taken, now = chances[part].T, basis(sample.states[part])
        later = ahead.mixed(sheet, discount * taken * lookahead.going_on(sheet))
        shares = sample.shares[part]
        matrix += now @ ((now - later) * shares).T.astype(now.dtype)
        right += now @ (shares * (taken * lookahead.rewards(sheet)).sum(axis=0))
    return _solve(matrix, right, RIDGE)
