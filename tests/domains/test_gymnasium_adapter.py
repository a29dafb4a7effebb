import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from gymnasium.utils.env_checker import check_env

import domains
import fdbn
import spi
from domains.gym import record
from fdbn.errors import InputError


class Dial(gymnasium.Env):
    """A dial from -2 to 2, turned by -1, 0 or 1. It pays its position, and a lamp shows a turn."""

    observation_space = MultiDiscrete([5, 2], start=[-2, 7])
    action_space = Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.dial = -2
        return np.array([self.dial, 7]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.dial = min(max(self.dial + action, -2), 2)
        return (
            np.array([self.dial, 7 + abs(action)]),
            self.dial - 0.1 * abs(action),
            False,
            False,
            {},
        )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", domains.FACTORED)
def test_each_domain_is_a_registered_environment(name):
    env = gymnasium.make(f"fdbn/{name}-v0")
    check_env(env.unwrapped)
    assert env.spec.max_episode_steps == env.unwrapped.mdp.horizon


def test_a_domain_moves_by_its_networks_and_is_cut_off_without_ending():
    env = gymnasium.make("fdbn/sysadmin-v0", machines=2)
    log, mdp = record(env, 100), env.unwrapped.mdp
    assert (len(log), log.episodes, log.terminated.any()) == (4000, 100, False)
    assert (log.space, log.actions) == (mdp.space, mdp.actions)
    assert np.array_equal(log.reward, log.state.sum(axis=1) - (log.action < 2))
    learned = fdbn.learn(log, parents=mdp.model.structure())
    assert learned.transition_tensor() == pytest.approx(mdp.model.transition_tensor(), abs=0.1)
    with pytest.raises(InputError, match="action is -1"):
        env.step(-1)


def test_spaces_that_do_not_start_at_zero_keep_their_numbers():
    run = spi.explore(Dial(), steps=500, episode_steps=20)
    table = run.frame()
    assert run.regret is None
    assert (table.next_x0 == (table.x0 + table.action).clip(-2, 2)).all()
    assert (table.next_x1 == 7 + table.action.abs()).all()
    assert table.reward[-100:].mean() > 1.4


def test_termination_is_kept_apart_from_truncation():
    log = record(gymnasium.make("FrozenLake-v1", max_episode_steps=5), 100)
    table = log.frame()
    assert (table.terminated == table.next_state.isin([5, 7, 11, 12, 15])).all()
    assert 0 < log.terminated.sum() < log.episodes == 100
    pd.testing.assert_frame_equal(table, record("FrozenLake-v1", 100, episode_steps=5).frame())


def test_a_policy_is_a_table_or_a_function():
    table = pd.DataFrame({"x0": range(-2, 3), "-1": 0, "0": [0, 0, 1, 1, 1], "1": [1, 1, 0, 0, 0]})
    for policy in (table, lambda state: int(state["x0"] < 0)):
        assert record(Dial(), 1, policy, episode_steps=4).frame().action.tolist() == [1, 1, 0, 0]


def test_tuples_and_dicts_of_discrete_spaces():
    assert record("Blackjack-v1", 3).space.sizes == (32, 11, 2)
    space = Dict({"dial": Discrete(5, start=-2), "lamps": MultiBinary(2)})
    env = gymnasium.wrappers.TransformObservation(
        Dial(), lambda seen: {"lamps": [seen[1] - 7, 1], "dial": seen[0]}, space
    )
    first = record(env, 1, episode_steps=1).frame().iloc[0]
    assert first[["dial", "lamps_0", "lamps_1"]].tolist() == [-2, 0, 1]


def test_an_integer_box_is_discrete():
    space = Dict({"panel": Box(np.array([-2, 7]), np.array([2, 8]), dtype=int)})
    env = gymnasium.wrappers.TransformObservation(Dial(), lambda seen: {"panel": seen}, space)
    table = spi.explore(env, steps=50, episode_steps=10).frame()
    assert (table.next_panel_0 == (table.panel_0 + table.action).clip(-2, 2)).all()
    assert record(env, 1, episode_steps=1).space.sizes == (5, 2)


def test_cartpole_is_recorded_with_its_numbers_improved_and_explored():
    log = record("CartPole-v1", 150, bins=4)
    table = log.frame()
    # The cart moves by its velocity for 0.02 s.
    assert table.next_x0.to_numpy() == pytest.approx(table.x0 + 0.02 * table.x1, abs=1e-6)
    assert np.array_equal(np.searchsorted(log.space.variables[3].edges, table.x3), log.state[:, 3])
    assert np.bincount(log.state[:, 3]) / len(log) == pytest.approx([0.25] * 4, abs=0.07)
    policy = spi.improve(log, "uniform", discount=0.9).policy
    assert len(record("CartPole-v1", 5, policy)) / 5 > 1.5 * len(log) / 150
    assert len(record("CartPole-v1", 1, lambda s: int(s["x2"] + s["x3"] > 0), bins=2)) > 150

    bins = {"x0": [0.0], "x1": [0.0], "x2": [-0.05, 0, 0.05], "x3": 4}
    run = spi.explore("CartPole-v1", steps=60, bins=bins)
    assert np.array_equal(run.agent.log.slots, run.slots)
    assert spi.explore("CartPole-v1", run.agent, 5).space == run.space


def test_what_cannot_be_explored_is_refused():
    liar = gymnasium.wrappers.TransformObservation(Dial(), lambda seen: seen - 1, None)
    for env, message in [
        ("CartPole-v1", "x0, x1, x2, x3 have too many values.*bins=4"),
        ("Pendulum-v1", "actions are Box"),
        ("Nowhere-v0", "Cannot make"),
        (liar, "not in its observation space"),
        (3, "Give a factored domain"),
    ]:
        with pytest.raises(InputError, match=message):
            spi.explore(env, "rmax", 5)
