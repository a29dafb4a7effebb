"""Gains by paired rollouts in each draw, where the states are too many to list."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.mdp import MDP
from fdbn.policy import Policy
from spi.approximate.fitting import StateSample
from spi.approximate.rollouts import Rollouts
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.logged_visits import LoggedBehaviour
from spi.constraints import advantages
from spi.evaluation.in_model import ModelEvaluator

SPREAD_STATES = 6000
# Simulated steps per policy in one draw, and how many times that for a figure in the summary.
STEPS = 12_000
PRECISE = 8
LANES = (32, 4000)


def doubted(
    features: Floats, q: Floats, baseline: Floats, shift: Floats, log_spread: Floats
) -> tuple[Floats, Floats]:
    """The mean and spread (state, action) of the advantages, given a fit of their errors."""
    fitted = features.T @ np.hstack([shift, log_spread], dtype=features.dtype)
    shifts, log_spreads = np.hsplit(fitted.astype(float), 2)
    return advantages(q + shifts, baseline), np.exp(log_spreads)


class SimulatedEvaluator(ModelEvaluator):
    """`shift` and `log_spread` (feature, action) describe the error in the rollouts' advantages.

    The noise of the rollouts adds to the spread of the draws, so it can only lower the bound.
    """

    name = "approximate"

    def __init__(self, beliefs: Beliefs, rollouts: Rollouts, sample: StateSample) -> None:
        super().__init__(beliefs)
        self._rollouts, self._q, self._baseline = rollouts, rollouts.q, beliefs.baseline
        rows = self.rng.choice(len(sample.shares), SPREAD_STATES, p=sample.shares)
        sample = StateSample.of(sample.states[rows], beliefs.log.space.sizes)
        states, features = sample.states, self._q.basis(sample.states)
        mean, spread = self.errors(
            self._q(states),
            lambda world: replace(self._q, model=world.model, rewards=world.rewards)(states),
            self._baseline(states),
        )
        self.shift = sample.regress(features, mean)
        self.log_spread = sample.regress(features, np.log(spread + spread.mean() / 20 + 1e-100))
        self._completed: dict[Policy, Policy] = {}
        self._ahead: dict[Policy, Floats] = {}
        # Episodes may end and arms may meet, so the length of a lane is measured as they run.
        self._lengths = dict.fromkeys((False, True), float(rollouts.horizon))

    def gains(self, policies: Sequence[Policy], world: MDP, drawn: bool = False) -> Floats:
        steps, logged = STEPS * (1 if drawn else PRECISE), self.beliefs.logged
        policies = list(map(self._whole, policies))
        if logged is not None:
            visits = logged.visits(len(world.actions), self.rng if drawn else None)
            return np.array([self._over(logged, visits, p, world, steps) for p in policies])
        starts = world.reset(self._lanes(steps, False), self.rng)
        values = self._run(world, [*policies, self._baseline], starts)
        return values[:-1] - values[-1]

    def _whole(self, policy: Policy) -> Policy:
        """In a simulation the estimated baseline must stand for today's practice."""
        if policy.defers and policy not in self._completed:
            self._completed[policy] = replace(cast(Any, policy), otherwise=self._baseline)
        return self._completed.get(policy, policy)

    def _over(
        self, logged: LoggedBehaviour, visits: Floats, policy: Policy, world: MDP, steps: int
    ) -> float:
        """Σ visits(s,a)·[V(s) − Q(s,a)]: by Q̂ for all decisions, corrected from a sample."""
        if not visits.any():
            return 0.0
        if policy not in self._ahead:
            q = self._q(logged.states)
            self._ahead[policy] = -advantages(q, policy(logged.states))
        cells = np.flatnonzero(visits)
        shares = visits.flat[cells] / visits.sum()
        chosen = self.rng.choice(cells, self._lanes(steps, True), p=shares)
        rows, actions = np.divmod(chosen, visits.shape[1])
        own, theirs = self._run(world, [policy, policy], logged.states[rows], actions)
        return float((visits * self._ahead[policy]).sum() + visits.sum() * (own - theirs))

    def value(self, policy: Policy, world: MDP) -> float:
        starts = world.reset(self._lanes(STEPS * PRECISE, False), self.rng)
        run = self._rollouts.run(world, [self._whole(policy)], starts, self.rng)
        return float(self._rollouts.centred(run, starts, world).mean())

    def advantages(self, states: Ints) -> tuple[Floats, Floats]:
        return doubted(
            self._q.basis(states),
            self._q(states),
            self._baseline(states),
            self.shift,
            self.log_spread,
        )

    def _lanes(self, steps: int, forced: bool) -> int:
        return int(np.clip(steps / self._lengths[forced], LANES[0], LANES[1] * steps / STEPS))

    def _run(
        self, world: MDP, policies: Sequence[Policy], starts: Ints, forced: Ints | None = None
    ) -> Floats:
        run = self._rollouts.run(world, policies, starts, self.rng, forced)
        self._lengths[forced is not None] = run.steps / len(starts)
        return run.values.mean(axis=1)
