"""What every agent must do."""

import enum
import zipfile

import numpy as np
import pandas as pd
import pytest
from pgmpy.models import DiscreteBayesianNetwork

import domains
import fdbn
import spi
from fdbn.errors import InputError, TooLargeError
from fdbn.learners.nested.sla import SLA
from fdbn.storage import archive
from spi.agents import AGENTS, mean_world
from spi.agents.rmax import RMax

WORLD = domains.make("random", variables=3, actions=2, seed=3, parents=(1, 2))
OPTIONS = {
    "thompson": {},
    "rmax": {"min_count": 3},
    "factored-rmax": {"min_count": 5, "parents": WORLD.model.structure()},
    "slf-rmax": {"min_count": 5, "in_degree": 2, "tolerance": 0.8},
    "met-rmax": {"min_count": 5, "in_degree": 2, "tolerance": 0.1, "mismatches": 30},
    "lse-rmax": {"min_count": 5, "regular_phases": 2, "horizon": 7, "receding": False},
}
STATE = {"x0": 0, "x1": 1, "x2": 0}
every_agent = pytest.mark.parametrize("name", AGENTS)


def make(name, **options):
    usual = {"variables": WORLD.space, "actions": WORLD.actions, "rewards": WORLD.rewards}
    return spi.agent(name, **usual | OPTIONS.get(name, {}) | options)


def actions_of(agent, steps=80, seed=1):
    return spi.explore(WORLD, agent, steps, seed, episode_steps=25).action.tolist()


@every_agent
def test_it_learns_to_act_well(name):
    regret = spi.explore(WORLD, make(name), 1200).regret
    uniform = WORLD.simulate(1, 0, fdbn.policy.TablePolicy.uniform(WORLD.space, WORLD.actions), 400)
    assert regret[-400:].sum() < 0.25 * spi.agents.running.regret(WORLD, uniform).sum()


@every_agent
@pytest.mark.parametrize("rewards", [WORLD.rewards, None], ids=["told", "learned"])
def test_a_resumed_agent_goes_on_as_one_that_was_never_saved(name, rewards, tmp_path):
    options = {"rewards": rewards, "seed": 5, "log": WORLD.simulate(2, 0, horizon=3)}
    kept, stopped = make(name, **options), make(name, **options)
    assert actions_of(kept, 43) == actions_of(stopped, 43)
    assert kept.act(STATE) == stopped.act(STATE)
    assert stopped.model.actions == WORLD.actions
    stopped.save(tmp_path / "agent.fdbn")
    resumed = spi.load_agent(tmp_path / "agent.fdbn")
    assert type(resumed) is type(kept)
    assert np.array_equal(resumed.action_values(), kept.action_values())
    assert actions_of(resumed, seed=2) == actions_of(stopped, seed=2) == actions_of(kept, seed=2)
    assert np.array_equal(resumed.action_values(), kept.action_values())
    pd.testing.assert_frame_equal(resumed.log.frame(), kept.log.frame())


def test_an_agent_that_plans_in_draws_resumes_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr(mean_world, "MOST_WORK", 0)
    test_a_resumed_agent_goes_on_as_one_that_was_never_saved("thompson", WORLD.rewards, tmp_path)


def test_a_state_that_is_changed_in_place_is_read_again():
    agent, state = make("rmax"), dict(STATE)
    for value in (1, 0):
        state["x0"] = value
        agent.observe(state, "a0", 0, state)
    assert agent.log.state[:, 0].tolist() == [1, 0]


@every_agent
def test_bad_calls_get_a_clear_error_and_change_nothing(name):
    agent, twin = make(name), make(name)
    assert actions_of(agent, 10) == actions_of(twin, 10)
    for call, arguments, message in [
        (agent.act, [STATE | {"x1": 7}], "value of 'x1': '7'"),
        (agent.act, [STATE | {"x9": 0}], "variable 'x9'"),
        (agent.act, [{"x0": 0}], "no value for 'x1'"),
        (agent.act, [[0, 1]], "each of x0, x1, x2"),
        (agent.observe, [STATE, "fly", 0, STATE], "action 'fly'"),
        (agent.observe, [STATE, "a0", 0, STATE | {"x2": "up"}], "value of 'x2': 'up'"),
        (agent.observe, [STATE, "a0", 0, None, True], "in which an episode ends"),
        (agent.observe, [STATE, "a0", np.nan, STATE], "reward is nan"),
        (agent.observe, [STATE, "a0", "1", STATE], "reward is '1'"),
        (agent.observe, [STATE, "a0", 1, STATE, "no"], "terminated is 'no'"),
    ]:
        with pytest.raises(InputError, match=message):
            call(*arguments)
    assert len(agent.log) == 10
    assert actions_of(agent) == actions_of(twin)


@every_agent
def test_it_shows_networks_from_the_start(name):
    agent = make(name)
    for _ in range(2):
        networks = agent.networks()
        assert list(networks) == ["a0", "a1"]
        assert isinstance(networks["a0"], DiscreteBayesianNetwork)
        assert agent.network("a1").check_model()
        actions_of(agent, 30)


def test_the_model_has_every_transition_seen():
    agent = make("factored-rmax")
    actions_of(agent, 37)
    assert sum(cpds[0].counts.sum() for cpds in agent.model.cpds) == 37


@pytest.mark.parametrize("name", ["thompson", "lse-rmax"])
def test_a_log_spares_the_exploring_in_whatever_order_its_labels_stand(name, tmp_path):
    WORLD.simulate(60, 0).frame().to_csv(tmp_path / "log.csv", index=False)
    turned = {"variables": {"x2": [1, 0], "x0": [0, 1], "x1": ["1", "0"]}, "actions": ["a1", "a0"]}
    for problem in (turned, {}):
        agent = spi.agent(name, log=tmp_path / "log.csv", **problem)
        # Up to lse-rmax's first exploratory phase.
        assert spi.explore(WORLD, agent, 80).regret.sum() < 1
    assert spi.explore(WORLD, name, 80, learn_rewards=True).regret.sum() > 3
    with pytest.raises(InputError, match=r"action 'a1'"):
        spi.agent(name, variables=WORLD.space, actions=["a0"], log=tmp_path / "log.csv")
    with pytest.raises(InputError, match="must be the same"):
        spi.agent(name, variables={"x0": [0, 1]}, actions=WORLD.actions, log=WORLD.simulate(1, 0))


@pytest.mark.parametrize("actions", [[3, 5], ["3", "5"], [0.5, 1.0], [True, False], [(0, 1), None]])
def test_actions_come_back_as_they_were_given(actions, tmp_path):
    spi.agent("rmax", variables={"x": ["a", "b"]}, actions=actions).save(tmp_path / "a.fdbn")
    agent, taken = spi.load_agent(tmp_path / "a.fdbn"), set()
    for _ in range(12):
        taken.add(repr(action := agent.act({"x": "a"})))
        agent.observe("a", action, 0, ["b"])
    assert taken == set(map(repr, actions))


def test_own_classes_are_passed_and_passed_again_on_loading(tmp_path):
    class Mine(RMax):
        default_learner = "ssla"

    class Learner(SLA):
        pass

    move, path = enum.Enum("Move", "LEFT RIGHT"), tmp_path / "agent.fdbn"
    spi.agent(Mine, variables={"x": [0]}, actions=move, learner=Learner, min_count=4).save(path)
    again = {"agent": Mine, "learner": Learner, "actions": move}
    for left_out in again:
        with pytest.raises(InputError, match=f"{left_out}=..."):
            spi.load_agent(path, **again | {left_out: None})
    resumed = spi.load_agent(path, **again)
    assert (type(resumed), type(resumed.learner), resumed.learner.min_count) == (Mine, Learner, 4)
    assert resumed.act({"x": 0}) in move


def test_a_saved_agent_needs_none_of_the_files_that_made_it(tmp_path):
    (tmp_path / "parents.json").write_text('{"go": {"x": ["x"]}}')
    options = {"variables": {"x": [0, 1]}, "actions": ["go"], "parents": tmp_path / "parents.json"}
    spi.agent("factored-rmax", **options).save(tmp_path / "agent.fdbn")
    (tmp_path / "parents.json").unlink()
    assert spi.load_agent(tmp_path / "agent.fdbn").model.parents("go", "x") == ("x",)
    with zipfile.ZipFile(tmp_path / "agent.fdbn") as archive:
        assert b"spi." not in archive.read("fdbn.json")


def test_other_and_damaged_files_are_refused(tmp_path):
    agent, path = make("lse-rmax"), tmp_path / "agent.fdbn"
    actions_of(agent, 5)
    agent.model.save(tmp_path / "model.fdbn")
    with pytest.raises(InputError, match="holds a saved model"):
        spi.load_agent(tmp_path / "model.fdbn")
    with pytest.raises(InputError, match="left alone"):
        agent.save(tmp_path / "model.fdbn")
    agent.save(path)
    meta, arrays = archive.read_archive(path, "agent")
    archive.write_archive(path, "agent", meta, arrays | {"state": arrays["state"] + 9})
    with pytest.raises(InputError, match="damaged"):
        spi.load_agent(path)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tompson", {}, "Did you mean 'thompson'"),
        ("rmax", {"horizn": 5}, "Did you mean 'horizon'"),
        ("rmax", {"min_cont": 5}, "Did you mean 'min_count'"),
        ("rmax", {"horizon": 0}, "horizon is 0"),
        ("rmax", {"seed": -1}, "seed is -1"),
        ("rmax", {"actions": "abc"}, "must be a list"),
        ("rmax", {"actions": ["a", "a"]}, "distinct"),
        ("rmax", {"variables": ["x0"]}, "Give a dict"),
        ("rmax", {"variables": {"x": 2}}, "'x' must be a list"),
        ("rmax", {"variables": None}, "needs variables"),
        ("factored-rmax", {"parents": None}, "needs parents"),
        ("lse-rmax", {"learner": "flat"}, "sla or ssla"),
        ("thompson", {"learner": "sla"}, "draws models"),
        ("thompson", {"discount": 1}, "discount is 1"),
    ],
)
def test_bad_settings_are_named(name, options, message):
    with pytest.raises(InputError, match=message):
        make(name, **options)


def test_too_many_states_are_refused_at_once():
    with pytest.raises(TooLargeError, match="plans on all states"):
        spi.agent(variables={f"x{i}": [0, 1] for i in range(50)}, actions=["a"])


def test_a_logged_table_is_read_by_the_agents_own_variables():
    doses = np.arange(80) / 4
    table = pd.DataFrame({"episode": 0, "dose": doses, "ward": ["a", "b"] * 40, "action": "go"})
    variables = {"dose": doses[::-1]}
    agent = spi.agent(
        "rmax", variables=variables, actions=["wait", "go"], log=table.assign(reward=1)
    )
    assert agent.log.state[:, 0].tolist() == list(range(79, 0, -1))
    assert agent.log.action.tolist() == [1] * 79
    with pytest.raises(InputError, match=r"Unknown value of 'dose': '0\.0'"):
        spi.agent("rmax", variables={"dose": doses[1:]}, log=table.assign(reward=1))


def test_arrays_without_axes_are_numbers():
    agent = make("rmax")
    agent.observe(STATE, "a0", np.where(True, 1.5, 0), STATE, terminated=np.array(True))
    assert (agent.log.reward.tolist(), agent.log.terminated.tolist()) == ([1.5], [True])
    with pytest.raises(InputError, match="finite number"):
        agent.observe(STATE, "a0", np.zeros(2), STATE)


@every_agent
def test_the_horizon_is_checked_when_the_agent_is_made(name):
    assert make(name, horizon=None).horizon == (None if name == "thompson" else 20)
    with pytest.raises(TooLargeError, match="horizon"):
        make(name, horizon=10**9)


def test_an_unknown_option_is_answered_with_real_ones():
    with pytest.raises(InputError, match="Did you mean 'horizon'") as refusal:
        make("rmax", horizn=3)
    assert "arguments" not in str(refusal.value)


def test_a_further_run_is_a_new_episode_in_a_world_that_fits(tmp_path):
    world = domains.make("sysadmin", machines=3)
    agent = spi.explore(world, "rmax", 1).agent
    for seed in range(8):
        spi.explore(world, agent, 1, seed)
    assert (agent.log.next_state[:-1] == agent.log.state[1:]).all(axis=1).any()
    agent.save(tmp_path / "agent.fdbn")
    assert spi.load_agent(tmp_path / "agent.fdbn").log.episode.tolist() == list(range(9))
    with pytest.raises(InputError, match="The world has the variables m0, m1, m2, m3, and"):
        spi.explore(domains.make("sysadmin", machines=4), agent, 1)


def test_parents_with_numpy_keys_and_sets_are_saved(tmp_path):
    actions = np.arange(2)
    parents = {action: {"x": {"y", "x"}, "y": ()} for action in actions}
    variables = {"x": [0, 1], "y": [0, 1]}
    spi.agent("factored-rmax", variables=variables, actions=actions, parents=parents).save(
        tmp_path / "agent.fdbn"
    )
    model = spi.load_agent(tmp_path / "agent.fdbn").model
    assert (model.parents(1, "x"), model.parents(1, "y")) == (("x", "y"), ())
