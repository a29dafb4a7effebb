"""Arcs, curves and tests for numbers, against worlds whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import domains
import fdbn
from fdbn import assumptions
from fdbn.learners.bayes import Bayes
from fdbn.learners.numbers.arc_prior import ArcEvidence, ArcPrior, log_factors, pattern_variances


def columns(rows, names="abcd", seed=0, correlation=0.0):
    rng = np.random.default_rng(seed)
    common = correlation**0.5 * rng.normal(size=(rows, 1))
    now = common + (1 - correlation) ** 0.5 * rng.normal(size=(rows, len(names)))
    table = pd.DataFrame(now, columns=list(names)).assign(action="go")
    return table.assign(**{f"next_{x}": rng.normal(size=rows) for x in names}), rng


def series(step, start, episodes=60, length=50, seed=0):
    """A log of `step(state, state before, rng)`, whose columns are a, b and so on."""
    rng = np.random.default_rng(seed)
    states = [rng.normal(size=(start, episodes))] * 2
    for _ in range(length + 10):
        states.append(np.array(step(states[-1], states[-2], rng)))
    cells = np.array(states[-length:]).transpose(2, 0, 1).reshape(-1, start)
    table = pd.DataFrame(cells, columns=list("abcd"[:start])).assign(action="go")
    return fdbn.read_log(table.assign(episode=np.repeat(range(episodes), length)))


def findings(log):
    return [(f["test"], *f["variables"]) for f in assumptions.check(log, fdbn.learn(log))]


def test_the_bayes_factor_is_the_integral_over_its_prior():
    s, q, v = 40.0, 13.0, 0.02
    found = log_factors(np.ones((1, 1)), *(np.full((1, 1, 1), x) for x in (v, s, q**2)))

    def density(b):
        return np.exp(q * b - s * b**2 / 2) * b**2 / v * stats.norm.pdf(b, 0, v**0.5)

    assert found.item() == pytest.approx(np.log(integrate.quad(density, -3, 3)[0]))


@pytest.mark.parametrize("weakest", [0, 0.15])
def test_doubtful_arcs_are_true_as_often_as_claimed(weakest):
    rng, rows, counts = np.random.default_rng(0), 100, np.eye(5)[[0] * 100]
    true, variances, given = np.arange(100) < 25, pattern_variances(counts), []
    for _ in range(150):
        q = rows * true * rng.uniform(weakest, 0.4, 100) + rows**0.5 * rng.normal(size=100)
        squares = counts * q[:, None] ** 2
        factors = log_factors(counts, variances, rows * counts[None], squares[None])
        evidence = ArcEvidence(np.zeros(0, dtype=int), factors, own=-1)
        given.append(ArcPrior.default(10, rows).learned([evidence]).chances(evidence)[0])
    arcs = pd.DataFrame({"given": np.ravel(given), "true": np.tile(true, 150)})
    fifths = arcs.groupby(np.minimum(arcs["given"] // 0.2, 4)).mean()
    np.testing.assert_allclose(fifths["given"], fifths["true"], atol=0.1)


@pytest.mark.parametrize("options", [{}, {"actions": 3}, {"same_slice": 3}])
def test_a_world_of_curves_is_recovered(options):
    world = domains.make("curves", variables=6, weakest=0.3, seed=1, **options)
    log = world.simulate(120)
    model = fdbn.learn(log)
    assert model.structure() == world.structure()
    assert all(finding["handled"] for finding in assumptions.check(log, model))
    for x, name in enumerate(world.names):
        kinds = {
            (len(c[x]), shift) for c, shift in zip(world.causes, world.shifts[:, x], strict=True)
        }
        assert len(model.sharing(name)) == len(kinds)


def test_tables_are_maximum_likelihood_and_planning_rows_are_smooth():
    log = domains.make("curves", variables=4, weakest=0.35).simulate(108)
    few, rest = log.take(slice(400)), log.take(slice(400, None))
    learner = Bayes()
    learner.start(log.space, log.actions)
    learner.update(few.take(slice(150)))
    learner.update(few.take(slice(150, None)))
    assert learner.model().structure() == fdbn.learn(few).structure()
    frame, cpd = few.space.frame(few.slots, range(8)), learner.model().cpd("step", "x0")
    parents = list(learner.model().parents("step", "x0"))
    shares = frame.groupby(parents)["next_x0"].value_counts(normalize=True)
    seen = cpd.set_index([*(f"{p}_0" for p in parents), "x0_1"])["probability"]
    np.testing.assert_allclose(seen[shares.index], shares)

    def score(model, table=None):
        cpd = model.cpds[0][0]
        rows = log.space.rows(cpd.parents, rest.slots)
        return np.log((cpd.table if table is None else table)[rows, rest.next_state[:, 0]]).mean()

    counts = learner.mean().cpds[0][0].counts + 1
    laplace = score(learner.mean(), counts / counts.sum(axis=1, keepdims=True))
    assert score(learner.mean()) > laplace + 0.05
    rng = np.random.default_rng(0)
    draws = [learner.draw(rng).cpds[0][0].table for _ in range(60)]
    np.testing.assert_allclose(np.mean(draws, axis=0), learner.mean().cpds[0][0].table, atol=0.12)


def test_an_arc_is_absent_under_the_action_that_lacks_it_and_idle_columns_stay_out():
    wrong = joined = 0
    for seed in range(12):
        table, rng = columns(1500, seed=seed)
        table["action"] = rng.choice(["p", "q", "r"], 1500)
        table["next_a"] += table["b"] * table["action"].map({"p": 0, "q": 0.3, "r": 0.4})
        model = fdbn.learn(table)
        found = model.structure()
        joined += ("q", "r") in model.sharing("a")
        assert "b" in found["q"]["a"] and "b" in found["r"]["a"]
        wrong += sum(map(len, found["p"].values()))
    # Of 16 arcs in each of 12 logs.
    assert wrong <= 8
    assert joined >= 3


def test_a_pure_product_is_found():
    table, _ = columns(1500)
    table["next_a"] += table["b"] * table["c"]
    assert fdbn.learn(table).parents("go", "a") == ("b", "c")


def test_copies_share_an_arc_s_probability():
    table, rng = columns(800)
    table["c"] = table["b"] + 1e-3 * rng.normal(size=800)
    table["next_a"] += table["b"]
    model = fdbn.learn(table)
    chances = model.arc_probabilities("go", "a")
    assert len(model.parents("go", "a")) == 1
    assert (chances["b"], chances["c"]) == pytest.approx((0.5, 0.5), abs=0.2)


@pytest.mark.parametrize("kind", ["sharp step", "uneven noise", "outliers"])
def test_a_wrong_noise_model_adds_no_arc(kind):
    wrong = 0
    for seed in range(3):
        table, rng = columns(20_000 if kind == "sharp step" else 1500, "abcdef", seed, 0.9)
        if kind == "sharp step":
            table["next_a"] = 0.05 * table["next_a"] + (table["a"] > 0.3)
        elif kind == "uneven noise":
            table["next_a"] = table["a"] + 0.1 * table["next_a"] * np.exp(table["a"])
        else:
            table["next_a"] += table["a"] + 300 * (rng.random(1500) < 0.015)
        wrong += len(set(fdbn.learn(table).parents("go", "a")) ^ {"a"})
    assert wrong == 0


def test_noise_that_grows_with_a_parent_makes_no_arcs_of_its_correlates():
    for seed in range(16):
        table, _ = columns(1500, "abcdef", seed, 0.8)
        table["next_a"] = table["a"] + table["next_a"] * (0.1 + table["a"].abs())
        assert fdbn.learn(table).parents("go", "a") == ("a",)


def test_labels_and_numbers_depend_on_each_other():
    table, rng = columns(4000, "abcdef", correlation=0.8)
    table["kind"] = rng.choice(["p", "q", "r"], 4000)
    table["next_kind"] = np.where(table["a"] + 0.3 * rng.normal(size=4000) > 0, "p", "q")
    table["next_b"] += (table["kind"] == "r") + 2 * (table["next_kind"] == "p")
    table.loc[rng.random(4000) < 0.1, "next_b"] = np.nan
    model = fdbn.learn(table)
    assert model.parents("go", "kind") == ("a",)
    assert model.parents("go", "b") == ("kind", "next_kind")
    effects = model.effects("b").query("parent == 'kind'").set_index("value")["effect"]
    assert effects["r"] - effects["p"] == pytest.approx(1, abs=0.12)
    with pytest.raises(fdbn.InputError, match="'kind' has labels"):
        model.gaussian_network("go")


def test_required_and_forbidden_arcs():
    table, _ = columns(500)
    table["next_a"] += table["b"] + table["c"]
    model = fdbn.learn(table, require=["d->a", "next_b->a"], forbid="b->a")
    assert model.parents("go", "a") == ("c", "d", "next_b")
    chances = model.arc_probabilities("go", "a")
    assert (chances["b"], chances["d"]) == (0, 1)


def test_effects_cover_the_true_curves_and_survive_a_file(tmp_path):
    table, rng = columns(3000)
    table["action"] = rng.choice(["off", "on"], 3000)
    on = table["action"] == "on"
    table["next_a"] += table["b"] ** 2 + on * (0.7 * table["c"] + 2)
    fdbn.learn(table).save(tmp_path / "model.fdbn")
    model = fdbn.load(tmp_path / "model.fdbn")
    assert (model.parents("off", "a"), model.parents("on", "a")) == (("b",), ("b", "c"))
    effects = model.effects("a").set_index("parent")
    for parent, rows in effects.drop("action").groupby("parent"):
        rows = rows[rows["value"].abs() < 2.5]
        value = rows["value"].to_numpy(float)
        true = value**2 - 1 if parent == "b" else 0.7 * value * (rows["action"] == "on")
        assert ((rows["low"] - 0.05 < true) & (true < rows["high"] + 0.05)).mean() > 0.85
        assert (rows["high"] - rows["low"]).mean() < 0.3
    assert effects.loc["action", "effect"].tolist() == pytest.approx([-1, 1], abs=0.08)
    assert [ax.get_xlabel() for ax in fdbn.plot_effects(model, "a").axes] == ["b", "c", "action"]


def test_the_gaussian_network_is_pgmpy_s_own_fit():
    world = domains.make("curves", variables=4, curved=0, same_slice=1)
    table = world.table(20)
    network = fdbn.learn(table).gaussian_network("step")
    assert network.check_model()
    names = {f"{p}{x}": f"{x}_{k}" for k, p in enumerate(("", "next_")) for x in world.names}
    theirs = type(network)(list(network.edges))
    theirs.fit(table.rename(columns=names)[list(theirs.nodes)])
    for cpd in theirs.get_cpds():
        ours = network.get_cpds(cpd.variable)
        weights = [dict(zip([1, *c.evidence], c.beta, strict=True)) for c in (ours, cpd)]
        assert weights[0] == pytest.approx(weights[1])
        assert ours.std == pytest.approx(cpd.std, rel=0.01)


MARKOV = {
    "slow drift": lambda s, _, r: (
        0.98 * s + 0.1 * s[::-1] * [[1], [-1]] + 0.2 * r.normal(size=s.shape)
    ),
    "resets": lambda s, _, r: [
        np.where(s[0] > 3, 0, s[0] + 0.3 + 0.05 * r.normal(size=s[0].shape)),
        0.8 * s[1] + np.sin(3 * s[0] * s[1]) + 0.1 * r.normal(size=s[0].shape),
    ],
    "trait and label": lambda s, _, r: [
        0.9 * s[0] + 0.3 * s[1] + 0.3 * r.normal(size=s[0].shape),
        1.0 * (s[0] + 0.2 * r.normal(size=s[0].shape) > 1.2),
    ],
}


@pytest.mark.parametrize("name", MARKOV)
def test_a_markov_process_has_no_memory(name):
    assert "memory" not in {test for test, *_ in findings(series(MARKOV[name], 2, episodes=300))}


def test_a_second_lag_is_found():
    def step(now, before, rng):
        return 0.5 * now + [[0.25], [0]] * before + rng.normal(size=now.shape)

    assert findings(series(step, 2)) == [("memory", "a")]


@pytest.mark.parametrize("rows", [12, 40])
def test_tiny_constant_and_empty_columns(rows):
    table, _ = columns(rows)
    table = table.assign(
        next_a=table["a"], next_b=0.0, next_c=np.nan, action=["go", "stop"] * (rows // 2)
    )
    log = fdbn.read_log(table, bins=dict.fromkeys("abcd", 3))
    model = fdbn.learn(log)
    assert [model.parents("go", x) for x in "ab"] == [("a",), ()]
    np.testing.assert_allclose(model.transition_tensor().sum(axis=2), 1)
    assert assumptions.check(log, model) == []
