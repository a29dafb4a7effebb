"""The four learners against slow, literal transcriptions, and against pgmpy."""

import math
from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import domains
import fdbn
from fdbn.counts import backed_off
from fdbn.cpd import Doubt
from fdbn.errors import InputError, TooLargeError
from fdbn.learners import make_learner
from fdbn.learners.kwik import search
from fdbn.policy import TablePolicy


def sample(seed, episodes, **options):
    world = domains.make("random", **{"actions": 1, "parents": (1, 2), "seed": seed} | options)
    return world, world.simulate(episodes, seed, TablePolicy.uniform(world.space, world.actions))


def answers(model, variable):
    """The estimate at each state, or None where it is not known."""
    cpd = model.cpds[0][variable]
    rows = model.space.rows(cpd.parents, model.space.states())
    return [cpd.table[row] if cpd.known[row] else None for row in rows]


def apart(p, q):
    return np.abs(p - q).sum()


def literal_meteorologists(log, variable, in_degree, min_count, tolerance, mismatches):
    size = log.space.sizes[variable]
    playing = list(combinations(range(len(log.space)), in_degree))
    counts, differed, excess = (
        defaultdict(lambda: np.zeros(size)),
        defaultdict(int),
        defaultdict(int),
    )

    def forecast(parents, state):
        seen = counts[parents, tuple(state[list(parents)])]
        return seen / seen.sum() if seen.sum() >= min_count else None

    for state, outcome in zip(log.state, log.next_state[:, variable], strict=True):
        said = {parents: forecast(parents, state) for parents in playing}
        for a, b in combinations([p for p in playing if said[p] is not None], 2):
            if a in playing and b in playing and apart(said[a], said[b]) > tolerance + 1e-12:
                differed[a, b] += 1
                brier = [((said[p] - np.eye(size)[outcome]) ** 2).sum() for p in (a, b)]
                excess[a, b] += brier[0] - brier[1]
                if differed[a, b] >= mismatches:
                    playing.remove(a if excess[a, b] > 1e-12 else b)
        for parents in playing:
            counts[parents, tuple(state[list(parents)])][outcome] += 1
    predictions = []
    for state in log.space.states():
        said = [forecast(parents, state) for parents in playing]
        sure = all(p is not None for p in said)
        agreed = sure and all(apart(p, q) <= tolerance + 1e-12 for p, q in combinations(said, 2))
        predictions.append(np.mean(said, axis=0) if agreed else None)
    return playing, predictions


@pytest.mark.parametrize(
    ("seed", "tolerance", "mismatches"), [(0, 0, 40), (1, 0.3, 25), (2, 0.5, 500), (3, 0.1, 5)]
)
def test_meteorologists_follow_the_literal_algorithm(seed, tolerance, mismatches):
    _, log = sample(seed, 12, variables=4, values=(2, 3))
    settings = {"in_degree": 2, "min_count": 5, "tolerance": tolerance, "mismatches": mismatches}
    model = fdbn.learn(log, "k-meteorologists", **settings)
    for variable, cpd in enumerate(model.cpds[0]):
        playing, predictions = literal_meteorologists(log, variable, **settings)
        assert sorted(cpd.candidates) == playing
        assert (cpd.history[-1][1] if cpd.history else 6) == len(playing)
        for ours, theirs in zip(answers(model, variable), predictions, strict=True):
            assert (ours is None) == (theirs is None)
            assert ours is None or apart(ours, theirs) < 1e-12


@pytest.mark.parametrize(
    ("seed", "in_degree", "tolerance"), [(0, 1, 0.3), (1, 2, 0.2), (2, 2, 0.4)]
)
def test_sl_follows_equations_4_and_5(seed, in_degree, tolerance):
    _, log = sample(seed, 25, variables=4, values=(2, 3))
    model = fdbn.learn(log, "sl", in_degree=in_degree, min_count=6, tolerance=tolerance)
    candidates, outcomes = list(combinations(range(4), in_degree)), set()
    for variable, size in enumerate(log.space.sizes):
        for state, ours in zip(log.space.states(), answers(model, variable), strict=True):
            allowed, same = [], log.state == state
            for own in candidates:
                unions = [list({*own, *other}) for other in candidates if other != own]
                seen = [log.next_state[same[:, union].all(axis=1), variable] for union in unions]
                if min(map(len, seen)) >= 6:
                    said = [np.bincount(s, minlength=size) / len(s) for s in seen]
                    if all(apart(p, q) <= tolerance + 1e-12 for p, q in combinations(said, 2)):
                        allowed += said
            assert (ours is not None) == bool(allowed)
            assert ours is None or min(apart(ours, p) for p in allowed) < 1e-12
            outcomes.add(bool(allowed))
    assert outcomes == {True, False}


@pytest.mark.parametrize(("name", "options"), [("sl", {}), ("k-meteorologists", {"tolerance": 0})])
def test_a_settled_search_is_the_true_candidates_cpd(name, options):
    world = domains.make("sysadmin", machines=4, topology="ring")
    log = world.simulate(15_000, 0, TablePolicy.uniform(world.space, world.actions), horizon=12)
    model = fdbn.learn(log, name, in_degree=2, **options)
    told = fdbn.learn(log, parents=world.model.structure())
    assert model.structure() == world.model.structure()
    np.testing.assert_allclose(model.transition_tensor(), told.transition_tensor())


@pytest.mark.parametrize("name", ["sl", "k-meteorologists"])
def test_a_union_that_is_too_large_gives_way_to_one_candidate_and_claims_less(name, monkeypatch):
    _, log = sample(3, 200, variables=4)
    options = {"in_degree": 2, "tolerance": 0.3}
    full = fdbn.learn(log, name, **options)
    monkeypatch.setattr(search, "UNION_CELLS", 8)
    small = fdbn.learn(log, name, **options)
    pairs = [p for x in range(4) for p in zip(answers(small, x), answers(full, x), strict=True)]
    assert all(len(cpd.parents) <= 2 for cpd in small.cpds[0])
    assert any(ours is not None for ours, _ in pairs)
    assert all(ours is None or apart(ours, theirs) <= 0.3 for ours, theirs in pairs)


def test_each_reason_for_not_knowing_is_given():
    _, log = sample(0, 30, variables=4)
    unsettled = fdbn.learn(log, "k-meteorologists", in_degree=1, tolerance=0, mismatches=10**6)
    state = dict(zip(log.space.names, log.state[-1].tolist(), strict=True))
    assert "disagree" in unsettled.why_unknown(state, "a0")["x0"]
    assert len(unsettled.candidates("a0", "x0")) == 4
    starved = fdbn.learn(log, "k-meteorologists", in_degree=1, min_count=10**6)
    assert (starved.cpds[0][0].doubt == Doubt.FEW_DATA).all()


def test_flat_is_the_table_of_next_state_frequencies():
    _, log = sample(1, 10, variables=3, values=(2, 3), actions=2)
    model, space = fdbn.learn(log, "flat", min_count=7), log.space
    counts = np.zeros((2, space.size, space.size))
    np.add.at(counts, (log.action, space.index(log.state), space.index(log.next_state)), 1)
    totals = counts.sum(axis=2)
    seen = totals > 0
    np.testing.assert_allclose(model.transition_tensor()[seen], counts[seen] / totals[seen, None])
    np.testing.assert_array_equal(model.known(space.states()), totals.T >= 7)


def test_flat_does_not_depend_on_the_order_of_columns():
    log = sample(0, 1, variables=4)[1]
    assert len(np.unique(log.state, axis=0)) < 16
    frame = log.frame()
    forward, backward = (
        fdbn.learn(frame[columns], "flat").transition_tensor()[0].reshape([2] * 8)
        for columns in (frame.columns, frame.columns[::-1])
    )
    np.testing.assert_allclose(forward, backward.transpose(3, 2, 1, 0, 7, 6, 5, 4))


def test_known_parents_equals_pgmpys_fit_on_rows_with_data():
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteMLE

    world, log = sample(2, 5, variables=4, values=(2, 4), actions=2, parents=(1, 3))
    model = fdbn.learn(log, parents=world.model.structure())
    nodes = {x: f"{x}_0" for x in model.variables} | {
        f"next_{x}": f"{x}_1" for x in model.variables
    }
    frame = log.frame().rename(columns=nodes)
    labels = {f"{v.name}_{t}": list(v.values) for v in log.space.variables for t in (0, 1)}
    for action in model.actions:
        ours = model.network(action)
        theirs = DiscreteBayesianNetwork(ours.edges)
        data = frame.loc[frame["action"] == action, list(theirs.nodes)]
        theirs.fit(data, DiscreteMLE(state_names={node: labels[node] for node in theirs.nodes}))
        for x in model.variables:
            cpd = ours.get_cpds(f"{x}_1")
            for row in data[cpd.variables].drop_duplicates().to_dict("records"):
                expected = theirs.get_cpds(f"{x}_1").get_value(**row)
                assert cpd.get_value(**row) == pytest.approx(expected, abs=1e-12)


@given(st.lists(st.integers(1, 3), max_size=4), st.integers(1, 3), st.integers(0, 10**6))
def test_a_row_without_data_drops_its_last_parents(sizes, values, seed):
    counts = np.random.default_rng(seed).poisson(0.2, (*sizes, values))
    table = backed_off(counts.reshape(-1, values), tuple(sizes)).reshape(counts.shape)
    for row in np.ndindex(*sizes):
        pools = [counts[row[:k]].reshape(-1, values).sum(axis=0) for k in range(len(row), -1, -1)]
        pool = next((pool for pool in pools if pool.any()), np.ones(values))
        np.testing.assert_allclose(table[row], pool / pool.sum())


@pytest.mark.parametrize("name", ["flat", "known-parents", "sl", "k-meteorologists"])
def test_an_update_rebuilds_only_its_own_actions_cpds(name):
    world, log = sample(0, 2, variables=4, actions=3)
    options = {"parents": world.model.structure()} if name == "known-parents" else {}
    learner = make_learner(name, **options)
    learner.start(log.space, log.actions)
    before = learner.model()
    learner.update(log.take(slice(1)))
    kept = [old[0] is new[0] for old, new in zip(before.cpds, learner.model().cpds, strict=True)]
    assert kept == [action != log.action[0] for action in range(3)]


def test_derived_thresholds_are_the_papers_formulas():
    world, log = sample(0, 1, variables=3, actions=2)
    flat = fdbn.learn(log, "flat", accuracy=0.5, risk=0.1).details
    assert flat["settings"]["min_count"] == math.ceil(2 / 0.25 * math.log(8 * 2 * 2**8 / 0.1))
    assert flat["derived_from"] == {"accuracy": 0.5, "risk": 0.1}
    told = fdbn.learn(log, parents=world.model.structure(), accuracy=0.5, risk=0.1).details
    parameters = sum(cpd.table.size for cpds in world.model.cpds for cpd in cpds)
    assert told["settings"]["min_count"] == math.ceil(18 / 0.25 * math.log(parameters * 4 / 0.1))
    assert "derived_from" not in fdbn.learn(log, "flat").details


@pytest.mark.parametrize("name", ["flat", "known-parents", "sl", "k-meteorologists"])
def test_with_derived_thresholds_what_is_known_is_accurate(name):
    world, log = sample(5, 8000, variables=2, parents=(1, 1))
    options = {"flat": {}, "known-parents": {"parents": world.model.structure()}}
    model = fdbn.learn(log, name, accuracy=1.0, **options.get(name, {"in_degree": 1}))
    known = model.known(log.space.states())[:, 0]
    errors = np.abs(model.transition_tensor() - world.model.transition_tensor()).sum(axis=2)[0]
    assert known.any()
    assert errors[known].max() <= 1
    few = fdbn.learn(log.take(slice(20)), name, accuracy=1.0, **options.get(name, {"in_degree": 1}))
    assert not few.known(log.space.states()).any()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("flat", {"min_count": 0}, "min_count is 0"),
        ("flat", {"min_count": 2.5}, "whole number"),
        ("flat", {"risk": 0.1}, "without accuracy"),
        ("flat", {"accuracy": 0}, "above 0"),
        ("sl", {"in_degree": -1}, "in_degree"),
        ("sl", {"tolerance": float("nan")}, "tolerance"),
        ("sl", {"accuracy": 0.1, "tolerance": 0.1}, "accuracy sets tolerance"),
        ("k-meteorologists", {"mismatches": 0}, "mismatches"),
        ("k-meteorologists", {"mismatch": 5}, "Did you mean 'mismatches'"),
        ("known-parents", {}, "needs parents"),
    ],
)
def test_bad_settings_are_refused_by_the_constructor(name, options, message):
    with pytest.raises(InputError, match=message):
        make_learner(name, **options)


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ({"other": {"x0": [], "x1": []}}, "no entry for the action 'a0'"),
        ({"a0": {"x0": []}}, "no parents for 'x1'"),
        ({"a0": {"x0": ["x11"], "x1": []}}, "Did you mean 'x1'"),
        ({"a0": {"x0": ["next_x1"], "x1": ["next_x0"]}}, "cycle"),
    ],
)
def test_bad_parents_are_refused(parents, message):
    with pytest.raises(InputError, match=message):
        fdbn.learn(sample(0, 1, variables=2)[1], parents=parents)


@pytest.mark.parametrize("name", ["flat", "sl", "k-meteorologists"])
def test_too_many_variables_are_refused_before_any_memory_is_taken(name):
    world = domains.make("sysadmin", machines=60)
    with pytest.raises(TooLargeError):
        make_learner(name).start(world.space, world.actions)
