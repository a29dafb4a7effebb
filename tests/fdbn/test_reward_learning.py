from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import domains
import fdbn
from fdbn.learners.rewards import RewardLearner
from fdbn.learners.rewards.regression import Fit, Sample
from fdbn.operators.expectation import expected
from fdbn.space import MISSING


def learned(log, given=None):
    learner = RewardLearner(log.space, log.actions, given)
    learner.update(log)
    return learner


def error(world, rewards):
    problem = world.tabular
    return np.abs(expected(world.model, rewards.terms, problem.states) - problem.rewards).max()


@given(st.integers(0, 1000))
def test_the_fit_matches_the_gaussian_closed_form(seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, (2, 3, 2), size=(25, 3))
    target = codes[:, 0] * codes[:, 1] + rng.normal(size=25)
    fit = Fit(Sample.of(codes, (2, 3, 2), target), ((), (2,), (0, 1)))
    design = np.hstack(
        [np.ones((25, 1)), np.eye(2)[codes[:, 2]], np.eye(6)[3 * codes[:, 0] + codes[:, 1]]]
    )
    kernel = design @ design.T + fit.ratio * np.eye(25)
    weights = design.T @ np.linalg.solve(kernel, target - target.mean())
    weights[0] += target.mean()
    density = multivariate_normal(np.full(25, target.mean()), target.var() * kernel)
    assert np.concatenate(fit.tables()) == pytest.approx(weights)
    assert fit.evidence - 12.5 * np.log(2 * np.pi) == pytest.approx(density.logpdf(target))


def test_draws_are_sure_of_seen_cells_and_unsure_of_unseen_ones():
    codes = np.array([[0], [1]] * 50)
    fit = Fit(Sample.of(codes, (3,), 4.0 * codes[:, 0]), ((), (0,)))
    rng = np.random.default_rng(0)
    spread = np.std([sum(fit.tables(rng)) for _ in range(400)], axis=0)
    assert spread[:2].max() < 0.01
    # The unseen cell's prior variance is 4, and the constant is left with a third of that.
    assert spread[2] == pytest.approx(np.sqrt(4 + 4 / 3), rel=0.15)


@pytest.mark.parametrize("name", ["sysadmin", "stock-trading", "random", "trap"])
def test_sums_of_small_terms_are_recovered_exactly(name):
    world = domains.make(name)
    assert error(world, learned(world.simulate(20, seed=0)).mean()) < 1e-6


def test_noise_is_averaged_away():
    world = domains.make("stock-trading")
    log = world.simulate(200, seed=0)
    noisy = replace(log, reward=log.reward + np.random.default_rng(0).normal(size=len(log)))
    learner = learned(noisy)
    assert error(world, learner.mean()) < 0.25
    assert learner.check(noisy) == []


def test_empty_cells_do_not_bias_the_terms():
    world = domains.make("sysadmin")
    log, rng = world.simulate(50, seed=0), np.random.default_rng(0)
    state, following = (
        np.where(rng.random(log.state.shape) < 0.1, MISSING, codes)
        for codes in (log.state, log.next_state)
    )
    assert error(world, learned(replace(log, state=state, next_state=following)).mean()) < 1e-6


def test_a_final_reward_counts_when_the_final_state_is_not_logged():
    log = domains.make("taxi").simulate(200, seed=0)
    log = replace(log, next_state=np.where(log.terminated[:, None], MISSING, log.next_state))
    rewards, last = learned(log).mean(), log.take(log.terminated)
    assert rewards.paid(log.space, last.slots, last.action) == pytest.approx(20, abs=1e-3)
    assert rewards.survival(log.space, last.slots, last.action) == pytest.approx(0, abs=1e-3)


def test_rewards_and_termination_that_follow_the_next_state_generalise(shared_data):
    log = fdbn.read_log(shared_data / "sepsis" / "log_2000.csv.gz")
    rewards, held = learned(log.take(log.episode % 4 > 0)).mean(), log.take(log.episode % 4 == 0)
    paid = rewards.paid(log.space, held.slots, held.action)
    ends = 1 - rewards.survival(log.space, held.slots, held.action)
    assert np.abs(paid - held.reward).mean() < 0.003
    assert np.abs(ends - held.terminated).mean() < 0.003


def test_given_rewards_are_kept_while_termination_is_learned():
    world = domains.make("random")
    log = world.simulate(200, seed=0)
    log = replace(log, terminated=np.random.default_rng(0).random(len(log)) < 0.1)
    rewards = learned(log, world.rewards).mean()
    assert rewards.terms is world.rewards.terms
    assert rewards.survival(log.space, log.slots, log.action) == pytest.approx(0.9, abs=0.01)


def test_a_cost_that_arrives_a_step_late_is_found():
    log = domains.make("random").simulate(50, seed=0)
    late = replace(log, reward=log.reward - 5.0 * (np.roll(log.action, 1) == 0) * log.follows)
    [finding] = learned(late).check(late)
    assert finding["variables"] == ["action"]
    assert finding["effect"] > 1
    assert "--late-reward" in finding["message"]
    ends = log.step % 2 == 1
    outcomes = replace(late, reward=late.reward * ends, terminated=ends)
    [finding] = learned(outcomes).check(outcomes)
    assert "--late-reward" not in finding["message"]


@pytest.mark.parametrize("size", [5, 100, -1e4])
def test_one_wild_reward_is_no_late_reward(size):
    for seed in range(4):
        log = domains.make("random", seed=seed).simulate(20, seed=0)
        wild = replace(log, reward=log.reward + size * (np.arange(len(log)) == 3))
        assert learned(wild).check(wild) == []


def test_a_constant_added_to_every_reward_moves_only_the_level():
    log = domains.make("sysadmin", machines=4).simulate(10, 0)
    noisy = log.reward + np.random.default_rng(0).normal(size=len(log))
    found = []
    for offset in (0, 300_000):
        learner = RewardLearner(log.space, log.actions)
        learner.update(replace(log, reward=noisy + offset))
        drawn = learner.draw(np.random.default_rng(0)).paid(log.space, log.slots, log.action)
        found.append((learner.causes(), drawn - offset))
    assert found[0][0] == found[1][0] != []
    assert found[1][1] == pytest.approx(found[0][1], abs=1e-6)


@pytest.mark.parametrize("scopes", [((), (2,), (0, 1)), ((), (0, 1), (1, 2), (0,)), ((),)])
def test_a_fit_is_the_same_when_it_borrows_from_a_near_one(scopes):
    rng = np.random.default_rng(0)
    codes = rng.integers([2, 3, 4], size=(60, 3))
    sample = Sample.of(codes, (2, 3, 4), codes.sum(axis=1) + rng.normal(size=60))
    alone, borrowing = (
        Fit(sample, scopes, 0.1, near) for near in (None, Fit(sample, ((), (0,), (0, 1), (2,))))
    )
    assert borrowing.evidence == pytest.approx(alone.evidence)
    assert np.hstack(borrowing.tables()) == pytest.approx(np.hstack(alone.tables()))
