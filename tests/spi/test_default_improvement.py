"""The default method from end to end, judged in the true worlds."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import domains
import fdbn
import spi
from fdbn.bellman import policy_iteration
from fdbn.space import MISSING
from tests.benchmarks.outside_logs import true_gap


def judged(world, result):
    """The true gain, and the gap between the baseline and the optimum."""
    problem = world.tabular
    baseline = problem.value(world.baseline(problem.states), 0.99)
    gap = problem.start @ policy_iteration(problem, 0.99).values - baseline
    policy = result.policy or world.baseline
    return problem.value(policy(problem.states), 0.99) - baseline, gap


def improve(world, log, **options):
    return spi.improve(log, world.baseline, world.rewards, **options)


@pytest.mark.parametrize(("name", "episodes"), [("sysadmin", 20), ("stock-trading", 10)])
def test_a_few_episodes_close_the_gap(name, episodes):
    world = domains.make(name)
    shares = []
    for seed in range(3):
        result = improve(world, world.simulate(episodes, seed))
        gain, gap = judged(world, result)
        assert 0 < result.summary["improvement_lower_bound"] < gain
        shares.append(gain / gap)
    assert np.mean(shares) > 0.95


@pytest.mark.parametrize("name", ["sysadmin", "stock-trading"])
def test_the_log_alone_is_enough(name):
    world = domains.make(name)
    result = spi.improve(world.simulate(50, seed=1).frame())
    states = world.model.states()
    table = result.policy.probabilities(states)[list(world.actions)]
    value = spi.evaluate(world, pd.concat([states, table], axis=1))
    baseline = spi.evaluate(world, world.baseline)
    assert value - baseline > 0.9 * (spi.solve(world).value - baseline)
    assert (result.summary["baseline"], result.summary["rewards"]) == ("estimated", "learned")


def test_empty_cells_cost_little():
    world, rng = domains.make("sysadmin"), np.random.default_rng(0)
    log = world.simulate(50, seed=0)
    state, following = (
        np.where(rng.random(codes.shape) < 0.1, MISSING, codes).astype(codes.dtype)
        for codes in (log.state, log.next_state)
    )
    gain, gap = judged(world, improve(world, replace(log, state=state, next_state=following)))
    assert gain > 0.9 * gap


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_a_trap_that_catches_plain_planning_does_no_harm(seed):
    world = domains.make("trap", conditions=2, chance=0.0, seed=seed)
    log = world.simulate(100, seed=seed)
    naive, _ = judged(world, improve(world, log, method="basic"))
    for result in (improve(world, log), spi.improve(log)):
        gain, gap = judged(world, result)
        assert gain > 0.7 * gap
        assert gain > naive


def test_values_are_those_of_the_learned_model():
    world = domains.make("random", variables=4)
    result = improve(world, world.simulate(30, seed=0))
    tensor, states = result.model.transition_tensor(), world.space.states()
    for key, policy in (("baseline_value", world.baseline), ("policy_value", result.policy)):
        chances = policy(states)
        chain = np.einsum("sa,ast->st", chances, tensor)
        paid = (chances * world.tabular.rewards).sum(axis=1)
        value = np.linalg.solve(np.eye(len(states)) - 0.99 * chain, paid)[0]
        assert result.summary[key] == pytest.approx(value, rel=1e-6)


def test_too_little_data_keeps_the_baseline_and_says_what_to_collect():
    world = domains.make("sysadmin", machines=5)
    log = world.simulate(1, seed=0, horizon=8)
    result = improve(world, log)
    summary = result.summary
    assert summary["verdict"] == "keep-baseline"
    assert result.policy is world.baseline
    assert summary["policy_value"] == summary["baseline_value"]
    assert summary["improvement_lower_bound"] <= 0
    assert {pair["action"] for pair in summary["needs_data"]} <= set(world.actions)
    assert "More data on" in repr(result)
    assert spi.improve(log).policy is None


def test_an_optimal_baseline_is_kept():
    world = domains.make("stock-trading", sectors=1)
    best = spi.solve(world).policy
    result = spi.improve(world.simulate(50, seed=0, policy=best), best, world.rewards)
    assert result.summary["verdict"] == "keep-baseline"


def test_the_same_seed_gives_the_same_answer():
    log = domains.make("random", variables=4).simulate(20, seed=0)
    first, second = (spi.improve(log, seed=3).summary for _ in range(2))
    assert json.dumps(first, allow_nan=False) == json.dumps(second)


def panel(rows, rule, seed=0):
    """A uniform policy's log of a coin `x`; `rule` gives (chance of 1 next, reward)."""
    rng = np.random.default_rng(seed)
    records, x, last = [], 0, 0
    for step in range(rows):
        action = int(rng.integers(2))
        chance, reward = rule(x, action, last)
        records.append((step // 50, x, rng.integers(2), action, reward))
        x, last = int(rng.random() < chance), action
    return pd.DataFrame(records, columns=["episode", "x", "noise", "action", "reward"])


@pytest.mark.parametrize(
    ("rule", "test"),
    [
        (lambda x, action, last: (0.2 + 0.6 * last, 0.3 * action - 2 * x), "memory"),
        (lambda x, action, last: (0.5, 0.3 * action - last), "reward-memory"),
    ],
)
def test_a_cost_that_only_the_past_shows_is_counted(rule, test):
    # Action 1 pays 0.3 now, and costs 1.2 two steps later or 1 at the next.
    result = spi.improve(panel(5000, rule), "uniform")
    summary, true = result.summary, {"memory": 0.876, "reward-memory": 0.69}[test] * 50
    assert (summary["verdict"], summary["evidence"]) == ("improved", "log")
    assert test in [finding["test"] for finding in summary["assumptions"]]
    assert (result.policy.probabilities(result.model.states())["0"] == 1).all()
    assert 0.5 * true < summary["improvement_lower_bound"] < true


def test_a_misfit_that_the_gain_does_not_rest_on_is_only_reported():
    log = panel(5000, lambda x, action, last: (0.2 + 0.6 * last, action))
    summary = spi.improve(log, "uniform").summary
    assert summary["verdict"] == "improved"
    assert [finding["variables"] for finding in summary["assumptions"]] == [["x"]]


def test_the_account_names_the_variable_that_the_policy_turns_on():
    log = panel(2000, lambda x, action, last: (0.5, float(x == action)))
    change = spi.improve(log, "uniform").summary["change"]
    assert [entry["variable"] for entry in change["variables"]] == ["x"]
    assert change["share_of_decisions"] == pytest.approx(0.5)
    assert all(entry["policy"][entry["state"]["x"]] == 1 for entry in change["states"])


def test_a_baseline_that_lacks_a_reachable_state_is_refused():
    world = domains.make("sysadmin", machines=6)
    log, table = world.simulate(3, seed=0), world.baseline.table()
    seen = world.space.index(np.concatenate([log.state, log.next_state]))
    with pytest.raises(fdbn.InputError, match="no row for m0="):
        spi.improve(log, table.drop(index=np.setdiff1d(table.index, seen)[-1]), world.rewards)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"discount": 1.1}, "discount"),
        ({"confidence": 95}, "confidence"),
        ({"seed": -1}, "seed"),
        ({"planner": "exakt"}, "Did you mean 'exact'"),
        ({"learner": "baies"}, "Did you mean 'bayes'"),
        ({"learner": "flat", "confidence": 0.99}, "confidence is for the default"),
        ({"method": "basic", "planner": "approximate"}, "planner is for the default"),
        ({"in_degree": 2}, "in_degree"),
        ({"soft_epsilon": 1}, "soft_epsilon"),
    ],
)
def test_bad_settings_are_refused_before_the_log_is_read(options, message):
    with pytest.raises(fdbn.InputError, match=message):
        spi.improve("no such file.csv", **options)


@pytest.mark.parametrize(
    ("machines", "options", "message"),
    [
        (3, {"planner": "approximate", "at_most": "noop=0.5"}, "cannot keep to these limits"),
        (3, {"planner": "exact", "never": "noop WHEN step > 3"}, "cannot keep to these limits"),
        (12, {"planner": "exact", "horizon": 10_000}, "action values over the horizon"),
    ],
)
def test_a_forced_planner_that_cannot_do_the_job_is_refused(machines, options, message):
    world = domains.make("sysadmin", machines=machines)
    with pytest.raises(fdbn.InputError, match=message):
        spi.improve(world.simulate(1, seed=0), **options)


def test_a_log_without_rewards_needs_a_table():
    log = panel(100, lambda *_: (0.5, 0)).drop(columns="reward")
    with pytest.raises(fdbn.InputError, match="no rewards"):
        spi.improve(log)


@pytest.mark.parametrize(
    ("log", "tables", "least"), [("log_200.csv", True, 0.97), ("log_2000.csv.gz", False, 0.6)]
)
def test_sepsis(shared_data, log, tables, least):
    folder = shared_data / "sepsis"
    given = (folder / "baseline.csv", folder / "rewards.csv") if tables else ()
    policy = spi.improve(folder / log, *given).policy
    assert true_gap(folder, policy) > least


def test_a_dense_log_is_settled_by_the_networks_alone(monkeypatch):
    world = domains.make("sysadmin", machines=4)
    monkeypatch.setattr("spi.improvement.search.FittedQ", None)
    result = improve(world, world.simulate(1000, seed=0))
    gain, gap = judged(world, result)
    assert result.summary["evidence"] == "log"
    assert gain > 0.97 * gap


def test_one_freak_weight_does_not_void_a_plain_gain(shared_data, monkeypatch):
    files = [shared_data / "sepsis" / n for n in ("log_2000.csv.gz", "baseline.csv", "rewards.csv")]
    assert true_gap(files[0].parent, spi.improve(*files, planner="exact").policy) > 0.97
    monkeypatch.setattr("spi.evaluation.logged.HEAVY", 1)
    assert spi.improve(*files, planner="exact").summary["verdict"] == "keep-baseline"


def test_wear_is_not_taken_to_stop_where_the_log_does():
    rng, records = np.random.default_rng(0), []
    for machine in range(200):
        wear = 0.0
        for _ in range(120):
            renew = wear > 70 and rng.random() < 0.1
            records.append(
                (machine, wear, "renew" if renew else "run", -8 if renew else -wear / 500)
            )
            wear = 0.0 if renew else wear + rng.uniform(0.5, 1.5)
    log = pd.DataFrame(records, columns=["episode", "wear", "action", "reward"])
    result, wears = spi.improve(log, bins={"wear": 8}), np.arange(400.0)
    chances = result.policy.probabilities(pd.DataFrame({"wear": wears}))

    def value(renewal):
        # With wear in whole steps. Never renewing costs 19.8, which is more than today's practice.
        reach = 0.99**wears * np.append(1, np.cumprod(1 - renewal)[:-1])
        paid = -8 * renewal - (1 - renewal) * wears / 500
        return reach @ paid / (1 - 0.99 * reach @ renewal)

    today = 0.1 * (wears > 70)
    gain = value((chances["renew"] + today * chances["as_today"]).to_numpy()) - value(today)
    assert gain > result.summary["improvement_lower_bound"] > 0


@pytest.mark.parametrize("rows", [300, 3000])
def test_few_reachable_states_in_a_huge_space_are_planned_exactly(rows):
    # A counter from 0 to 7, whose three bits are each copied into seven or eight columns.
    rng = np.random.default_rng(0)
    up = rng.integers(2, size=rows)
    count = np.append(0, up.cumsum()) % 8
    log = pd.DataFrame({f"x{k}": count[:-1] >> k % 3 & 1 for k in range(22)})
    log = log.assign(episode=0, action=np.array(["stay", "up"])[up], reward=count[:-1] == 5)
    result = spi.improve(log.astype({"reward": int}))
    assert (result.summary["verdict"], result.summary["planner"]) == ("improved", "exact")
    assert (result.policy.probabilities(log)["stay"] > 0.5).equals(log["reward"])
