"""The approximate path against exact answers on small worlds, and end to end on a large one."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import domains
import spi
from fdbn.bellman import policy_iteration
from fdbn.cpd import CPD
from fdbn.errors import InputError
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import TablePolicy
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space
from fdbn.storage import records
from spi import approximate
from spi.approximate import fitting, lookahead, rollouts
from spi.approximate.basis import Basis
from spi.approximate.lookahead import ActionValues
from spi.approximate.policy import LookaheadPolicy
from spi.beliefs.estimated_baseline import EstimatedBaseline
from spi.evaluation import simulated
from spi.results.policy_file import RECORDS, load_policy
from tests.fdbn.test_operators import world


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(fitting, "PHASES", ((2, 0.3), (1, 0)))
    monkeypatch.setattr(fitting, "WALKERS", 60)
    monkeypatch.setattr(simulated, "STEPS", 1500)
    monkeypatch.setattr(simulated, "SPREAD_STATES", 1000)


def arbitrary_values(mdp, discount, rng):
    states = mdp.space.states()
    shares = np.full(len(states), 1 / len(states))
    basis = Basis.of(mdp.model, states).grown(states, shares, rng.normal(size=len(states)), 9, 0)
    q = ActionValues(mdp.model, mdp.rewards, discount, basis, rng.normal(size=len(basis)))
    return q, fitting.StateSample(states, shares)


def small(seed, variables=None):
    model, rewards = world(seed, variables)
    return MDP(model, rewards, model.space.states()[:2])


@given(seed=st.integers(0, 10**6))
def test_lookahead_is_the_exact_backup_when_next_variables_are_independent(seed):
    rng = np.random.default_rng(seed)
    mdp = domains.make("random", variables=4, values=(2, 3), actions=5, seed=seed)

    def term(slots):
        return replace(
            mdp.rewards.terms[0], slots=slots, table=rng.random((5, mdp.space.count(slots)))
        )

    # An end over one next variable leaves the rest independent.
    mdp = replace(
        mdp, rewards=Rewards((term((1, 4, 5, 7)), term((0,))), (term((0, 6)), term((2,))))
    )
    q, sample = arbitrary_values(mdp, 0.9, rng)
    assert np.allclose(q(sample.states), mdp.tabular.q(q.weights @ q.basis(sample.states), 0.9))


@pytest.mark.parametrize("branches", [1, 64])
def test_lookahead_is_exact_for_single_values_along_a_chain_of_same_slice_arcs(
    branches, monkeypatch
):
    monkeypatch.setattr(lookahead, "BRANCHES", branches)
    rng, space = np.random.default_rng(0), Space.of(dict.fromkeys("xyz", range(3)))
    parents = [(1, 4), (0, 5), (2,)]
    cpds = [CPD(x, p, rng.dirichlet(np.ones(3), space.count(p))) for x, p in enumerate(parents)]
    rewards = Rewards((Term((1, 3), rng.random((1, 9))),))
    mdp = MDP(Model(space, ("a",), (tuple(cpds),)), rewards, space.states())
    basis = Basis(space, Basis.of(mdp.model, mdp.starts).products[:7])
    q = ActionValues(mdp.model, rewards, 0.9, basis, rng.normal(size=7))
    assert np.allclose(q(mdp.starts), mdp.tabular.q(q.weights @ basis(mdp.starts), 0.9))


@given(seed=st.integers(0, 10**6))
def test_lookahead_answers_in_any_world(seed):
    mdp = small(seed)
    q, sample = arbitrary_values(mdp, 0.9, np.random.default_rng(seed))
    assert np.isfinite(q(sample.states)).all()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("listed", [0, 2**19])
def test_rollouts_are_unbiased_however_poor_the_value_function(seed, listed, monkeypatch):
    monkeypatch.setattr(rollouts, "LISTED_CELLS", listed)
    monkeypatch.setattr(rollouts, "TAIL", 1e-3)
    mdp, rng = small(seed, 5), np.random.default_rng(seed)
    q, sample = arbitrary_values(mdp, 0.7, rng)
    chances = rng.dirichlet(np.ones(len(mdp.actions)), len(sample.states))
    policies = LookaheadPolicy(q), TablePolicy.over(mdp.space, mdp.actions, sample.states, chances)
    simulator = rollouts.Rollouts(mdp, policies[0], sample, rng)

    def close(values, exact):
        return abs(values.mean() - exact) < 4 * values.std() / len(values) ** 0.5 + 2e-3

    run = simulator.run(mdp, policies, mdp.reset(2000, rng), rng)
    for values, policy in zip(run.values, policies, strict=True):
        assert close(values, mdp.tabular.value(policy(sample.states), 0.7))

    starts, first = np.tile(sample.states[0], (2000, 1)), np.zeros(2000, dtype=int)
    own, forced = simulator.run(mdp, policies[1:] * 2, starts, rng, first).values
    exact = mdp.tabular.q(mdp.tabular.values(chances, 0.7), 0.7)[0] - q(starts[:1])[0]
    assert close(own - forced, chances[0] @ exact - exact[0])


@pytest.mark.parametrize("name", ["sysadmin", "stock-trading", "trap"])
def test_approximate_solution_is_nearly_optimal(name):
    mdp = domains.make(name)
    problem, found = mdp.tabular, approximate.solve(mdp, 0.95)
    true = problem.value(found.policy(problem.states), 0.95)
    assert true > 0.995 * problem.start @ policy_iteration(problem, 0.95).values
    assert found.value == pytest.approx(true, abs=4 * found.standard_error + 0.01)


@pytest.mark.parametrize("alone", [False, True])
def test_approximate_path_gains_and_stays_out_of_a_trap(alone, brief):
    mdp = domains.make("trap", chance=0, conditions=1, seed=1)
    tables = {} if alone else {"baseline": mdp.baseline, "rewards": mdp.rewards}
    result = spi.improve(mdp.simulate(100, 0), **tables, discount=0.9, planner="approximate")
    problem = mdp.tabular
    baseline, new = mdp.baseline(problem.states), result.policy(problem.states)
    gain = problem.value(new, 0.9) - problem.value(baseline, 0.9)
    assert (result.summary["verdict"], result.summary["planner"]) == ("improved", "approximate")
    assert 0 < result.summary["improvement_lower_bound"] < gain
    assert result.summary["expected_gain"] == pytest.approx(gain, rel=0.3)
    assert not new[baseline == 0].any()


def test_a_world_too_large_to_list_is_improved_saved_and_loaded(brief, tmp_path):
    mdp = domains.make("stock-trading", sectors=8)
    log = mdp.simulate(60, 0)
    result = spi.improve(log, baseline="uniform", rewards=mdp.rewards, discount=0.8)
    assert result.summary["planner"] == "approximate"
    assert mdp.simulate(50, 1, result.policy).reward.mean() > log.reward.mean() + 2
    result.save(tmp_path)
    assert not (tmp_path / "policy.csv").exists()
    assert np.array_equal(load_policy(tmp_path)(log.state), result.policy(log.state))


def test_an_estimated_baseline_is_saved_too(tmp_path):
    log = domains.make("random").simulate(20, 0)
    policy = EstimatedBaseline.of(log)
    records.save_policy(policy, tmp_path / "p", RECORDS)
    assert np.array_equal(
        records.load_policy(tmp_path / "p", RECORDS)(log.state), policy(log.state)
    )


@pytest.mark.parametrize("damage", ["kind", "features", "weights"])
def test_a_damaged_policy_file_gets_one_message(damage, tmp_path):
    mdp = domains.make("random", variables=3)
    q, _ = arbitrary_values(mdp, 0.9, np.random.default_rng(0))
    if damage == "features":
        q.basis.products[1, 0] = 99
    if damage == "weights":
        object.__setattr__(q, "weights", q.weights[:-1])
    path = tmp_path / "p"
    records.save_policy(LookaheadPolicy(q), path, RECORDS)
    if damage == "kind":
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        header = json.loads(members["fdbn.json"])
        header["meta"]["parts"][-1]["kind"] = "something else"
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in (members | {"fdbn.json": json.dumps(header)}).items():
                archive.writestr(name, content)
    with pytest.raises(InputError, match="damaged"):
        records.load_policy(path, RECORDS)


def test_no_states_give_no_rows():
    q, _ = arbitrary_values(domains.make("random"), 0.9, np.random.default_rng(0))
    assert LookaheadPolicy(q)(np.empty((0, 7), dtype=CODE)).shape == (0, 4)
