"""Reward tables beside a log's own endings, against closed forms.

A pump that is `up` fails at one step in four, which ends the episode. So a step's value v has
v = r + 0.9 * 0.75 * v, for its mean reward r.
"""

import numpy as np
import pandas as pd
import pytest

import fdbn
import spi
from fdbn.errors import InputError

LIFE = 1 / (1 - 0.9 * 0.75)
COSTS = pd.DataFrame({"next_pump": ["up", "down"], "reward": [1, -100]})
LEARNERS = [{}, {"learner": "flat", "min_count": 1}]


def panel(lengths=(2, 4, 6) * 19 + (1, 2, 9), closed=0):
    """Episodes with a mean length of 4, of which the first `closed` have a closing row."""
    rows = []
    for episode, length in enumerate(lengths):
        rows += [(episode, "up", "run", 1, 0)] * (length - 1) + [(episode, "up", "run", -100, 1)]
        rows += [(episode, "down", None, None, 0)] * (episode < closed)
    return pd.DataFrame(rows, columns=["episode", "pump", "action", "reward", "terminated"])


def summary(log, rewards, **options):
    return spi.improve(log, "uniform", rewards, discount=0.9, **options).summary


@pytest.mark.parametrize("options", LEARNERS)
@pytest.mark.parametrize("table", [COSTS, COSTS.assign(terminated=[0, 1])])
@pytest.mark.parametrize(("closed", "source"), [(0, "learned"), (30, "learned"), (60, "given")])
def test_the_cost_of_an_ending_counts_with_or_without_closing_rows(table, closed, source, options):
    found = summary(panel(closed=closed), table, **options)
    assert found["baseline_value"] == pytest.approx((0.75 - 25) * LIFE, rel=1e-3)
    assert found["rewards"] == source


def test_one_lost_closing_row_does_not_cost_the_table():
    found = summary(panel(closed=59), COSTS.assign(terminated=[0, 1]))
    assert found["rewards"] == "given"
    assert found["baseline_value"] == pytest.approx((0.75 - 25) * LIFE, rel=0.02)


@pytest.mark.parametrize("log", [panel().drop(columns="reward"), panel().assign(reward=7)])
def test_endings_that_nothing_prices_are_refused(log):
    with pytest.raises(InputError, match=r"next_pump.*60 of its episodes.*closing row"):
        summary(log, COSTS)


def test_a_fixed_horizon_needs_no_closing_rows():
    log = panel([4] * 30).drop(columns="reward")
    log["pump"] = ["up", "down", "up", "down"] * 30
    assert summary(log, COSTS)["rewards"] == "given"


@pytest.mark.parametrize("options", LEARNERS)
def test_an_ending_that_the_table_does_not_know_still_ends(options):
    table = pd.DataFrame({"action": ["run"], "reward": [2], "terminated": [0]})
    found = summary(panel(), table, **options)
    assert found["baseline_value"] == pytest.approx(2 * LIFE, rel=1e-3)
    assert (found["rewards"], found["termination"]) == ("given", "learned")


@pytest.mark.parametrize("table", [None, COSTS.assign(terminated=[0, 1])])
def test_one_variable_that_is_empty_at_endings_does_not_hide_them(table):
    log = panel(closed=60).assign(site="north").replace({"pump": {"down": None}})
    found = summary(log, table, state="pump,site")
    assert found["baseline_value"] == pytest.approx((0.75 - 25) * LIFE, rel=1e-3)


def test_steps_before_an_outcome_pay_nothing():
    log = panel(closed=60).replace({"reward": {1: None}})
    assert summary(log, None)["baseline_value"] == pytest.approx(-25 * LIFE, rel=1e-3)


def test_rewards_that_are_empty_for_one_action_are_refused():
    log = panel(closed=60)
    log.loc[(log.index % 3 == 0) & (log.reward == 1), ["action", "reward"]] = ["rest", None]
    with pytest.raises(InputError, match=r"empty in \d+ rows, depending on action.*write 0"):
        summary(log, None)


def test_rewards_that_are_empty_at_random_are_unknown():
    log = panel(closed=60)
    log.loc[log.sample(frac=0.6, random_state=0).index, "reward"] = None
    assert summary(log, None)["baseline_value"] == pytest.approx((0.75 - 25) * LIFE, rel=1e-3)


def test_an_empty_last_action_does_not_move_the_ending_up():
    log = panel(closed=60)
    log.loc[1, "action"] = None
    assert fdbn.read_log(log).terminated.sum() == 59


@pytest.mark.parametrize("seed", range(3))
def test_cells_that_are_empty_at_random_do_not_cost_the_table(seed):
    log = fdbn.read_log(panel(closed=60)).frame().drop(columns="reward")
    cells = log[["pump", "next_pump"]]
    log[cells.columns] = cells.mask(np.random.default_rng(seed).random(cells.shape) < 0.15)
    found = summary(log, COSTS.assign(terminated=[0, 1]))
    assert found["baseline_value"] == pytest.approx((0.75 - 25) * LIFE, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_outcome_is_not_taken_for_a_wage(seed):
    """Both actions earn the same outcome in the end, so putting the end off gains nothing."""
    rng, rows, episode = np.random.default_rng(seed), [], 0
    while episode < 200:
        fast = rng.random() < 0.5
        ends = rng.random() < (0.25 if fast else 0.1)
        rows.append((episode, "up", "fast" if fast else "slow", ends * rng.normal(1, 2), ends))
        episode += ends
    log = pd.DataFrame(rows, columns=["episode", "pump", "action", "reward", "terminated"])
    result = spi.improve(log, "uniform", discount=0.95)
    assert result.policy.probabilities(log.head(1))["fast"].item() >= 0.5
    ending = log.terminated.mean()
    outcome = log.reward[log.terminated].mean()
    expected = ending * outcome / (1 - 0.95 * (1 - ending))
    assert result.summary["baseline_value"] == pytest.approx(expected, rel=0.05)
