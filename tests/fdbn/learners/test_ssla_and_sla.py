import json
import math
from collections import Counter, defaultdict
from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import domains
import fdbn
from fdbn.errors import InputError, TooLargeError
from fdbn.learners.nested.sla import SLA
from fdbn.learners.nested.ssla import SSLA
from fdbn.log import Log
from fdbn.policy import TablePolicy
from fdbn.space import CODE, MISSING, Space


def log_of(sizes, inputs, outputs, actions=None):
    """A log in which x0 becomes `outputs`, and the other variables 0."""
    space = Space.of({f"x{i}": range(size) for i, size in enumerate(sizes)})
    rows = np.arange(len(inputs))
    following = np.zeros_like(inputs, dtype=CODE)
    following[:, 0] = outputs
    actions = rows * 0 if actions is None else actions
    names = tuple("ab"[: actions.max() + 1])
    return Log(
        space, names, inputs.astype(CODE), actions, rows * 0.0, following, rows < 0, rows, rows * 0
    )


def parents_of(log, learner, **options):
    return fdbn.learn(log, learner, **options).cpds[0][0].parents


class Literal:
    """The paper's algorithms, line by line, for x0."""

    def __init__(self, log, m, rho):
        self.pairs = list(zip(log.state.tolist(), log.next_state[:, 0].tolist(), strict=True))
        self.sizes, self.m, self.rho, self.models = log.space.sizes, m, rho, {}

    def model(self, factors):
        if factors not in self.models:
            self.models[factors] = cells = defaultdict(Counter)
            for x, y in self.pairs:
                cell = tuple(x[i] for i in factors)
                if MISSING not in (*cell, y):
                    cells[cell][y] += 1
        return self.models[factors]

    def half_sigma(self, factors, count):
        cells = math.prod(self.sizes[i] for i in factors)
        return math.sqrt(math.log(2 * cells / self.rho) / (2 * count))

    def delta_reaches_sigma(self, sequence, k):
        short, long = sequence[:k], sequence[: k + 1]
        for cell, fine in self.model(long).items():
            coarse = self.model(short)[cell[:-1]]
            if fine.total() >= self.m(long):
                delta = max(
                    abs(coarse[y] / coarse.total() - fine[y] / fine.total()) for y in coarse
                )
                sigma = self.half_sigma(short, coarse.total()) + self.half_sigma(long, fine.total())
                if delta >= sigma:
                    return True
        return False

    def algorithm_2(self, sequence):
        n = len(sequence)
        for k in range(n):
            if not any(self.delta_reaches_sigma(sequence, later) for later in range(k, n)):
                return sequence[:k]
        return sequence

    def algorithm_3(self):
        """Every answer that some order of the sets, and within a set, can give."""
        n = len(self.sizes)
        for k in range(n):
            answers = {
                tuple(sorted(start))
                for start in permutations(range(n), k)
                if all(
                    self.algorithm_2(start + rest) == start
                    for size in range(1, n - k + 1)
                    for rest in combinations(range(n), size)
                    if not set(rest) & set(start)
                )
            }
            if answers:
                return answers
        return {tuple(range(n))}

    def fit(self, factors):
        cells = self.model(factors).values()
        total = sum(c * math.log(c / cell.total()) for cell in cells for c in cell.values())
        return total / sum(cell.total() for cell in cells)


def random_case(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([2, 2, 3], rng.integers(2, 6)).tolist()
    rows = int(rng.choice([30, 150, 600]))
    inputs = np.stack([rng.choice(k, rows, p=rng.dirichlet([4] * k)) for k in sizes], axis=1)
    parents = rng.permutation(len(sizes))[: rng.integers(4)]
    table = rng.dirichlet([0.2] * sizes[0], [sizes[p] for p in parents])
    outputs = [rng.choice(sizes[0], p=table[tuple(x[parents])]) for x in inputs]
    log = log_of(sizes, inputs, outputs)
    if seed % 3 == 0:
        log.state[rng.random(inputs.shape) < 0.05] = MISSING
        log.next_state[rng.random(inputs.shape) < 0.05] = MISSING
    return log, int(rng.choice([1, 5, 20])), float(rng.choice([0.05, 0.99])), rng


def test_both_agree_with_the_literal_algorithms():
    sizes = Counter()
    for seed in range(120):
        log, m, rho, rng = random_case(seed)
        literal = Literal(log, lambda factors, m=m: m, rho)
        order = tuple(rng.permutation(len(log.space)).tolist())
        names = [f"x{i}" for i in order]
        found = parents_of(log, "ssla", order=names, min_count=m, false_alarm=rho)
        assert found == tuple(sorted(literal.algorithm_2(order))), seed
        found, answers = parents_of(log, "sla", min_count=m, false_alarm=rho), literal.algorithm_3()
        assert found in answers, seed
        assert literal.fit(found) == pytest.approx(max(map(literal.fit, answers)))
        sizes[len(found)] += 1
    assert all(sizes[size] >= 3 for size in range(4))


@pytest.mark.parametrize(("learner", "multiple", "sequences"), [(SSLA, 1, 1), (SLA, 3, 8)])
def test_the_theorys_thresholds(learner, multiple, sequences):
    rng = np.random.default_rng(0)
    inputs = rng.integers(2, size=(4000, 3))
    log = log_of([2, 2, 2], inputs, inputs[:, 2])

    def m(factors):
        k = len(factors)
        return multiple * max(k, 1) ** 2 / 0.5**2 * math.log(3 * 2**k / 0.1)

    answers = set()
    for rows in (20, 60, 200, 600, 4000):
        part = log.take(slice(rows))
        model = fdbn.learn(part, learner, accuracy=0.5, risk=0.1)
        cpd, rho = model.cpds[0][0], 0.1 / 4 / sequences
        literal = Literal(part, m, rho)
        if learner is SSLA:
            assert cpd.parents == tuple(sorted(literal.algorithm_2((0, 2, 1))))
        else:
            assert cpd.parents in literal.algorithm_3()
        assert (cpd.known == (cpd.counts.sum(axis=1) >= m(cpd.parents))).all()
        assert model.details["settings"]["false_alarm"] == pytest.approx(rho)
        answers.add(cpd.parents)
    assert len(answers) > 1


@pytest.mark.parametrize("bits", [(1, 4), (0, 3, 6), (1, 2, 5, 7)])
def test_sla_finds_a_parity_that_smaller_extensions_miss(bits):
    rng = np.random.default_rng(1)
    inputs = rng.integers(2, size=(3000, 8))
    log = log_of([2] * 8, inputs, (inputs[:, bits].sum(axis=1) + (rng.random(3000) < 0.05)) % 2)
    assert parents_of(log, "sla") == bits
    assert parents_of(log, "sla", extension=len(bits)) == bits
    assert parents_of(log, "sla", extension=len(bits) - 1) == ()


def test_a_row_is_known_from_the_mth_visit_and_holds_the_frequencies():
    inputs = np.array([[0]] * 40 + [[1]] * 40 + [[2]] * 19)
    log = log_of([3], inputs, [0] * 36 + [1] * 44 + [2] * 19)
    cpd = fdbn.learn(log, "ssla", min_count=20).cpds[0][0]
    assert cpd.known.tolist() == [True, True, False]
    assert cpd.table == pytest.approx(np.array([[0.9, 0.1, 0], [0, 1, 0], [0, 0, 1]]))
    assert fdbn.learn(log, "ssla", min_count=19).cpds[0][0].known.all()


def test_like_machines_show_their_parents_long_before_single_ones():
    mdp = domains.make("sysadmin", machines=8)
    log = mdp.simulate(60, 0, TablePolicy.uniform(mdp.space, mdp.actions), horizon=20)
    shared = fdbn.learn(log, "ssla", min_count=30, alike=True)
    assert shared.structure()["noop"] == mdp.model.structure()["noop"]
    assert shared.factor("reboot2", "m2").table[:, 1].min() == 1
    assert len(fdbn.learn(log, "ssla", min_count=30).parents("noop", "m3")) < 3


@pytest.mark.parametrize("learner", ["ssla", "sla"])
def test_pooling_does_not_take_what_the_policy_looks_at_for_a_parent(learner):
    rng = np.random.default_rng(2)
    inputs = rng.integers(2, size=(5000, 2))
    actions = (inputs[:, 1] + (rng.random(5000) < 0.1)) % 2
    log = log_of([2, 2], inputs, rng.random(5000) < 0.1 + 0.8 * actions, actions)
    assert parents_of(log, learner, alike=True) == ()


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([SSLA, SLA]), st.booleans())
def test_batches_do_not_matter(seed, kind, alike):
    log = domains.make("random", variables=4, actions=2, seed=seed, values=(2, 3)).simulate(10, 0)
    learner = kind(min_count=5, alike=alike)
    learner.start(log.space, log.actions)
    assert not learner.model().known(log.state).any()
    for start in range(0, len(log), 70):
        learner.update(log.take(slice(start, start + 70)))
        model = learner.model()
    whole = fdbn.learn(log, kind, min_count=5, alike=alike)
    assert model.structure() == whole.structure()
    assert np.array_equal(model.transition_tensor(), whole.transition_tensor())


def test_an_order_per_variable_from_a_file(tmp_path):
    inputs = np.random.default_rng(0).integers(2, size=(800, 5))
    log = log_of([2] * 5, inputs, inputs[:, 1])
    assert parents_of(log, "ssla") == (0, 1, 4)
    (tmp_path / "order.json").write_text(json.dumps({"x0": ["x1", "x0"]}))
    assert parents_of(log, "ssla", order=tmp_path / "order.json") == (1,)


def test_many_variables_need_no_table_over_all_of_them():
    inputs = np.random.default_rng(0).integers(2, size=(1500, 60))
    inputs[:, 3:] = inputs[:, [2]]
    assert parents_of(log_of([2] * 60, inputs, inputs[:, 0]), "ssla") == (0,)
    with pytest.raises(TooLargeError, match="smaller extension"):
        parents_of(log_of([2] * 60, inputs, inputs[:, 0]), "sla", extension=9)


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        ("ssla", {"order": ["x0", "y"]}, "Unknown variable 'y'"),
        ("ssla", {"order": {"x0": ["x1", "x1"]}}, "'x1' twice"),
        ("ssla", {"order": {"x0": "x1"}}, "must be a list"),
        ("ssla", {"alike": [["x0", "x1"]]}, "cannot be alike"),
        ("ssla", {"alike": [["x0"], ["x0"]]}, "'x0' twice"),
        ("sla", {"alike": [["x0"]]}, "True or False"),
        ("sla", {"extension": 0}, "extension is 0"),
        ("sla", {"false_alarm": 2}, "false_alarm is 2"),
        ("sla", {"accuracy": 0.1, "min_count": 5}, "one or the other"),
    ],
)
def test_bad_settings_are_named(learner, options, message):
    with pytest.raises(InputError, match=message):
        fdbn.learn(log_of([2, 3], np.zeros((3, 2)), 0), learner, **options)


@pytest.mark.parametrize("alike", [False, True])
@pytest.mark.parametrize(("rows", "bars"), [(50, []), (2000, [11])])
def test_only_a_long_search_shows_its_progress(monkeypatch, alike, rows, bars):
    shown = []

    def track(searches, description):
        shown.append(len(searches))
        return searches

    monkeypatch.setattr("fdbn.learners.nested.base.track", track)
    inputs = np.random.default_rng(0).integers(2, size=(rows, 11))
    fdbn.learn(log_of([2] * 11, inputs, inputs[:, 1]), SLA(extension=1, alike=alike))
    assert shown[:1] == bars
