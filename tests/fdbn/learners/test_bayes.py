import copy
import itertools
import json
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import gammaln, logsumexp

import domains
from fdbn.assumptions import check
from fdbn.errors import InputError, TooLargeError
from fdbn.learners.bayes import Bayes
from fdbn.learners.bayes.chain import sample
from fdbn.learners.bayes.masks import members
from fdbn.learners.bayes.priors import SIZE_DECAY, row_priors
from fdbn.learners.bayes.rows import Rows
from fdbn.learners.bayes.sets import from_bytes
from fdbn.log import Log
from fdbn.space import CODE, MISSING, Space


def log_of(state, following, action=None, sizes=None, actions=None):
    rows, n = state.shape
    action = np.zeros(rows, dtype=int) if action is None else action
    space = Space.of({f"x{i}": range(size) for i, size in enumerate(sizes or [2] * n)})
    names = tuple(f"a{a}" for a in range(actions or action.max() + 1))
    zeros, steps = np.zeros(rows), np.arange(rows)
    state, following = state.astype(CODE), following.astype(CODE)
    return Log(space, names, state, action, zeros, following, zeros > 0, steps, 0 * steps)


def learned(log, **options):
    learner = Bayes(**options)
    learner.start(log.space, log.actions)
    learner.update(log)
    return learner


def coins(rows, n, seed=0):
    rng = np.random.default_rng(seed)
    return rng, rng.integers(2, size=(rows, n)), rng.integers(2, size=(rows, n))


def urn(log, actions, parents):
    """The marginal likelihood of x0 by Pólya's urn, one transition at a time."""
    priors = row_priors(log.space.sizes[0])
    stay, move, anywhere, whole = priors.pseudo
    scores, cells, rows = priors.log_weights.copy(), Counter(), Counter()
    for state, action, value in zip(log.state, log.action, log.next_state[:, 0], strict=True):
        row = tuple(state[list(parents)])
        if action in actions and MISSING not in (*row, value):
            pseudo = anywhere if 0 not in parents else stay if value == state[0] else move
            scores += np.log((cells[row, value] + pseudo) / (rows[row] + whole))
            cells[row, value] += 1
            rows[row] += 1
    return logsumexp(scores)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(2, 5), min_size=3, max_size=3), st.integers(1, 60), st.integers(0, 7))
def test_the_score_is_polyas_urn(sizes, rows, parents):
    rng = np.random.default_rng(rows)
    state, following = rng.integers(MISSING, sizes, size=(2, rows, 3))
    log = log_of(state, following, rng.integers(3, size=rows), sizes, 3)
    fit = learned(log)._evidence(0, 0b111).fit(0b101, parents)
    assert fit == pytest.approx(urn(log, (0, 2), members(parents)))


def test_merged_rows_and_large_counts_score_as_the_closed_form():
    _, state, following = coins(20_000, 2)
    evidence = learned(log_of(state, following))._evidence(0, 0b11)
    counts = np.bincount(2 * state[:, 1] + following[:, 0]).reshape(2, 2, 1)
    priors = row_priors(2)
    each = priors.pseudo[2]
    cells = (gammaln(counts + each) - gammaln(each)).sum(axis=(0, 1))
    rows = (gammaln(counts.sum(axis=1) + 2 * each) - gammaln(2 * each)).sum(axis=0)
    assert len(evidence.data) == 8
    assert evidence.fit(1, 0b10) == pytest.approx(logsumexp(priors.log_weights + cells - rows))


@pytest.mark.parametrize("offered", [3, 1])
def test_the_chain_samples_the_enumerated_posterior(offered):
    rng, state, following = coins(18, 3)
    action = np.arange(18) % 3
    following[:, 0] = state[:, 1] ^ (rng.random(18) < 0.1 + 0.5 * (action == 2))
    log = log_of(state, following, action)
    sizes = SIZE_DECAY ** np.arange(3) / (SIZE_DECAY ** np.arange(3)).sum()

    def weight(group, parents):
        others = (parents >> 1).bit_count()
        prior = math.factorial(group.bit_count() - 1) * sizes[others] / math.comb(2, others) / 2
        return prior * math.exp(urn(log, members(group), members(parents)))

    weights = {(g, p): weight(g, p) for g in range(1, 8) for p in range(8)}
    exact, total = Counter(), 0
    for groups in ([7], [1, 6], [2, 5], [4, 3], [1, 2, 4]):
        for sets in itertools.product(range(8), repeat=len(groups)):
            parts = list(zip(groups, sets, strict=True))
            total += (mass := math.prod(map(weights.get, parts)))
            exact.update(dict.fromkeys([*parts, *groups], mass))

    evidence, found = learned(log)._evidence(0, 7), Counter()
    # From a start that makes the other slots unlikely, they are offered least.
    start = evidence.packed({7: 0b101}), evidence.packed({1: 2, 2: 2, 4: 0})
    swept = sample(evidence.scorer(rng), *start, 20_000, np.inf, offered)
    for structure in from_bytes(swept, 3)[:-1]:
        found.update([*structure.items(), *structure])
    assert max(abs(found[key] / 20_000 - exact[key] / total) for key in exact) < 0.02


@pytest.mark.parametrize("values", [3, 100])
def test_drawn_rows_have_the_dirichlet_moments(values):
    rng = np.random.default_rng(0)
    state = rng.integers(2, size=(12, 1))
    log = log_of(state, state + rng.integers(2, size=(12, 1)), sizes=[values])
    rows = Rows(learned(log)._evidence(0, 1), 1, 1)
    stay, move, _, whole = rows.pseudo
    shapes = rows.counts[:3, :3, None] + np.where(np.eye(3)[..., None], stay, move)
    totals = rows.counts[:3].sum(axis=1)[:, None, None] + whole
    draws = np.array([rows.draw(rng)[:3] for _ in range(3000)])
    assert draws.sum(axis=2) == pytest.approx(1)
    assert rows.mean()[:3, :3] == pytest.approx(shapes / totals @ rows.weights)
    assert draws.mean(axis=0) == pytest.approx(rows.mean()[:3], abs=0.02)
    squares = shapes * (shapes + 1) / (totals * (totals + 1)) @ rows.weights
    assert (draws[..., :3] ** 2).mean(axis=0) == pytest.approx(squares, abs=0.02)


@pytest.mark.parametrize("blank", [0, 0.1])
def test_sysadmin_gets_its_parents_sharing_and_likeliest_rows(blank):
    world = domains.make("sysadmin", machines=6)
    log, rng = world.simulate(150, 0), np.random.default_rng(0)
    for cells in (log.state, log.next_state):
        cells[rng.random(cells.shape) < blank] = MISSING
    model = learned(log).model()
    assert model.structure() == world.model.structure()
    assert sorted(map(len, model.sharing("m2"))) == [1, 6]
    cpd = model.factor("noop", "m2")
    assert cpd.table == pytest.approx(cpd.counts / cpd.counts.sum(axis=1, keepdims=True))
    assert cpd.known[-1]
    assert model.arc_probabilities("noop", "m2")["m1"] > 0.95
    assert json.loads(json.dumps(model.details))["learner"] == "bayes"


@pytest.mark.parametrize(("n", "parents"), [(9, [1, 3, 4, 6, 8]), (20, [2, 9, 17])])
def test_a_parity_is_found(n, parents):
    rng, state, following = coins(4000, n)
    following[:, 0] = (state[:, parents].sum(axis=1) + (rng.random(4000) < 0.05)) % 2
    assert learned(log_of(state, following)).model().cpds[0][0].parents == tuple(parents)


def test_parents_and_their_copies_are_found_among_many_columns_and_actions():
    rng, state, following = coins(700, 100)
    state[:, 99] = state[:, 70]
    following[:, 0] = state[:, 70] ^ (rng.random(700) < 0.1)
    action = np.arange(700) % 70
    following[action == 69, 0] = 1 - state[action == 69, 70]
    posterior = learned(log_of(state, following, action))._fit(0, 0)
    cpds = posterior.estimate(likeliest=True)
    largest = max(cpds, key=int.bit_count)
    assert largest.bit_count() > 60
    assert not largest >> 69
    assert cpds[largest].arcs[[70, 99]].sum() == pytest.approx(1, abs=0.1)
    assert np.delete(cpds[largest].arcs, [70, 99]).mean() < 0.01


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([3, 130]))
def test_compiled_odds_are_those_of_the_urn_on_rows_that_both_sides_have(seed, values):
    rng = np.random.default_rng(seed)
    state, following = rng.integers(MISSING, 3, size=(2, 40, 3))
    log = log_of(state, following, rng.integers(2, size=40), [3, 3, values], 2)
    evidence = learned(log)._evidence(0, 7)
    whole, prior = log.take((state[:, :3] != MISSING).all(axis=1)), evidence.prior
    apart = urn(whole, (0,), (0, 1)) + prior[3] + urn(whole, (1,), (2,)) + prior[4]
    odds = apart - urn(whole, (0, 1), (1,)) - prior[2]
    assert evidence.odds({1: 3, 2: 4}, {3: 2}) == pytest.approx(odds)


def test_the_game_of_life_has_nine_parents():
    _, state, following = coins(20_000, 12)
    around = state[:, 1:9].sum(axis=1)
    following[:, 0] = (around == 3) | (around == 2) & (state[:, 0] == 1)
    assert learned(log_of(state, following)).model().cpds[0][0].parents == tuple(range(9))


def test_confounded_parents_share_the_probability():
    _, state, following = coins(500, 4)
    following[:, 0] = state[:, 2] = state[:, 1]
    arcs = learned(log_of(state, following)).model().arc_probabilities("a0", "x0")
    assert 0.3 < arcs["x1"] < 0.9
    assert 0.3 < arcs["x2"] < 0.9


def test_an_action_with_little_data_sometimes_has_its_own_cpd():
    rng, state, following = coins(401, 3)
    following[:, 0] = state[:, 1]
    learner = learned(log_of(state, following, np.append(np.arange(400) % 2, 2)))
    apart = [d.cpds[2][0] is not d.cpds[0][0] for d in (learner.draw(rng) for _ in range(200))]
    assert 0.05 < np.mean(apart) < 0.5


def test_a_parent_that_matters_in_one_row_shows_there_alone():
    rng = np.random.default_rng(0)
    state, following = rng.integers(6, size=(2, 900, 2))
    wall = (state == [2, 4]).all(axis=1)
    following[:, 0] = (state[:, 0] + ((rng.random(900) < 0.7) & ~wall)) % 6
    learner = learned(log_of(state, following, sizes=[6, 6]))
    cpd = learner.mean().cpds[0][0]
    assert cpd.parents == (0, 1)
    table = cpd.table.reshape(6, 6, 6)
    assert table[2, 4, 2] > 0.95
    assert np.ptp(table[0, :, 1]) < 0.15
    draws = [learner.draw(rng).cpds[0][0] for _ in range(50)]
    assert np.mean([len(d.table) == 36 and d.table[16, 2] > 0.8 for d in draws]) > 0.8


def test_a_column_that_is_nearly_empty_is_not_a_parent():
    rng, state, following = coins(1000, 3)
    following[:, 0] = state[:, 1] ^ (rng.random(1000) < 0.2)
    state[10:, 2] = MISSING
    arcs = learned(log_of(state, following)).model().arc_probabilities("a0", "x0")
    assert arcs["x1"] > 0.99
    assert arcs["x2"] < 0.05


def test_copies_are_joined_unless_that_is_turned_off():
    rng, state, following = coins(300, 3)
    following[:, 1] = following[:, 0]
    log = log_of(state, following)
    drawn = learned(log).mean().sample(log.state, log.action, rng)
    assert (drawn[:, 0] == drawn[:, 1]).mean() > 0.99
    assert all(p < 3 for c in learned(log, same_slice=False).model().cpds[0] for p in c.parents)


def test_the_model_ignores_how_the_data_arrived_and_draws_repeat():
    log = domains.make("random", variables=4).simulate(10, 0)
    learner, rng = learned(log.take(slice(0))), np.random.default_rng(0)
    for first in range(0, 400, 40):
        twin, twin_rng = copy.deepcopy((learner, rng))
        learner.update(log.take(slice(first, first + 40)))
        twin.update(log.take(slice(first, first + 40)))
        twin.model()
        assert (
            learner.draw(rng).transition_tensor() == twin.draw(twin_rng).transition_tensor()
        ).all()
    assert (learner.model().transition_tensor() == learned(log).model().transition_tensor()).all()


def test_required_and_forbidden_arcs_hold_in_every_draw():
    rng, state, following = coins(200, 3)
    following[:, 0] = state[:, 1]
    learner = learned(
        log_of(state, following), require="x2->x0, next_x1->x2", forbid=[("x1", "x0")]
    )
    for model in (learner.model(), *(learner.draw(rng) for _ in range(30))):
        assert {"x1", "x2"} & set(model.parents("a0", "x0")) == {"x2"}
        assert "next_x1" in model.parents("a0", "x2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"require": ["x0 x1"]}, "not an arc"),
        ({"require": 3}, "not an arc"),
        ({"forbid": "x0->x11"}, "Did you mean 'x1'"),
        ({"require": "x0->x1", "forbid": "x0->x1"}, "both required and forbidden"),
        ({"require": ["next_x0->x1", "next_x1->x0"]}, "cycle"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        learned(log_of(*coins(5, 2)[1:]), **options)


def test_tables_stay_modest_or_are_refused():
    state = np.random.default_rng(0).integers(20, size=(3000, 5))
    log = log_of(state, np.roll(state, 1, axis=1) + state.sum(1)[:, None] & 15, sizes=[20] * 5)
    assert max(len(cpd.table) for cpd in learned(log).model().cpds[0]) <= 3000
    with pytest.raises(TooLargeError, match="x0"):
        learned(log_of(state[:, :1], state[:, 1:2], sizes=[5000]))


@pytest.mark.parametrize("blank", [0, 0.02])
def test_weak_parents_that_add_up_are_found_and_drawn_honestly(blank):
    rng, state, following = coins(8000, 12)
    following[:, 0] = rng.random(8000) < 0.2 + 0.075 * state[:, 1:9].sum(axis=1)
    state[rng.random(state.shape) < blank] = MISSING
    log = log_of(state, following)
    learner = learned(log)
    cpd, states = learner.mean().cpds[0][0], log.space.states()
    assert cpd.parents == tuple(range(1, 9))

    def chances(cpd):
        return cpd.table[log.space.rows(cpd.parents, states), 1]

    error = np.sqrt(np.mean((chances(cpd) - 0.2 - 0.075 * states[:, 1:9].sum(axis=1)) ** 2))
    spread = np.std([chances(learner.draw(rng).cpds[0][0]) for _ in range(50)], axis=0).mean()
    assert error < 0.03
    assert error / 2 < spread < error * 3


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([1, 2, 3, 130]), min_size=1, max_size=3),
    st.sampled_from([0, 1, 2, 40, 200]),
    st.sampled_from([0, 0.3, 1]),
)
def test_any_log_gives_distributions_and_no_findings(sizes, rows, blank):
    rng = np.random.default_rng(rows)
    cells = rng.integers(sizes, size=(2, rows, len(sizes)))
    cells[rng.random(cells.shape) < blank] = MISSING
    log = log_of(*cells, rng.integers(2, size=rows), sizes, 3)
    log = replace(log, episode=0 * log.episode, step=np.arange(rows))
    learner = learned(log)
    for model in (learner.model(), learner.mean(), learner.draw(rng)):
        for cpd in itertools.chain(*model.groups):
            assert cpd.table.shape == (log.space.count(cpd.parents), sizes[cpd.variable])
            assert cpd.table.min() >= 0
            assert cpd.table.sum(axis=1) == pytest.approx(1)
    assert check(log, learner.model()) == []
