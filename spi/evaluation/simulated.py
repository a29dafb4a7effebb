"""Gains by paired rollouts in each draw, where the states are too many to list."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.mdp import MDP
from fdbn.policy import Policy
from fdbn.space import MISSING
from spi.approximate.fitting import StateSample, policy_weights
from spi.approximate.lookahead import Lookahead
from spi.approximate.rollouts import Rollouts
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.logged_visits import LoggedBehaviour
from spi.constraints import advantages
from spi.evaluation.in_model import ModelEvaluator
from spi.evaluation.logged import LogEstimate
from spi.evaluation.visit_ratio import visit_ratio

SPREAD_STATES = 6000
# Simulated steps per policy in one draw, and how many times that for a figure in the summary.
STEPS = 12_000
PRECISE = 8
# Fewer steps are taken if the error of one draw's simulation stays below this share of the gain.
NOISE, FEWEST = 0.04, 900
LANES = (16, 4000)
TERMS = 64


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
        self._visited = sample.states[rows]
        sample = StateSample.of(self._visited, beliefs.log.space.sizes)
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
        self._enough: dict[tuple[Policy, ...], int] = {}
        # Episodes may end and arms may meet, so the length of a lane is measured as they run.
        self._lengths = dict.fromkeys((False, True), float(rollouts.horizon))

    def gains(self, policies: Sequence[Policy], world: MDP, drawn: bool = False) -> Floats:
        key, logged = tuple(policies), self.beliefs.logged
        steps = self._enough.get(key, STEPS) * (1 if drawn else PRECISE)
        policies = list(map(self._whole, policies))
        if logged is not None:
            visits = logged.visits(len(world.actions), self.rng if drawn else None)
            lanes = [self._over(logged, visits, p, world, steps) for p in policies]
        else:
            starts = world.reset(self._lanes(steps, False), self.rng)
            values = self._run(world, [*policies, self._baseline], starts)
            lanes = list(values[:-1] - values[-1])
        gains = np.array([own.mean() for own in lanes])
        if drawn and key not in self._enough:
            # A plain gain needs few steps to be measured.
            noise = max(own.std() / len(own) ** 0.5 for own in lanes)
            share = noise / max(NOISE * np.abs(gains).max(), 1e-300)
            self._enough[key] = int(np.clip(STEPS * share**2, FEWEST, STEPS))
        return gains

    def _whole(self, policy: Policy) -> Policy:
        """In a simulation the estimated baseline must stand for today's practice."""
        if policy.defers and policy not in self._completed:
            self._completed[policy] = replace(cast(Any, policy), otherwise=self._baseline)
        return self._completed.get(policy, policy)

    def _over(
        self, logged: LoggedBehaviour, visits: Floats, policy: Policy, world: MDP, steps: int
    ) -> Floats:
        """Σ visits(s,a)·[V(s) − Q(s,a)] by lane: by Q̂ for all decisions, corrected from one."""
        if not visits.any():
            return np.zeros(1)
        if policy not in self._ahead:
            q = self._q(logged.states)
            self._ahead[policy] = -advantages(q, policy(logged.states))
        cells = np.flatnonzero(visits)
        shares = visits.flat[cells] / visits.sum()
        chosen = self.rng.choice(cells, self._lanes(steps, True), p=shares)
        rows, actions = np.divmod(chosen, visits.shape[1])
        own, theirs = self._run(world, [policy, policy], logged.states[rows], actions)
        return (visits * self._ahead[policy]).sum() + visits.sum() * (own - theirs)

    def value(self, policy: Policy, world: MDP) -> float:
        steps = self._enough.get((policy,), STEPS) * PRECISE
        starts = world.reset(self._lanes(steps, False), self.rng)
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

    def logged_values(self, policy: Policy) -> tuple[Bools, Floats, Floats]:
        """Q is fitted for this policy, in the model, on the logged states."""
        q, codes = self._q, self.beliefs.sample.situations.codes
        known, codes = (codes != MISSING).all(axis=1), codes.clip(0)
        some = np.concatenate([codes[:: len(codes) // SPREAD_STATES + 1], self._visited])
        sample, lookahead = StateSample.of(some, q.model.space.sizes), Lookahead(q.model, q.rewards)
        chances = self._whole(policy)(sample.states)
        weights = policy_weights(lookahead, q.discount, q.basis, sample, chances)
        return known, policy(codes), replace(q, weights=weights)(codes)

    def visits(self, policy: Policy, plain: LogEstimate, known: Bools) -> tuple[Floats, Floats]:
        """The ratio is linear in the features that move the value most."""
        sample = self.beliefs.sample
        features = self._q.basis(sample.situations.codes.clip(0))
        spreads = features.std(axis=1)
        kept = np.argsort(-np.abs(self._q.weights) * spreads)[: min(TERMS, (spreads > 0).sum())]
        terms = (features[kept].T - features[kept].mean(axis=1)) / spreads[kept]
        terms = np.column_stack([np.ones(len(terms)), terms])
        return visit_ratio(sample, self.objective, terms, plain.w - 1)

    def _lanes(self, steps: int, forced: bool) -> int:
        return int(max(min(steps / self._lengths[forced], LANES[1] * steps / STEPS), LANES[0]))

    def _run(
        self, world: MDP, policies: Sequence[Policy], starts: Ints, forced: Ints | None = None
    ) -> Floats:
        run = self._rollouts.run(world, policies, starts, self.rng, forced)
        self._lengths[forced is not None] = run.steps / len(starts)
        return run.values
