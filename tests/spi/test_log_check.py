"""Verdicts on raw numbers and deadlines, by closed forms and in worlds that break the model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

import domains
import fdbn
import spi
from fdbn.errors import InputError
from fdbn.learners import make_learner
from fdbn.reading import read_inputs
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.decisions import Decisions
from spi.objective import Objective


def single(rows, chance, reward, seed=0, **columns):
    """One decision each. `chance` of the drug and the mean `reward` are functions of the table."""
    rng = np.random.default_rng(seed)
    log = pd.DataFrame({name: draw(rng, rows) for name, draw in columns.items()})
    drug = rng.random(rows) < chance(log)
    paid = reward(log, drug) + rng.normal(size=rows)
    actions = np.where(drug, "drug", "rest")
    return log.assign(episode=range(rows), action=actions, reward=paid, terminated=1)


def normal(rng, rows):
    return rng.normal(size=rows).round(3)


def test_a_number_that_drives_both_the_decision_and_the_outcome_does_not_confound():
    log = single(
        3000, lambda s: expit(2 * s.x), lambda s, drug: 4 * s.x - 0.3 * drug, x=normal, idle=normal
    )
    result = spi.improve(log)
    summary, chances = result.summary, result.policy.probabilities(log)
    true = 0.3 * (expit(2 * log.x) * chances["rest"]).mean()
    assert not chances["drug"].any()
    assert 0 < summary["improvement_lower_bound"] < true
    assert summary["log_check"]["low"] < true < summary["log_check"]["high"]
    assert (summary["evidence"], summary["horizon"]) == ("log", 1)
    assert summary["known_share"] > 0.8
    assert not any("idle" in term for term in summary["reward_terms"])


@pytest.fixture(scope="module")
def kidneys():
    log = single(
        3000,
        lambda s: 0.4 * (s.egfr >= 30),
        lambda s, drug: 3 * drug,
        egfr=lambda rng, rows: 2 * rng.integers(5, 60, rows),
    )
    return spi.improve(log)


def test_a_limit_on_a_whole_number_is_kept_and_new_values_get_answers(kidneys):
    asked = pd.DataFrame({"egfr": [12, 28, 29, 37, 61.5, 117, 119, 500, None]})
    chances = kidneys.policy.probabilities(asked)
    assert chances["drug"].tolist() == [0, 0, 0, 1, 1, 1, 0, 0, 0]
    assert (chances["drug"] + chances["as_today"] == 1).all()


def test_no_data_is_asked_for_where_practice_forbids_the_action(kidneys):
    lowest = kidneys.model.space.variables[0].labels[0]
    wanted = [(need["state"]["egfr"], need["action"]) for need in kidneys.summary["needs_data"]]
    assert (lowest, "drug") not in wanted


def test_logged_propensities_undo_confounding_that_the_columns_do_not_show():
    def hidden(rng, rows):
        return rng.integers(2, size=rows)

    log = single(6000, lambda s: 0.2 + 0.6 * s.u, lambda s, drug: 2 * s.u, x=normal, u=hidden)
    chance = np.where(log.action == "drug", 0.2 + 0.6 * log.u, 0.8 - 0.6 * log.u)
    assert spi.improve(log.drop(columns="u")).summary["verdict"] == "improved"
    told = spi.improve(log.drop(columns="u").assign(propensity=chance)).summary
    assert told["verdict"] == "keep-baseline"
    assert told["log_check"]["low"] < 0 < told["log_check"]["high"]


@pytest.mark.parametrize(
    ("kind", "least"),
    [
        ("ward", 0.4),
        ("trial", 0.8),
        ("wear", 0.8),
        ("season", 0.7),
        ("red-line", 0.7),
        ("expert", 0.5),
        ("habits", 0.7),
    ],
)
def test_most_of_the_gain_is_kept_and_the_bound_holds(kind, least):
    world = domains.make(kind, seed=4)
    result, runs = spi.improve(world.table(seed=4)), world.trials // 5
    gain, summary = world.gain(result.policy, episodes=runs).mean, result.summary
    assert gain > least * world.gain(world.best, episodes=runs).mean
    assert 0 < summary["improvement_lower_bound"] < gain
    assert gain < 1.1 * summary["log_check"]["high"]
    assert summary["horizon"] == (world.horizon if world.deadline else None)


def test_a_slanted_line_that_practice_never_crosses_is_hardly_ever_crossed():
    crossed = []
    for seed in range(3):
        world = domains.make("red-line", seed=seed)
        fresh = world.table(1000, seed=99)
        boost = spi.improve(world.table(seed=seed)).policy.probabilities(fresh)["boost"]
        crossed.append(boost[world.behaviour(fresh)["boost"] == 0].sum() / len(fresh))
    assert np.mean(crossed) < 0.001


@pytest.mark.parametrize("seed", range(4))
def test_units_that_keep_one_arm_and_differ_give_no_gain(seed):
    # The arms' units differ by two standard errors, which rows taken as independent make twelve.
    rng = np.random.default_rng(seed)
    level, arm = rng.normal(size=(2, 50)), np.repeat(["a", "b"], 50 * 60)
    level = level - level.mean(axis=1, keepdims=True) + [[0.4], [0]]
    log = pd.DataFrame(
        {"episode": np.arange(6000) // 60, "load": rng.choice(["low", "high"], 6000)}
    )
    log = log.assign(action=arm, reward=level.repeat(60) + rng.normal(size=6000))
    assert spi.improve(log).summary["verdict"] == "keep-baseline"


def test_an_offset_in_every_reward_changes_nothing():
    log = domains.make("habits").table(80)
    plain, shifted = (spi.improve(log.assign(reward=log.reward + c)).summary for c in (0, 3e5))
    assert shifted["log_check"] == pytest.approx(plain["log_check"], rel=1e-3)


def saving(episodes, steps=4, seed=0):
    """Investing costs 1, and pays 0.6 at every later step. So it is right until two are left."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(episodes):
        owned = "no"
        for step in range(steps):
            invest = rng.random() < 0.3
            after, paid = "yes" if invest else owned, 0.6 * (owned == "yes") - invest
            action = "invest" if invest else "wait"
            rows.append((episode, step + 1, owned, action, paid, after, int(step == steps - 1)))
            owned = after
    return pd.DataFrame(
        rows, columns=["episode", "week", "owned", "action", "reward", "next_owned", "terminated"]
    )


@pytest.mark.parametrize("given", [False, True])
def test_a_policy_knows_the_time_left(given):
    log = saving(200).assign(terminated=0) if given else saving(200)
    result = spi.improve(log, step="week", discount=1, horizon=4 if given else None)
    asked = pd.DataFrame({"week": [1, 2, 3, 4], "owned": "no"})
    assert result.policy.probabilities(asked)["invest"].round().tolist() == [1, 1, 0, 0]
    assert result.summary["policy_value"] == pytest.approx(0.8, abs=0.05)
    assert set(result.policy.table()["week"]) == {1, 2, 3, 4}
    with pytest.raises(InputError, match="week"):
        result.policy.probabilities(asked[["owned"]])


def test_a_deadline_is_no_termination_on_raw_numbers():
    log = saving(10).assign(x=normal(np.random.default_rng(0), 40), reward=0)
    summary = spi.improve(log.assign(next_x=log["x"].shift(-1)), step="week").summary
    assert (summary["horizon"], summary["termination"]) == (4, "none")


def test_a_horizon_beyond_the_log_is_planned_for():
    log = saving(300).assign(terminated=0)
    log["price"] = log["next_price"] = normal(np.random.default_rng(0), 300).repeat(4)
    result = spi.improve(log, step="week", discount=1, horizon=7)
    asked = pd.DataFrame({"week": range(1, 8), "owned": "no", "price": 0})
    assert result.policy.probabilities(asked)["invest"].tolist() == [1, 1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("horizon", [4, 7, 40])
def test_every_step_up_to_the_horizon_counts_once(horizon):
    log = fdbn.read_log(saving(50).assign(terminated=0, reward=1), step="week")
    objective, log = Objective(1, horizon).of(log)
    assert Decisions.of(log, objective, None).value == pytest.approx(horizon)


def test_late_starters_have_less_time_to_gain():
    late = saving(300, steps=2, seed=1)
    log = pd.concat([saving(300), late.assign(episode=late.episode + 300, week=late.week + 2)])
    baseline = pd.DataFrame({"invest": [0.3], "wait": [0.7]})
    summary = spi.improve(log, baseline, step="week", discount=1).summary
    # The early half invests at once, for 0.8. The late half never does.
    assert summary["policy_value"] == pytest.approx(0.4, abs=0.03)


def test_a_column_that_the_policy_ignores_may_be_left_out():
    log = single(1500, lambda s: 0.5, lambda s, drug: 2 * drug * s.x, x=normal, idle=normal)
    policy = spi.improve(log, pd.DataFrame({"drug": [0.5], "rest": [0.5]})).policy
    assert policy.probabilities(pd.DataFrame({"x": [-1, 1]}))["drug"].tolist() == [0, 1]


def test_a_discount_of_1_needs_episodes_that_end():
    with pytest.raises(InputError, match="--horizon"):
        spi.improve(saving(20).assign(terminated=0), step="week", discount=1)


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.3, 0.6]), st.sampled_from([None, 2, 5]))
def test_a_deadline_is_told_from_a_risk_of_ending(seed, risk, deadline):
    lengths = np.random.default_rng(seed).geometric(risk, 2000).clip(1, deadline)
    log = pd.DataFrame({"episode": np.arange(2000).repeat(lengths), "x": 0, "next_x": 0})
    log = log.assign(action="go", reward=1, terminated=1 - log["episode"].duplicated(keep="last"))
    assert Objective(0.99).of(fdbn.read_log(log))[0].horizon == deadline


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(("shared", "horizon", "name"), [(1, 8, "week"), (0, 4, "steps_so_far")])
def test_staggered_episodes_are_timed_by_the_clock_that_ends_them(shared, horizon, name, given):
    spans = [range(start, 9 if shared else start + 4) for start in [1, 2, 3, 4, 5] * 60]
    rows = [(e, week, week == span[-1]) for e, span in enumerate(spans) for week in span]
    table = pd.DataFrame(rows, columns=["episode", "week", "terminated"])
    log = fdbn.read_log(table.assign(x=0, next_x=0, action="go", reward=1), step="week")
    objective, log = Objective(0.99, horizon if given else None).of(log)
    assert (objective.horizon, log.clock.name) == (horizon, name)
    assert (log.step[log.terminated] == horizon - 1).all()


def test_weak_effects_that_mislead_the_networks_do_no_harm():
    world = domains.make("arrears", seed=1)
    result = spi.improve(world.table(seed=1))
    gain = world.gain(result.policy, episodes=2000).mean
    assert result.summary["evidence"] == "log"
    assert 0 < result.summary["improvement_lower_bound"] < gain


def test_a_panel_whose_last_rows_are_cut_off_has_no_deadline():
    table = domains.make("retention").table(300, seed=1)
    objective, log = Objective(0.99).of(
        fdbn.read_log(table.loc[:, ~table.columns.str.startswith("next_")])
    )
    assert objective.horizon is None
    assert log.terminated.mean() == pytest.approx(table["terminated"][table["step"] < 11].mean())


def test_a_pattern_that_both_models_miss_does_not_pass_for_an_effect():
    def promise(s):
        return np.tanh(s.x * s.y * s.z)

    log = single(
        5000,
        lambda s: expit(2 * promise(s) - 2),
        lambda s, drug: 1.5 * promise(s) - 0.2 * drug,
        x=normal,
        y=normal,
        z=normal,
        u=normal,
        v=normal,
        w=normal,
    )
    policy = spi.improve(log).policy
    assert policy is None or policy.probabilities(log)["drug"].mean() < 0.05


def test_a_drift_in_both_rewards_and_practice_does_not_confound():
    world = domains.make("rollout")
    result = spi.improve(world.table())
    gain = world.gain(result.policy, episodes=200).mean
    assert gain > result.summary["improvement_lower_bound"] > 0


def test_rules_hand_back_where_the_policy_drives_a_number_past_the_log(shared_data):
    panel = shared_data / "rust_bus" / "panel.csv"
    result = spi.improve(panel, episode="bus_id", step="month", action="decision")
    asked = pd.DataFrame({"bus_group": 4, "mileage": [50_000, 500_000]})
    for policy in (result.policy, result.rules):
        assert policy.probabilities(asked)["as_today"].tolist() == [0, 1]


def test_a_single_rule_cannot_run_through_a_brake():
    # Waiting is free and the load only grows, until a reset. The log never shows a high load.
    rng, load, rows = np.random.default_rng(0), 0.0, []
    for row in range(3000):
        reset = rng.random() < 0.2
        after = round(rng.random() + load * (not reset), 2)
        rows.append((row // 100, load, "reset" if reset else "wait", -1.0 * reset, after))
        load = after
    log = pd.DataFrame(rows, columns=["episode", "load", "action", "reward", "next_load"])
    policy = spi.improve(log, discount=0.9, rules=1).policy
    assert policy is None or policy.probabilities(pd.DataFrame({"load": [99]}))["wait"][0] == 0


def test_a_small_log_that_hides_the_failures_does_not_make_a_machine_run_for_ever():
    world = domains.make("wear", seed=1001)
    policy = spi.improve(world.table(67, seed=1001)).policy
    assert policy is None or world.gain(policy, episodes=200).mean > 0


def test_a_small_log_shows_a_slanted_line_too():
    crossed = []
    for seed in range(8):
        world = domains.make("red-line", seed=seed)
        table = world.table(40, seed)
        beliefs = Beliefs.of(read_inputs(table), make_learner(), Objective(0.99), 0)
        support, today = beliefs.practice
        opens = support.opens(today, beliefs.sample.situations)[: len(table)]
        crossed.append(opens[~world.ideal(table), beliefs.log.actions.index("boost")].mean())
    assert np.mean(crossed) < 0.04


def test_a_log_that_is_short_of_rare_large_losses_is_not_trusted(monkeypatch):
    world = domains.make("claims", seed=3000)
    table = world.table(seed=3000)
    assert spi.improve(table).summary["verdict"] == "keep-baseline"
    monkeypatch.setattr("spi.evaluation.logged.USUAL", 1e6)
    assert world.gain(spi.improve(table).policy, episodes=500).mean < 0


def test_a_policy_that_leads_far_from_the_log_is_taken_only_in_part():
    world = domains.make("reservoir", seed=5008)
    result = spi.improve(world.table(seed=5008))
    gain = world.gain(result.policy, episodes=100).mean
    assert 0 < result.summary["improvement_lower_bound"] < gain
    assert result.summary["expected_gain"] < 2 * gain


def test_weights_that_end_too_many_episodes_do_not_hide_a_gain(monkeypatch):
    world = domains.make("retention", seed=7002)
    table = world.table(seed=7002)
    result = spi.improve(table)
    gain = world.gain(result.policy, episodes=1000).mean
    assert gain > result.summary["improvement_lower_bound"] > 0
    monkeypatch.setattr("spi.evaluation.logged.LogEstimate.endings", 1)
    assert spi.improve(table).summary["verdict"] == "keep-baseline"


def test_a_gain_among_many_actions_is_taken_in_part(monkeypatch):
    rng, episodes, steps, actions = np.random.default_rng(0), 1500, 8, 30
    mood = np.cumsum(rng.normal(size=(episodes, steps)) / 3, axis=1) + normal(rng, (episodes, 1))
    taken, effects = rng.integers(actions, size=mood.shape), rng.normal(size=actions)
    left = rng.random(mood.shape) < 0.05
    columns = {"mood": mood, "reward": effects[taken] * mood + rng.normal(size=mood.shape)}
    columns |= {"action": taken, "terminated": left, "episode": np.indices(mood.shape)[0]}
    log = pd.DataFrame({k: v[left.cumsum(axis=1) - left == 0] for k, v in columns.items()})
    result = spi.improve(log)
    chances = result.policy.probabilities(log).to_numpy()
    assert chances[:, -1].mean() > 0.79
    lead = (chances[:, :-1] @ (effects - effects.mean()) * log.mood).mean()
    assert 0 < result.summary["improvement_lower_bound"] < lead / (1 - 0.99 * 0.95)
    monkeypatch.setattr("spi.improvement.search.SLIVER", 0)
    assert spi.improve(log).summary["verdict"] == "keep-baseline"
