"""Candidates planned in the learned networks, from bold to cautious, within the support."""

from dataclasses import replace
from functools import partial

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.policy import Policy, TablePolicy, TimedPolicy
from fdbn.situations import Situations
from fdbn.space import MISSING
from fdbn.tabular import Tabular
from spi.approximate.solving import plan
from spi.beliefs.beliefs import Beliefs
from spi.constraints import advantages, fill
from spi.evaluation.exact import ExactEvaluator
from spi.evaluation.in_model import ModelEvaluator
from spi.evaluation.simulated import SimulatedEvaluator
from spi.improvement import caution
from spi.improvement.budget import CEILING, Bid, within_caps
from spi.improvement.hint import Hint
from spi.listed_states import ListedStates
from spi.schedules import planned, visits

LOGGED_ROWS = 100_000


def network_plans(beliefs: Beliefs, planner: str) -> tuple[list[Policy], ModelEvaluator | None]:
    """The candidates, and their evaluator. Rollouts have no deadline, so there may be none."""
    listed = beliefs.listed(planner)
    if beliefs.limits.clock or (beliefs.limits and not listed):
        return [], None
    return _listed(beliefs, listed) if listed else _looking_ahead(beliefs)


def _hint(beliefs: Beliefs, evaluator: ModelEvaluator) -> Hint:
    states, seen = beliefs.state_visits
    return Hint.of(*evaluator.advantages(states), beliefs.baseline(states), seen.sum(axis=1))


def _listed(beliefs: Beliefs, listed: ListedStates) -> tuple[list[Policy], ModelEvaluator]:
    log, objective, states = beliefs.log, beliefs.objective, listed.states
    baseline, problem = beliefs.baseline(states), listed.tabulate(beliefs.mean)
    allowed = ~beliefs.limits.forbidden(Situations.of(log.space, states))
    # What stands in for the baseline where a limit forbids part of it.
    usual = np.where(
        allowed.all(axis=1, keepdims=True), baseline, (baseline + 1e-12) * allowed + 1e-300
    )
    usual /= usual.sum(axis=1, keepdims=True)
    caps = np.maximum(beliefs.support.caps(states) * allowed, usual)
    first = planned(problem, objective, lambda _, q: fill(q, caps), usual[None])
    evaluator = ExactEvaluator(beliefs, listed, problem, *first)
    spread, untried = evaluator.spread, caution.untried_rows(beliefs.model)
    shift = evaluator.shift + _hint(beliefs, evaluator).shift(evaluator.mean, spread, baseline)
    rewards, shares = problem.rewards + shift, beliefs.limits.shares

    def bold(prices: Floats) -> tuple[Tabular, Floats, Floats]:
        priced = replace(problem, rewards=rewards - prices + prices @ shares)
        return priced, *planned(priced, objective, lambda _, q: fill(q, caps), first[0])

    free = bold(0 * shares)

    def plan_at(level: float, prices: Floats) -> Bid[tuple[Floats, Floats]]:
        priced, tables, q = bold(prices) if prices.any() else free
        if level:
            narrow = [
                caution.narrowed(caps, usual, advantages(now, usual), spread, level) for now in q
            ]
            tables = planned(priced, objective, lambda t, q: fill(q, narrow[t]), usual[None])[0]
        tables = caution.hedged(tables, usual, untried, log.space, states)
        seen = (
            visits(problem, objective, tables).clip(0)[..., None] + 1e-12
            if (shares < 1).any()
            else np.ones(1)
        )
        return Bid(
            (tables, seen), (seen * tables * rewards).sum(), (seen * tables).sum(axis=(0, 1))
        )

    def candidate(level: float) -> Policy:
        mix, _ = within_caps(
            partial(plan_at, level), shares, CEILING * float(np.ptp(first[1])) + 1e-9
        )
        # Plans mix by their visits, state by state.
        tables = sum(part * seen * table for part, (table, seen) in mix) / sum(
            part * seen for part, (_, seen) in mix
        )
        steps = tuple(
            TablePolicy.amending(beliefs.baseline, states, t, beliefs.given)
            for t in np.asarray(tables)
        )
        timed = TimedPolicy(log.space, log.actions, steps, log.clock, beliefs.given)
        return beliefs.guarded(timed if objective.timed else steps[0])

    return list(map(candidate, caution.CAUTION)), evaluator


def _looking_ahead(beliefs: Beliefs) -> tuple[list[Policy], ModelEvaluator | None]:
    rng, discount = beliefs.rng, beliefs.objective.steady
    seen = beliefs.log.state[rng.integers(len(beliefs.log), size=LOGGED_ROWS)]
    seen = seen[(seen != MISSING).all(axis=1)]
    first, sample, rollouts = plan(beliefs.mean, discount, rng, beliefs.support, seen)
    evaluator = SimulatedEvaluator(beliefs, rollouts, sample)
    doubts = caution.Doubts(evaluator.shift, evaluator.log_spread, _hint(beliefs, evaluator))
    candidate = partial(caution.CautiousPolicy, first.q, beliefs.support, beliefs.given, doubts)
    untried = caution.untried_rows(beliefs.model)
    policies: list[Policy] = [candidate(level, untried) for level in caution.CAUTION]
    return policies, None if beliefs.objective.horizon else evaluator
