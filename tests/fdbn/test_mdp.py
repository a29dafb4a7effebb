"""Simulation against the exact dynamics."""

import pickle

import numpy as np
import pytest

import domains
from fdbn import mdp as simulation
from fdbn.errors import InputError
from fdbn.mdp import MDP
from fdbn.operators.sampling import Sampler
from fdbn.rewards import Rewards
from fdbn.state_index import StateIndex, distinct
from tests.fdbn.test_operators import brute_force, world


@pytest.mark.parametrize("seed", range(10))
def test_sampled_next_states_follow_the_tensor(seed):
    model, _ = world(seed, variables=4)
    rng, space, rows = np.random.default_rng(seed), model.space, 20_000
    state, action = rng.integers(space.size), rng.integers(len(model.actions))
    states = np.tile(space.states()[state], (rows, 1))
    following = Sampler(model).sample(states, np.full(rows, action), rng)
    shares = np.bincount(space.index(following), minlength=space.size) / rows
    exact = brute_force(model, Rewards(()))[0][action, state]
    assert (np.abs(shares - exact) <= 5 * np.sqrt(exact / rows)).all()


@pytest.mark.parametrize("seed", range(5))
def test_simulated_returns_match_the_exact_value(seed, monkeypatch):
    monkeypatch.setattr(simulation, "BATCH_EPISODES", 700)
    model, rewards = world(seed, variables=4)
    mdp = MDP(model, rewards, model.space.states()[:3])
    log = mdp.simulate(3000, seed, horizon=20)
    returns = np.bincount(log.episode, log.reward * 0.6**log.step)
    exact = mdp.tabular.value(mdp.baseline(mdp.tabular.states), 0.6)
    assert returns.mean() == pytest.approx(exact, abs=4 * returns.std() / 3000**0.5 + 1e-3)
    assert log.episodes == 3000
    assert np.array_equal(log.state[log.follows], log.next_state[np.roll(log.follows, -1)])


def test_codes_out_of_range_are_refused():
    mdp, rng = domains.make("sysadmin", machines=3), np.random.default_rng(0)
    for states, action in ((mdp.starts * 2, 0), (-mdp.starts, 0), (mdp.starts, 4)):
        with pytest.raises(IndexError):
            mdp.step(states, np.array([action]), rng)


def test_a_world_too_large_to_solve_has_a_uniform_baseline():
    mdp = domains.make("sysadmin", machines=50)
    assert np.allclose(mdp.baseline(mdp.simulate(2, 0).state), 1 / 51)


@pytest.mark.parametrize("columns", [3, 30, 60])
def test_states_are_found_in_small_and_large_batches(columns):
    codes = np.random.default_rng(0).integers(-1, 2, size=(3000, columns), dtype=np.int16)
    states, place, _ = distinct(codes, (2,) * columns)
    index = StateIndex(states[1:], (2,) * columns)
    assert np.array_equal(states[place], codes)
    assert np.array_equal(index.find(codes), place - 1)
    assert np.array_equal(index.find(codes[:9]), place[:9] - 1)


def test_a_solved_world_can_be_sent_to_another_process():
    mdp = domains.make("sysadmin")
    log = mdp.simulate(2, 0)
    assert np.array_equal(pickle.loads(pickle.dumps(mdp)).simulate(2, 0).state, log.state)


def test_an_absurd_simulation_is_refused():
    with pytest.raises(InputError, match="simulated log"):
        domains.make("sysadmin").simulate(10**9, 0)
