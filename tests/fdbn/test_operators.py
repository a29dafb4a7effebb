"""One conformance suite for every operator, against transitions multiplied out one by one."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import domains
from fdbn.bellman import policy_iteration
from fdbn.cpd import CPD
from fdbn.errors import ConvergenceError, TooLargeError
from fdbn.model import Model
from fdbn.operators import expectation, krylov, reachable, schedule, sparse
from fdbn.operators.contraction import ContractionOperator
from fdbn.operators.dense import DenseOperator, transition_tensor
from fdbn.operators.factors import Factors, survival
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space
from fdbn.tabular import cost, tabulate


def world(seed, variables=None):
    """Shared and unshared CPDs, zeros, same-slice arcs in any order, and terms over any slots."""
    rng = np.random.default_rng(seed)
    n, actions = variables or rng.integers(1, 6), rng.integers(1, 5)
    space = Space.of({f"x{i}": range(rng.integers(1, 4)) for i in range(n)})
    rank, tied = rng.permutation(n), rng.choice([0, 0.4])

    def cpd(x):
        now = [slot for slot in range(n) if rng.random() < 0.4]
        parents = (*now, *(n + y for y in range(n) if rank[y] < rank[x] and rng.random() < tied))
        table = rng.random((space.count(parents), space.sizes[x]))
        table[table < np.minimum(0.3, table.max(axis=1, keepdims=True))] = 0
        return CPD(x, parents, table / table.sum(axis=1, keepdims=True))

    def term():
        pool = [range(n), range(n, 2 * n), range(2 * n)][rng.integers(3)]
        slots = tuple(slot for slot in pool if rng.random() < 0.5)
        return Term(slots, rng.random((rng.choice([1, actions]), space.count(slots))) / 2)

    common = [cpd(x) for x in range(n)]
    cpds = [tuple(c if rng.random() < 0.7 else cpd(c.variable) for c in common) for _ in "abcd"]
    model = Model(space, tuple("abcd"[:actions]), tuple(cpds[:actions]))
    return model, Rewards((term(), term()), tuple(term() for _ in range(rng.integers(3))))


def brute_force(model, rewards):
    """Surviving chances (action, state, next state) and expected rewards (state, action)."""
    space, n = model.space, len(model.space)
    slots = np.array(list(itertools.product(*map(range, space.sizes * 2))))
    shape = (space.size, space.size)
    tensor, paid = [], []
    for action, cpds in enumerate(model.cpds):
        chances = [c.table[space.rows(c.parents, slots), slots[:, n + c.variable]] for c in cpds]
        chance, taken = np.prod(chances, axis=0), np.full(len(slots), action)
        tensor.append((chance * rewards.survival(space, slots, taken)).reshape(shape))
        paid.append((chance * rewards.paid(space, slots, taken)).reshape(shape).sum(axis=1))
    return np.array(tensor), np.array(paid).T


def contraction(model, ends, states):
    n, factors = len(model.space), Factors.of(model, survival(ends))
    plan = schedule.schedule(factors.sizes, factors.slots, factors.uses, tuple(range(n, 2 * n)))
    return ContractionOperator(factors, plan, model.space.index(states))


OPERATORS = {
    "dense": lambda model, ends, states: DenseOperator(transition_tensor(model, ends, states)),
    "sparse": sparse.SparseOperator,
    "contraction": contraction,
}


def conforms(kind, model, rewards, seed, subset):
    rng = np.random.default_rng(seed)
    size = model.space.size
    kept = rng.permutation(size)[: size // 2 + 1] if subset else np.arange(size)
    tensor = brute_force(model, rewards)[0][:, kept][:, :, kept]
    operator = OPERATORS[kind](model, rewards.ends, model.space.states()[kept])
    values = rng.normal(size=len(kept))
    policy = rng.dirichlet(np.ones(len(model.actions)), len(kept))
    assert np.allclose(operator.expect(values), (tensor @ values).T, atol=1e-12)
    assert np.allclose(operator.push(policy), np.einsum("sa,ast->t", policy, tensor), atol=1e-12)
    system = np.eye(len(kept)) - 0.99 * np.einsum("sa,ast->st", policy, tensor)
    chain = operator.chain(policy, 0.99)
    for guess in (None, rng.normal(size=len(kept))):
        assert np.allclose(system @ chain.values(values, guess), values, atol=1e-9)
    assert np.allclose(chain.visits(policy[:, 0]) @ system, policy[:, 0], atol=1e-9)


@pytest.mark.parametrize("kind", OPERATORS)
@given(seed=st.integers(0, 10**6), subset=st.booleans())
def test_operator_matches_brute_force(kind, seed, subset):
    conforms(kind, *world(seed), seed, subset)


@pytest.mark.parametrize("seed", range(12))
def test_contraction_with_many_stages_and_an_order_per_action(seed, monkeypatch):
    monkeypatch.setattr(schedule, "WORTH_PLANNING", 0)
    monkeypatch.setattr(schedule, "schedule", schedule.schedule.__wrapped__)
    conforms("contraction", *world(seed, variables=8), seed, subset=False)


def test_sparse_operator_in_small_batches(monkeypatch):
    monkeypatch.setattr(sparse, "BATCH_CELLS", 200)
    conforms("sparse", *world(3, variables=5), 0, subset=False)


@pytest.mark.parametrize("threshold", [0, 10**9])
@given(seed=st.integers(0, 10**6))
def test_expected_rewards_match_brute_force(threshold, seed):
    model, rewards = world(seed, variables=6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(expectation, "WORTH_COMPILING", threshold)
        paid = expectation.expected(model, rewards.terms, model.space.states())
    assert np.allclose(paid, brute_force(model, rewards)[1])


@given(seed=st.integers(0, 10**6))
def test_reachable_is_the_closure_of_the_tensor(seed):
    model, _ = world(seed)
    steps = brute_force(model, Rewards(()))[0].sum(axis=0) > 0
    found = np.arange(len(steps)) == 0
    for _ in steps:
        found |= steps[found].any(axis=0)
    states = model.space.states()
    assert np.array_equal(reachable(model, states[:1], found.sum()), states[found])
    assert reachable(model, states[:1], found.sum() - 1) is None


def ring_of_lamps(n):
    """One lit lamp moves round a ring of n, so only n of 2^n states occur."""
    space = Space.of({f"x{i}": (0, 1) for i in range(n)})
    move = tuple(CPD(i, ((i - 1) % n,), np.eye(2)) for i in range(n))
    lit = Rewards((Term((0,), np.array([[0.0, 1.0]])),))
    return Model(space, ("move",), (move,)), lit, np.eye(n, dtype=CODE)[:1]


def test_a_huge_space_is_planned_on_its_reachable_states():
    problem = tabulate(*ring_of_lamps(70))
    assert len(problem.states) == 70
    assert problem.value(np.ones((70, 1)), 0.99) == pytest.approx(1 / (1 - 0.99**70))


def test_probability_that_leaves_the_given_states_is_lost():
    problem = tabulate(*ring_of_lamps(30), states=np.eye(30, dtype=CODE)[:29])
    assert problem.value(np.ones((29, 1)), 0.99) == pytest.approx(1)


@pytest.mark.parametrize("cells", [0, 2**26])
def test_a_slowly_mixing_sparse_chain_is_solved_with_or_without_factors(cells, monkeypatch):
    monkeypatch.setattr(sparse, "DIRECT_STATES", 0)
    monkeypatch.setattr(sparse, "ENVELOPE_CELLS", cells)
    space = Space.of({"x": range(300)})
    walk = (np.roll(np.eye(300), 1, axis=1) + np.eye(300)) / 2
    operator = sparse.SparseOperator(
        Model(space, ("a",), ((CPD(0, (0,), walk),),)), (), space.states()
    )
    values = operator.chain(np.ones((300, 1)), 0.99).values(np.eye(300)[0])
    assert np.allclose(values - 0.99 * walk @ values, np.eye(300)[0], atol=1e-9)


def test_krylov_gets_round_a_long_cycle_or_says_that_it_did_not():
    paid = np.eye(1000)[0]
    values = krylov.solve(lambda v: np.roll(v, -1), 0.99, paid)
    assert values[0] == pytest.approx(1 / (1 - 0.99**1000), abs=1e-9)
    with pytest.raises(ConvergenceError, match="residual"):
        krylov.solve(lambda v: np.roll(v, -1), 0.99, paid, budget=50)


def test_a_constant_added_to_every_reward_changes_no_choice_and_no_loose_solution():
    problem = domains.make("sysadmin").tabular
    plan, lifted = policy_iteration(problem, 0.99), replace(problem, rewards=problem.rewards + 3e6)
    other = policy_iteration(lifted, 0.99, policy=np.eye(10)[np.zeros(512, dtype=int)])
    assert problem.values(other.policy, 0.99) == pytest.approx(plan.values, abs=1e-3)
    paid = (plan.policy * lifted.rewards).sum(axis=1)
    loose = krylov.solve(
        lambda v: (plan.policy * problem.operator.expect(v)).sum(axis=1), 0.99, paid, None, 1e-7
    )
    assert loose - 3e8 == pytest.approx(plan.values, abs=1e-3)


@pytest.mark.parametrize(("machines", "optimum"), [(9, 362.139459), (12, 378.537274)])
def test_known_optimal_values(machines, optimum):
    problem = domains.make("sysadmin", machines=machines).tabular
    assert problem.start @ policy_iteration(problem, 0.99).values == pytest.approx(
        optimum, abs=1e-6
    )


@pytest.mark.parametrize(
    "settings", [{"variables": 40}, {"variables": 20, "parents": (10, 10), "shared": False}]
)
def test_what_cannot_be_planned_exactly_is_refused(settings):
    mdp = domains.make("random", **settings)
    assert cost(mdp.model) == np.inf
    with pytest.raises(TooLargeError, match="Too large"):
        tabulate(mdp.model, mdp.rewards, mdp.starts)
