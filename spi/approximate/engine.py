"""Candidate policies and their gains, where the states are too many to list."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.progress import track
from fdbn.mdp import MDP
from fdbn.policy import Policy
from fdbn.space import MISSING
from spi.approximate.fitting import StateSample
from spi.approximate.policy import Doubts, LookaheadPolicy
from spi.approximate.solving import plan
from spi.safety.beliefs import Beliefs
from spi.safety.exact import CAUTION, SPREAD_DRAWS
from spi.safety.hint import Hint, advantages
from spi.safety.logged import LoggedBehaviour

SPREAD_STATES = 6000
LOGGED_ROWS = 100_000
# Simulated steps per policy in one draw, and how many times that for a figure in the summary.
STEPS = 12_000
PRECISE = 8
LANES = (32, 4000)


class Approximate:
    """An `Engine` that plans with a factored value function and evaluates by paired rollouts.

    The noise of the rollouts adds to the spread of the draws, so it can only lower the bound.
    """

    name = "approximate"

    def __init__(self, beliefs: Beliefs, rng: np.random.Generator) -> None:
        self.beliefs, self._rng = beliefs, rng
        log, self._baseline = beliefs.log, beliefs.support.baseline
        seen = log.state[rng.integers(len(log), size=LOGGED_ROWS)]
        seen = seen[(seen != MISSING).all(axis=1)]
        policy, sample, self._rollouts = plan(
            beliefs.mean, beliefs.discount, rng, beliefs.support, seen
        )
        self._q, self._doubts = policy.q, self._measure_doubts(policy, sample)
        self.hint = beliefs.hint(self.advantages)
        self._bold = replace(
            policy,
            doubts=replace(self._doubts, hint=self.hint),
            otherwise=self._baseline if beliefs.logged is None else None,
        )
        self._ahead: dict[Policy, Floats] = {}
        # Episodes may end and arms may meet, so the length of a lane is measured as they run.
        self._lengths = dict.fromkeys((False, True), float(self._rollouts.horizon))

    def _measure_doubts(self, policy: LookaheadPolicy, sample: StateSample) -> Doubts:
        """How the advantages behind `policy` vary from one draw to the next."""
        rows = self._rng.choice(len(sample.shares), SPREAD_STATES, p=sample.shares)
        sample = StateSample.of(sample.states[rows], policy.space.sizes)
        baseline, q = self._baseline(sample.states), policy.q(sample.states)
        total, squares = np.zeros(q.shape), np.zeros(q.shape)
        for _ in track(range(SPREAD_DRAWS), "Weighing the evidence"):
            world = self.beliefs.draw(self._rng)
            drawn = replace(policy.q, model=world.model, rewards=world.rewards)
            error = advantages(drawn(sample.states) - q, baseline)
            total, squares = total + error, squares + error**2
        mean = total / SPREAD_DRAWS
        spread = np.sqrt(np.maximum(squares / SPREAD_DRAWS - mean**2, 0))
        features = policy.q.basis(sample.states)
        log_spread = np.log(spread + spread.mean() / 20 + 1e-100)
        return Doubts(sample.regress(features, mean), sample.regress(features, log_spread), Hint())

    def candidates(self) -> list[Policy]:
        return [self._bold, *(replace(self._bold, caution=caution) for caution in CAUTION)]

    def gains(
        self, policies: Sequence[Policy], world: MDP, rng: np.random.Generator | None
    ) -> Floats:
        steps, logged = STEPS * (PRECISE if rng is None else 1), self.beliefs.logged
        if logged is not None:
            visits = logged.visits(len(world.actions), rng)
            return np.array([self._over(logged, visits, p, world, steps) for p in policies])
        starts = world.reset(self._lanes(steps, False), self._rng)
        values = self._run(world, [*policies, self._baseline], starts)
        return values[:-1] - values[-1]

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
        chosen = self._rng.choice(cells, self._lanes(steps, True), p=shares)
        rows, actions = np.divmod(chosen, visits.shape[1])
        own, theirs = self._run(world, [policy, policy], logged.states[rows], actions)
        return float((visits * self._ahead[policy]).sum() + visits.sum() * (own - theirs))

    def value(self, policy: Policy, world: MDP) -> float:
        starts = world.reset(self._lanes(STEPS * PRECISE, False), self._rng)
        run = self._rollouts.run(world, [policy], starts, self._rng)
        return float(self._rollouts.centred(run, starts, world).mean())

    def advantages(self, states: Ints) -> tuple[Floats, Floats]:
        q = self._q
        return self._doubts.advantages(q.basis(states), q(states), self._baseline(states))

    def _lanes(self, steps: int, forced: bool) -> int:
        return int(np.clip(steps / self._lengths[forced], LANES[0], LANES[1] * steps / STEPS))

    def _run(
        self, world: MDP, policies: Sequence[Policy], starts: Ints, forced: Ints | None = None
    ) -> Floats:
        run = self._rollouts.run(world, policies, starts, self._rng, forced)
        self._lengths[forced is not None] = run.steps / len(starts)
        return run.values.mean(axis=1)
