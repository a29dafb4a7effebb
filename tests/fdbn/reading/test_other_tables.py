"""Policy, reward, state and parents files, and their union with the log."""

import json

import numpy as np
import pandas as pd
import pytest

from fdbn import InputError, Space, read_log
from fdbn.policy import TablePolicy
from fdbn.reading import read_inputs, read_parents, read_policy, read_rewards


def table(text):
    cells = [line.split(",") for line in text.split()]
    return pd.DataFrame(cells[1:], columns=cells[0])


LOG = table("x,y,action,reward,next_x,next_y b,0,go,1,c,1 c,1,stay,2,b,0 b,1,go,3,d,0")
BASELINE = table("x,stay,go,jump a,1,0,0 b,0.25,0.75,0 c,0.5,0.25,0.25")


@pytest.mark.parametrize("log", [LOG, read_log(LOG)], ids=["table", "Log"])
def test_tables_add_labels_and_the_baseline_orders_actions(log):
    found = read_inputs(log, BASELINE, table("next_y,reward 0,1 1,2 2,3"))
    assert found.log.space == Space.of({"x": "abcd", "y": [0, 1, 2]})
    assert found.log.actions == ("stay", "go", "jump")
    assert found.log.frame()[["x", "action", "next_x"]].sum(axis=1).tolist() == [
        "bgoc",
        "cstayb",
        "bgod",
    ]
    assert found.baseline(found.log.state)[:, 1].tolist() == [0.75, 0.25, 0.75]
    paid = found.rewards.paid(found.log.space, found.log.slots, found.log.action)
    assert paid.tolist() == [2, 1, 1]
    assert found.rewards.ends == ()


def test_objects_go_straight_through_or_are_translated():
    rewards = pd.MultiIndex.from_product(
        [[0, 1], list("abcd"), ["stay", "go", "jump"]], names=["y", "next_x", "action"]
    ).to_frame(index=False)
    first = read_inputs(LOG, BASELINE, rewards.assign(reward=range(24)))
    again = read_inputs(first.log, first.baseline, first.rewards)
    assert (again.log, again.baseline, again.rewards) == (first.log, first.baseline, first.rewards)
    turned = read_inputs(LOG.iloc[:, ::-1], first.baseline, first.rewards)
    assert turned.log.space.names == ("y", "x")
    for found in (first, turned):
        log = found.log
        assert found.rewards.paid(log.space, log.slots, log.action).tolist() == [7, 15, 22]
        assert found.baseline(log.state)[:, 0].tolist() == [0.25, 0.5, 0.25]
    with pytest.raises(InputError, match="no row for x=e"):
        read_inputs(LOG.replace("c", "e"), first.baseline)


@pytest.mark.parametrize(
    "row", ["0.33,0.33,0.33", "0.333333,0.333333,0.333333", "33.3,33.3,33.3", "33%,33%,33%"]
)
def test_rounded_probabilities(row):
    found = read_inputs(LOG, table(f"go,stay,jump {row}"))
    assert found.baseline.chances[0] == pytest.approx([1 / 3] * 3, abs=1e-15)
    assert any("Scaled 1 row" in note for note in found.log.notes)


def test_exact_probabilities_stay_bit_for_bit(tmp_path):
    chances = np.random.default_rng(0).dirichlet([0.3] * 7, 500)
    actions = tuple("abcdefg")
    pd.DataFrame(chances, columns=list(actions)).to_csv(tmp_path / "p.csv", index_label="state")
    policy = read_policy(tmp_path / "p.csv", Space.of({"state": range(500)}), actions)
    assert (policy(policy.space.states()) == chances).all()


def test_an_action_may_have_a_variables_name():
    log = table("pump,action,next_pump on,pump,off off,wait,on")
    found = read_inputs(log, table("pump,pump,wait on,0.9,0.1 off,0.2,0.8"))
    assert found.baseline(found.log.state).tolist() == [[0.9, 0.1], [0.2, 0.8]]
    assert read_inputs(log, table("pump,wait 0.9,0.1")).baseline.scope == ()


def test_spellings_match_across_tables():
    log = pd.DataFrame({"Is Up": [True, False], "action": [0.0, 1.0], "Next Is Up": [False, True]})
    found = read_inputs(log, table("is_up,1,0.0,note 0,0.9,0.1,hm 1,0.2,0.8,ok"))
    assert found.log.actions == ("1", "0")
    assert found.baseline(found.log.state).tolist() == [[0.2, 0.8], [0.9, 0.1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,go b,1 c,1", "no column 'stay'.*taken in the log"),
        ("x,go,stay b,0.5,0.5 c,1,0", "row 1: the action 'stay'.*probability 0 in x=c"),
        ("x,go,stay b,0.5,0.5 c,0.5,0.4", r"row 1 \(x=c\).*sum to 0.9,"),
        ("x,go,stay b,0.5,0.5 c,0.501234,0.493456", "sum to 0.99469"),
        ("x,go,stay b,0.5,0.5 c,1.5,-0.5", "'-0.5' is negative"),
        ("x,go,stay b,0.5,0.5 c,half,0.5", "row 1, column 'go': 'half'"),
        ("x,go,stay b,0.5,0.5", r"no row for x=c.*the log, row 1"),
        ("x,go,stay b,0.5,0.5 c,0.5,0.5 b,0.4,0.6", "rows 0 and 2 disagree about x=b"),
        ("z,go,stay b,0.5,0.5 c,0.4,0.6", "differ by 'z'"),
        ("z,go,stay 0,0.5,0.5 1,0.5,0.5", "sum takes in 'z'"),
        ("x,action,probability b,go,1", "one column of probabilities for each action"),
    ],
)
def test_bad_baselines(text, message):
    with pytest.raises(InputError, match=message):
        read_inputs(LOG, table(text))


def test_reward_tables_add_up_and_take_the_logs_names():
    log = LOG.rename(columns={"action": "choice"}).drop(columns="reward")
    tables = [table("choice,reward go,10 stay,20"), table("y,reward,terminated 0,1,no 1,2,yes")]
    found = read_inputs(log, "uniform", tables, action="choice")
    arguments = found.log.space, found.log.slots, found.log.action
    assert found.rewards.paid(*arguments).tolist() == [11, 22, 12]
    assert found.rewards.survival(*arguments).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,action,reward 0,go,1 1,go,1 1,stay,1", r"no row for action=stay, y=0 \(1 of 4"),
        ("y,reward 0,1 1,", "row 1, column 'reward': the cell is empty"),
        ("y,reward 0,1 1,2 7,3", "'7' is not a known value of 'y'"),
        ("y,cost 0,1 1,2", "no column 'reward'"),
        ("next_z,reward 0,1", "'z' is not a state variable"),
        ("y,reward,done 0,1,0 1,2,1", "Call it 'terminated'"),
    ],
)
def test_bad_reward_tables(text, message):
    with pytest.raises(InputError, match=message):
        read_rewards(table(text), Space.of({"y": [0, 1]}), ("go", "stay"))


def test_a_policy_follows_the_baseline_where_that_ignores_an_unknown_value():
    found = read_inputs(LOG, BASELINE)
    space, actions = found.log.space, found.log.actions
    policy = TablePolicy.over(space, actions, found.log.state[:1], np.eye(3)[2:], found.baseline)
    states = table("y,x 0,b 9,b ,c").set_axis([5, 3, 4])
    assert policy.probabilities(states)["jump"].to_dict() == {5: 1, 3: 0, 4: 0.25}
    beyond = policy.probabilities(table("y,x 0,z 0, 0,d 0,b"))
    assert beyond["as_today"].tolist() == [1, 1, 1, 0]
    assert beyond.sum(axis=1).tolist() == [1, 1, 1, 1]


def test_a_baseline_cannot_leave_decisions_as_today():
    with pytest.raises(InputError, match="leaves decisions as_today"):
        read_inputs(LOG, table("go,stay,as_today 0.25,0.25,0.5"))
    assert read_inputs(LOG, table("go,stay,as_today 0.5,0.5,0")).log.actions == ("go", "stay")


def test_parents(tmp_path):
    path, parents = tmp_path / "parents.json", {"go": {"x": ["x", "y"], "y": []}}
    path.write_text(json.dumps(parents), encoding="utf-16")
    assert read_parents(path) == parents
    assert read_parents({0: {"x": ("y",)}}) == {"0": {"x": ["y"]}}
    for text, message in (
        ('{"go": {"x": ["y"],}}', "not JSON.*line 1"),
        ('{"go": {"x": "y"}}', "not a list of names"),
        ('{"x": ["y"]}', "action 'x' has"),
        ('{"go": {"x": [], "x": ["y"]}}', "'x' twice"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=message):
            read_parents(path)


def test_a_number_is_shown_in_its_shortest_spelling(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("episode,x,action\n0,0.0,1.0\n0,1.0,2.0\n0,1.0,\n")
    log = read_inputs(path, table("x,2,1 0,0.5,0.5 1,0.5,0.5")).log
    assert (log.space.variables[0].labels, log.actions) == (("0", "1"), ("2", "1"))
    assert log.action.tolist() == [1, 0]


def test_flags_take_a_decimal_comma(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("x;action;reward;next_x;terminated\na;go;0,5;b;0,0\nb;go;1,5;a;1,0\n")
    assert read_inputs(path).log.terminated.tolist() == [False, True]


def test_rewards_that_would_overflow_are_refused():
    with pytest.raises(InputError, match=r"column 'reward'.*too large"):
        read_inputs(LOG, rewards=table("action,reward go,1 stay,-1e200"))
    with pytest.raises(InputError, match=r"column 'reward'.*too large"):
        read_inputs(table("x,action,reward,next_x a,go,1e200,b"))
