"""The pieces of the default improvement, each against a definition or a closed form."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import domains
from fdbn.bellman import policy_iteration
from fdbn.rewards import Term
from fdbn.space import Space
from spi.beliefs.decisions import Decisions
from spi.beliefs.estimated_baseline import EstimatedBaseline
from spi.beliefs.logged_visits import LoggedBehaviour
from spi.beliefs.term_stack import TermStack
from spi.constraints import Support, advantages
from spi.improvement.hint import Hint
from spi.improvement.margin import WIDENING, exposure, lower_bound, margin
from spi.objective import Objective


@given(st.integers(0, 100), st.integers(1, 10))
def test_support_is_twenty_uses_where_the_baseline_was_about_as_reluctant(seed, episodes):
    world = domains.make("random", variables=4, quality=0.8, seed=seed)
    log, states = world.simulate(episodes, seed), world.space.states()
    chances, logged = world.baseline(states), world.baseline(log.state)
    expected = chances.copy()
    for state, action in np.ndindex(chances.shape):
        alike = logged[:, action] <= 2 * chances[state, action]
        if (alike & (log.action == action)).sum() >= 20:
            expected[state, action] = 1
    assert Support.of(world.baseline, logged, log.action).caps(states) == pytest.approx(expected)


@pytest.mark.parametrize("conditions", [1, 2, 3])
def test_an_estimated_baseline_does_not_open_an_action_that_the_log_avoids(conditions):
    world = domains.make("trap", conditions=conditions, chance=0.0, seed=1)
    log = world.simulate(100, seed=0)
    forbidden = world.baseline(log.state)[:, 0] == 0
    estimate = EstimatedBaseline.of(log)
    assert forbidden.any()
    assert not estimate(log.state)[forbidden, 0].any()
    assert estimate.caps(log.state)[~forbidden, 0].mean() > 0.9


def test_an_estimated_baseline_is_close_to_the_real_one():
    world = domains.make("stock-trading")
    log = world.simulate(500, seed=0)
    error = EstimatedBaseline.of(log)(log.state) - world.baseline(log.state)
    assert np.abs(error).sum(axis=1).mean() / 2 < 0.08


@pytest.mark.parametrize(("name", "discount"), [("random", 0.99), ("random", 0.8), ("taxi", 0.99)])
def test_the_logged_decisions_give_the_true_gain_without_a_baseline(name, discount):
    world = domains.make(name)
    problem = world.tabular
    best = policy_iteration(problem, discount)
    true = problem.start @ best.values - problem.value(world.baseline(problem.states), discount)
    sample = Decisions.of(world.simulate(1500, seed=0), Objective(discount), None)
    gain = LoggedBehaviour.of(sample, world.space).gain(
        problem.states, best.policy[None], best.q[None]
    )
    assert gain == pytest.approx(true, rel=0.04)


def test_a_hint_pulls_unsure_advantages_towards_a_baseline_that_knows():
    rng = np.random.default_rng(0)
    true = rng.normal(size=(4000, 4))
    mean = (true + rng.normal(size=true.shape)) / 2
    spread, share = np.full(true.shape, np.sqrt(0.5 * 0.75)), np.ones(len(true))

    def errors(baseline):
        centred = advantages(mean, baseline)
        shift = Hint.of(centred, spread, baseline, share).shift(centred, spread, baseline)
        return [np.std(guess - advantages(true, baseline)) for guess in (centred, centred + shift)]

    before, after = errors(softmax(true, axis=1))
    assert after < before / 2
    before, after = errors(softmax(rng.normal(size=true.shape), axis=1))
    assert after == pytest.approx(before, rel=0.02)


def test_the_margin_of_normal_gains_is_their_widened_quantile():
    gains = np.random.default_rng(0).normal(10, 2, size=100_000)
    assert margin(gains, 0, 0.95) == pytest.approx(10 - WIDENING * 1.645 * 2, abs=0.05)
    assert margin(gains, 0, 0.99) < margin(gains, 0, 0.95)


@given(st.integers(0, 1000), st.floats(0, 5))
def test_the_reported_bound_keeps_the_sign_of_the_margin_and_never_exceeds_it(seed, exposed):
    gains = np.random.default_rng(seed).normal(2, 1, size=48)
    safety = margin(gains, exposed, 0.95)
    bound = lower_bound(safety, gains, exposed)
    assert bound <= safety
    assert (bound > 0) == (safety > 0)


def test_exposure_counts_only_the_decisions_that_move():
    visits, spread = np.array([[6.0, 4.0], [1.0, 1.0]]), np.array([[2.0, 3.0], [9.0, 9.0]])
    assert exposure(np.array([[1, 0], [0.5, 0.5]]), visits, spread) == 4 * (2 + 3) / 2


@given(st.integers(0, 1000))
def test_a_stack_of_terms_agrees_with_looking_each_up(seed):
    rng, space = (
        np.random.default_rng(seed),
        Space.of({"x": range(2), "y": range(5), "z": range(3)}),
    )
    scopes = [(), (1,), (0, 2), (0, 1, 2)]
    terms = [Term(s, rng.integers(-1, 2, (2, space.count(s))) * rng.random()) for s in scopes]
    states, stack = space.states(), TermStack(space, 2, terms)
    each = np.array([term.table.T[space.rows(term.slots, states)] for term in terms])
    assert stack.total(states) == pytest.approx(each.sum(axis=0))
    assert stack.largest(states) == pytest.approx(each.max(axis=0).clip(0))
    with pytest.raises(ValueError, match="does not fit"):
        TermStack(space, 2, [Term((0, 1), terms[1].table)])
