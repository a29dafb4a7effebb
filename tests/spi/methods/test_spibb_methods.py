import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import domains
import fdbn
import spi
from spi.constraints import fill
from spi.methods import METHODS, make_method, pair_counts
from spi.methods.soft import advantageous_step, soft_step
from spi.planning import evaluate

PUBLISHED = {"basic": "basic", "spibb": "pi_b", "spibb-leq": "pi_leq_b", "soft-spibb": "soft"}
SEEDS = st.integers(0, 10**6)


def improve_flat(folder, method):
    case = json.loads((folder / "case.json").read_text())
    soft = {key: case[key] for key in ("soft_epsilon", "soft_delta") if "soft" in method}
    tables = (folder / f"{name}.csv" for name in ("log", "baseline", "rewards"))
    options = {"discount": case["discount"], "min_count": case["min_count"], **soft}
    return case, spi.improve(*tables, learner="flat", method=method, **options)


@pytest.mark.parametrize("case", ["case1", "case2", "case3"])
@pytest.mark.parametrize("method", PUBLISHED)
def test_policies_equal_the_published_codes(shared_data, case, method):
    folder = shared_data / "flat" / case
    facts, result = improve_flat(folder, method)
    expected = pd.read_csv(folder / f"{PUBLISHED[method]}.csv")
    ours = result.policy.probabilities(expected[["state"]])
    np.testing.assert_allclose(ours, expected[ours.columns], rtol=0, atol=1e-6)
    start = {"state": facts["start_state"]}
    value = evaluate(result.model, result.policy, folder / "rewards.csv", start, facts["discount"])
    assert value == pytest.approx(facts["start_value_in_estimated_model"][PUBLISHED[method]])


@pytest.mark.parametrize("case", ["case1", "case2", "case3"])
def test_adv_soft_spibb_meets_both_constraints(shared_data, case):
    folder = shared_data / "flat" / case
    facts, result = improve_flat(folder, "adv-soft-spibb")
    log, baseline = pd.read_csv(folder / "log.csv"), pd.read_csv(folder / "baseline.csv")
    policy = result.policy.probabilities(baseline[["state"]]).to_numpy()
    baseline = baseline.iloc[:, 1:].to_numpy()
    counts = np.zeros((*policy.shape, len(policy)))
    np.add.at(counts, (log["state"], log["action"].str[1:].astype(int), log["next_state"]), 1)
    errors = np.sqrt(2 * np.log(2 * policy.size / facts["soft_delta"]) / counts.sum(axis=2))
    assert (errors * abs(policy - baseline)).sum(axis=1).max() <= facts["soft_epsilon"] + 1e-12
    moves = facts["discount"] * counts / counts.sum(axis=2, keepdims=True)
    paid = pd.read_csv(folder / "rewards.csv")["reward"].to_numpy().reshape(policy.shape)
    chain = np.einsum("sa,sat->st", baseline, moves)
    values = np.linalg.solve(np.eye(len(chain)) - chain, (baseline * paid).sum(axis=1))
    assert ((policy * (paid + moves @ values)).sum(axis=1) - values).min() >= -1e-9
    assert result.summary["policy_value"] > result.summary["baseline_value"]


@given(SEEDS, st.sampled_from([0, 0.1, 0.7, 50]), st.booleans())
def test_the_soft_steps_solve_their_linear_programs(seed, budget, advantageous):
    rng = np.random.default_rng(seed)
    shape = 4, 5
    # Rounded values give ties.
    q, baseline_q = rng.normal(size=(2, *shape)).round(rng.choice([0, 6]))
    baseline = rng.dirichlet(np.ones(5), 4) * (rng.random(shape) < 0.8) + np.eye(5)[0] * 0.01
    baseline /= baseline.sum(axis=1, keepdims=True)
    errors = rng.choice([0, 0.2, 0.5, 1.3, np.inf], shape)
    if advantageous:
        policy = advantageous_step(q, baseline_q, baseline, errors, budget)
    else:
        policy, baseline_q = soft_step(q, baseline, errors, budget), np.zeros(shape)
    assert policy.min() >= 0
    np.testing.assert_allclose(policy.sum(axis=1), 1)
    for s, change in enumerate(policy - baseline):
        frozen = np.isinf(errors[s])
        e = np.where(frozen, 0, errors[s])
        # The unknowns are each action's gain and then its loss.
        most = np.r_[np.where(frozen, 0, 1), np.where(frozen, 0, baseline[s])]
        best = linprog(
            np.r_[-q[s], q[s]],
            [np.r_[e, e], np.r_[-baseline_q[s], baseline_q[s]]],
            [budget, 0],
            [np.repeat([1, -1], 5)],
            [0],
            [(0, limit) for limit in most],
        )
        assert change @ q[s] == pytest.approx(-best.fun, abs=1e-8)
        assert e @ abs(change) <= budget + 1e-12
        assert change @ baseline_q[s] >= -1e-12
        np.testing.assert_allclose(change[frozen], 0, atol=1e-15)


@given(SEEDS)
def test_fill_solves_its_linear_program(seed):
    rng = np.random.default_rng(seed)
    q, caps = rng.normal(size=5), np.where(rng.random(5) < 0.3, 1, rng.dirichlet(np.ones(5)))
    best = linprog(-q, A_eq=[np.ones(5)], b_eq=[1], bounds=[(0, cap) for cap in caps])
    np.testing.assert_allclose(fill(q[None], caps[None])[0], best.x, atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_spibb_is_the_best_of_all_policies_that_keep_the_unknown_pairs(seed):
    world = domains.make("random", variables=2, actions=3, seed=seed)
    problem, rng = world.tabular, np.random.default_rng(seed)
    baseline, known = world.baseline(problem.states), rng.random((4, 3)) < 0.6
    kept = baseline * ~known
    values = [
        problem.value(kept + np.eye(3)[list(choice)] * (1 - kept.sum(axis=1))[:, None], 0.9)
        for choice in itertools.product(
            *(np.flatnonzero(row) if row.any() else [0] for row in known)
        )
    ]
    plan = make_method("spibb").plan(problem, baseline, known, known * 10.0, 0.9)
    assert problem.start @ plan.values == pytest.approx(max(values))
    np.testing.assert_array_equal(plan.policy[~known], baseline[~known])


@pytest.mark.parametrize("method", [name for name in METHODS if name != "basic"])
def test_with_no_data_a_safe_method_returns_the_baseline(method):
    world = domains.make("random", variables=3)
    baseline = world.baseline(world.tabular.states)
    counts = np.zeros(baseline.shape)
    plan = make_method(method).plan(world.tabular, baseline, counts > 0, counts, 0.99)
    np.testing.assert_array_equal(plan.policy, baseline)


def test_a_pairs_count_is_that_of_its_poorest_factor():
    world = domains.make("random", variables=3, actions=2)
    log, states = world.simulate(5, 0), world.space.states()
    counts = pair_counts(fdbn.learn(log, parents=world.model.structure()), states)
    for (s, state), (a, cpds) in itertools.product(enumerate(states), enumerate(world.model.cpds)):
        same = (log.state == state)[log.action == a]
        assert counts[s, a] == min(same[:, cpd.parents].all(axis=1).sum() for cpd in cpds)
    assert np.isinf(pair_counts(world.model, states)).all()


@pytest.mark.parametrize("options", [{"soft_epsilon": -1}, {"soft_delta": 0}, {"soft_delta": 2}])
def test_bad_settings_are_refused(options):
    with pytest.raises(fdbn.InputError, match=next(iter(options))):
        make_method("soft-spibb", **options)
