"""Candidates planned in the learned networks, from bold to cautious, within the support."""

from dataclasses import replace
from functools import partial

import numpy as np

from fdbn.bellman import Plan, policy_iteration
from fdbn.common.arrays import Floats
from fdbn.policy import Policy, TablePolicy
from fdbn.space import MISSING
from fdbn.tabular import Tabular
from spi.approximate.solving import plan
from spi.beliefs.beliefs import Beliefs
from spi.constraints import advantages, fill
from spi.evaluation.exact import ExactEvaluator
from spi.evaluation.in_model import ModelEvaluator
from spi.evaluation.simulated import SimulatedEvaluator
from spi.improvement import caution
from spi.improvement.hint import Hint
from spi.listed_states import ListedStates, listed_states

LOGGED_ROWS = 100_000


def network_plans(
    beliefs: Beliefs, planner: str, rng: np.random.Generator
) -> tuple[list[Policy], ModelEvaluator]:
    """The candidates, and the evaluator that suits the way in which they were planned."""
    listed = listed_states(beliefs.learned, beliefs.mean, beliefs.log, planner)
    return _listed(beliefs, listed, rng) if listed else _looking_ahead(beliefs, rng)


def _hint(beliefs: Beliefs, evaluator: ModelEvaluator) -> Hint:
    states, visits = beliefs.decisions
    return Hint.of(*evaluator.advantages(states), beliefs.baseline(states), visits.sum(axis=1))


def _listed(
    beliefs: Beliefs, listed: ListedStates, rng: np.random.Generator
) -> tuple[list[Policy], ModelEvaluator]:
    states, problem = listed.states, listed.tabulate(beliefs.mean)
    baseline, caps = beliefs.baseline(states), beliefs.support.caps(states)

    def best(problem: Tabular, caps: Floats, start: Floats) -> Plan:
        return policy_iteration(
            problem, beliefs.objective.discount, partial(fill, caps=caps), start
        )

    first = best(problem, caps, baseline)
    evaluator = ExactEvaluator(beliefs, listed, first, rng)
    spread = evaluator.spread
    shift = evaluator.shift + _hint(beliefs, evaluator).shift(evaluator.mean, spread, baseline)
    problem = replace(problem, rewards=problem.rewards + shift)
    bold, untried = best(problem, caps, first.policy), caution.untried_rows(beliefs.model)

    def candidate(level: float) -> Policy:
        allowed = caution.narrowed(caps, baseline, advantages(bold.q, baseline), spread, level)
        table = best(problem, allowed, baseline).policy if level else bold.policy
        table = caution.hedged(table, baseline, untried, beliefs.log.space, states)
        return TablePolicy.amending(beliefs.baseline, states, table)

    return list(map(candidate, caution.CAUTION)), evaluator


def _looking_ahead(
    beliefs: Beliefs, rng: np.random.Generator
) -> tuple[list[Policy], ModelEvaluator]:
    seen = beliefs.log.state[rng.integers(len(beliefs.log), size=LOGGED_ROWS)]
    seen = seen[(seen != MISSING).all(axis=1)]
    discount = beliefs.objective.discount
    first, sample, rollouts = plan(beliefs.mean, discount, rng, beliefs.support, seen)
    evaluator = SimulatedEvaluator(beliefs, rollouts, sample, rng)
    doubts = caution.Doubts(evaluator.shift, evaluator.log_spread, _hint(beliefs, evaluator))
    candidate = partial(caution.CautiousPolicy, first.q, beliefs.support, beliefs.given, doubts)
    untried = caution.untried_rows(beliefs.model)
    return [candidate(level, untried) for level in caution.CAUTION], evaluator
