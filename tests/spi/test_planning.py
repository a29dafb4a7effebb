from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from quantecon.markov import DiscreteDP, backward_induction

import domains
import fdbn
from fdbn.errors import ConvergenceError, InputError, TooLargeError
from fdbn.storage.tables import reward_tables
from spi.methods.guarantee import guarantee
from spi.planning import evaluate, solve, value_iteration

WORLD = domains.make("random", variables=3, values=(2, 3), actions=3, seed=1)
TABLE = reward_tables(WORLD.rewards, WORLD.space, WORLD.actions)


def reference(discount):
    tensor = WORLD.model.transition_tensor().transpose(1, 0, 2)
    return DiscreteDP(TABLE["reward"].to_numpy().reshape(-1, 3), tensor, discount)


@pytest.mark.parametrize("solver", ["policy-iteration", "value-iteration"])
@pytest.mark.parametrize("discount", [0, 0.5, 0.99])
def test_solve_agrees_with_quantecon(solver, discount):
    ours, theirs = solve(WORLD, discount=discount, solver=solver), reference(discount).solve()
    np.testing.assert_allclose(ours.values, theirs.v, atol=1e-8)
    np.testing.assert_array_equal(ours.policy(ours.states).argmax(axis=1), theirs.sigma)
    assert evaluate(WORLD, ours.policy.table(), discount=discount) == pytest.approx(theirs.v[0])


def test_value_iteration_allows_for_termination():
    assert solve(domains.make("taxi"), solver="value-iteration").value == pytest.approx(6.327464)


def test_a_finite_horizon_agrees_with_quantecon():
    ours, (values, choices) = (
        solve(WORLD, discount=0.9, horizon=7),
        backward_induction(reference(0.9), 7),
    )
    np.testing.assert_allclose(ours.values, values[0])
    schedule = [policy(ours.states).argmax(axis=1) for policy in ours.schedule]
    np.testing.assert_array_equal(schedule, choices)


def test_a_model_takes_rewards_and_start_states():
    values, states = solve(WORLD).values, WORLD.model.states()
    assert solve(WORLD.model, TABLE).value == pytest.approx(values.mean())
    assert solve(WORLD.model, TABLE, states.iloc[[1, 1, 4]]).value == pytest.approx(
        values[[1, 1, 4]].mean()
    )
    assert solve(WORLD, start=states.iloc[5].to_dict()).value == pytest.approx(values[5])


def test_a_world_too_large_to_tabulate_is_solved_approximately_and_says_so(monkeypatch):
    def refuse(*arguments):
        raise TooLargeError("Too large.")

    best, world = solve(WORLD, discount=0.8), replace(WORLD)
    monkeypatch.setattr("fdbn.mdp.tabulate", refuse)
    found = solve(world, discount=0.8)
    assert best.exact and not found.exact
    assert found.value == pytest.approx(evaluate(WORLD, found.policy, discount=0.8), rel=0.05)
    with pytest.raises(TooLargeError):
        solve(world, solver="policy-iteration")


def test_a_solver_that_does_not_converge_says_so():
    with pytest.raises(ConvergenceError, match="3 sweeps"):
        value_iteration(WORLD.tabular, 0.99, max_sweeps=3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve(WORLD.model), "no rewards"),
        (lambda: solve("taxi"), "domains.make"),
        (lambda: solve(WORLD, discount=1), "discount"),
        (lambda: solve(WORLD, horizon=0), "horizon"),
        (lambda: solve(WORLD, solver="value"), "value-iteration"),
        (lambda: solve(WORLD, start=pd.DataFrame({"x0": [0]})), "x1"),
        (lambda: evaluate(WORLD, WORLD.baseline.table().iloc[1:]), "no row for x0=0, x1=0, x2=0"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_only_derived_thresholds_give_a_guarantee():
    world = domains.make("sysadmin", machines=3)
    log = world.simulate(2, 0)
    derived, tuned = fdbn.learn(log, "flat", accuracy=0.1), fdbn.learn(log, "flat", min_count=10**9)
    claim = guarantee(derived, world.rewards, 0.9, gain=5)
    assert claim["guaranteed"]
    assert (claim["v_max"], claim["zeta"]) == pytest.approx((30, 4 * 0.1 * 30 / 0.1 - 5))
    assert claim["vacuous"]
    accuracy = 5 * 0.1 / (4 * 30)
    needed = 2 / accuracy**2 * np.log(8 * 4 * 2**8 / 0.05)
    assert claim["min_count_to_prove_gain"] == np.ceil(needed)
    assert not guarantee(derived, world.rewards, 0.9, 5, applies=False)["guaranteed"]
    assert not guarantee(tuned, world.rewards, 0.9, 5)["guaranteed"]
