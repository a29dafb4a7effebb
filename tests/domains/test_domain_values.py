"""The domains against values that were computed apart from this project, and against Gymnasium."""

import gymnasium
import numpy as np
import pytest

import domains
import fdbn
from spi.planning import evaluate, finite_horizon, solve


@pytest.mark.parametrize(
    ("name", "options", "shape", "optimal", "baseline", "digits"),
    [
        ("sysadmin", {}, (512, 10), 362.139459, 193.527100, 6),
        ("sysadmin", {"machines": 8}, (256, 9), 358.236944, 197.552428, 6),
        ("stock-trading", {}, (512, 7), 161.550783, 83.848105, 6),
        ("taxi", {}, (500, 6), 6.327464, -28.748, 3),
    ],
)
def test_optimal_and_baseline_values(name, options, shape, optimal, baseline, digits):
    world = domains.make(name, **options)
    assert (world.space.size, len(world.actions)) == shape
    assert solve(world).value == pytest.approx(optimal, abs=1e-6)
    assert evaluate(world, world.baseline) == pytest.approx(baseline, abs=10**-digits)


@pytest.mark.parametrize(
    ("name", "options", "average"),
    [("sysadmin", {"machines": 8}, 3.11503), ("stock-trading", {}, 1.73715)],
)
def test_best_average_reward(name, options, average):
    values = finite_horizon(domains.make(name, **options).tabular, 400).max(axis=2)
    assert values[0, 0] - values[1, 0] == pytest.approx(average, abs=1e-5)


@pytest.mark.parametrize("quality", [0.1, 0.5, 0.9])
def test_a_random_worlds_baseline_has_the_quality_asked_for(quality):
    world = domains.make("random", variables=4, values=(2, 3), quality=quality, seed=3)
    worst, best = evaluate(world, "uniform"), solve(world).value
    assert (evaluate(world, world.baseline) - worst) / (best - worst) == pytest.approx(
        quality, 1e-4
    )


@pytest.mark.parametrize("rain", [False, True])
def test_taxi_follows_gymnasiums_rules(rain):
    world, env = domains.make("taxi", rain=rain), gymnasium.make("Taxi-v4", is_rainy=rain).unwrapped
    tensor, problem, states = world.model.transition_tensor(), world.tabular, world.space.states()
    going_on = problem.operator.expect(np.ones(500))
    waiting = np.flatnonzero(states[:, 2] != states[:, 3])
    assert len(waiting) == 400
    for s in waiting:
        assert env.encode(*states[s].tolist()) == s
        for action in range(6):
            chances, following, rewards, ends = map(np.array, zip(*env.P[s][action], strict=True))
            assert np.abs(tensor[action, s] - np.bincount(following, chances, 500)).max() < 1e-12
            assert abs(problem.rewards[s, action] - chances @ rewards) < 1e-12
            assert abs(going_on[s, action] - chances @ ~ends) < 1e-12
    np.testing.assert_allclose(problem.start, env.initial_state_distrib)


@pytest.mark.parametrize("name", domains.FACTORED)
def test_simulated_returns_match_the_exact_value(name):
    world = domains.make(name)
    log = world.simulate(1500, seed=0, horizon=40)
    returns = np.bincount(log.episode, log.reward * 0.8**log.step)
    exact = evaluate(world, world.baseline, discount=0.8)
    assert abs(returns.mean() - exact) < 4 * returns.std() / np.sqrt(1500) + 0.01


def test_an_unknown_domain_or_option_names_the_nearest():
    with pytest.raises(fdbn.InputError, match="Did you mean 'taxi'"):
        domains.make("taxy")
    with pytest.raises(fdbn.InputError, match="Did you mean 'rain'"):
        domains.make("taxi", rainy=True)
