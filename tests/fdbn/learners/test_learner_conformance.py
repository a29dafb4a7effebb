"""What every learner in `LEARNERS` must do."""

import copy
import itertools
import json
from dataclasses import replace

import numpy as np
import pytest

import domains
import fdbn
from fdbn.learners import LEARNERS, make_learner
from fdbn.policy import TablePolicy
from fdbn.space import MISSING

WORLD = domains.make("random", variables=3, actions=2, values=(2, 3), parents=(1, 2), seed=4)
SETTINGS = {
    "known-parents": {"parents": WORLD.model.structure()},
    "sl": {"in_degree": 2},
    "k-meteorologists": {"in_degree": 2, "mismatches": 50},
}
LOG = WORLD.simulate(1200, seed=0, policy=TablePolicy.uniform(WORLD.space, WORLD.actions))
STATES = WORLD.space.states()

pytestmark = pytest.mark.parametrize("name", LEARNERS)


def started(name):
    learner = make_learner(name, **SETTINGS.get(name, {}))
    learner.start(WORLD.space, WORLD.actions)
    return learner


def learned(name, log):
    return fdbn.learn(log, name, **SETTINGS.get(name, {}))


def assert_proper(model):
    tensor = model.transition_tensor()
    assert tensor.min() >= 0
    np.testing.assert_allclose(tensor.sum(axis=2), 1)


def test_without_data_it_has_an_estimate_and_knows_nothing(name):
    learner = started(name)
    learner.update(LOG.take(slice(0)))
    model = learner.model()
    assert_proper(model)
    assert not model.known(STATES).any()
    assert model.why_unknown({"x0": 0, "x1": 0, "x2": 0}, "a0")


def test_it_approaches_the_truth(name):
    model = learned(name, LOG)
    errors = np.abs(model.transition_tensor() - WORLD.model.transition_tensor()).sum(axis=2)
    visited = LOG.action, WORLD.space.index(LOG.state)
    assert errors[visited].mean() < 0.12
    assert model.known(LOG.state)[np.arange(len(LOG)), LOG.action].mean() > 0.9


@pytest.mark.parametrize("rows", [60, 3000])
def test_the_networks_multiply_to_the_tensor(name, rows):
    model = learned(name, LOG.take(slice(rows)))
    states = model.states().to_dict("records")
    for action, tensor in zip(model.actions, model.transition_tensor(), strict=True):
        cpds = [model.network(action).get_cpds(f"{x}_1") for x in model.variables]
        for (i, now), (j, later) in itertools.product(enumerate(states), repeat=2):
            values = {f"{x}_0": v for x, v in now.items()} | {f"{x}_1": v for x, v in later.items()}
            chances = [
                cpd.values[tuple(cpd.name_to_no[node][values[node]] for node in cpd.variables)]
                for cpd in cpds
            ]
            assert abs(np.prod(chances) - tensor[i, j]) < 1e-12


def test_batches_do_not_matter(name):
    whole, piecemeal = learned(name, LOG.take(slice(600))), started(name)
    for first, last in itertools.pairwise([*range(100), 350, 600]):
        piecemeal.update(LOG.take(slice(first, last)))
        if first % 20 == 0:
            piecemeal.model()
    model = piecemeal.model()
    assert model.structure() == whole.structure()
    np.testing.assert_allclose(model.transition_tensor(), whole.transition_tensor())
    np.testing.assert_array_equal(model.known(STATES), whole.known(STATES))


def test_later_updates_leave_a_model_alone(name):
    learner = started(name)
    learner.update(LOG.take(slice(200)))
    model = learner.model()
    before = copy.deepcopy(model.cpds)
    learner.update(LOG.take(slice(200, 2000)))
    learner.model()
    for cpd, old in zip(sum(model.cpds, ()), sum(before, ()), strict=True):
        for part in ("table", "counts", "doubt"):
            np.testing.assert_array_equal(getattr(cpd, part), getattr(old, part))


def test_start_forgets(name):
    learner = started(name)
    learner.update(LOG.take(slice(2000)))
    learner.model()
    learner.start(WORLD.space, WORLD.actions)
    assert not learner.model().known(STATES).any()


def test_empty_cells_are_passed_over(name):
    rng = np.random.default_rng(0)
    holes = {
        part: np.where(rng.random(LOG.state.shape) < 0.1, MISSING, getattr(LOG, part)).astype("i2")
        for part in ("state", "next_state")
    }
    model = learned(name, replace(LOG, **holes))
    assert_proper(model)
    errors = np.abs(model.transition_tensor() - WORLD.model.transition_tensor()).sum(axis=2)
    assert errors[LOG.action, WORLD.space.index(LOG.state)].mean() < 0.15
    blank = replace(LOG, next_state=np.full_like(LOG.state, MISSING))
    assert not learned(name, blank).known(STATES).any()


def test_a_saved_model_loads_unchanged(name, tmp_path):
    model = learned(name, LOG.take(slice(1000)))
    model.save(tmp_path / "model.fdbn")
    loaded = fdbn.load(tmp_path / "model.fdbn")
    assert (loaded.space, loaded.actions) == (model.space, model.actions)
    assert loaded.details == json.loads(json.dumps(model.details))
    assert [loaded.sharing(x) for x in model.variables] == list(map(model.sharing, model.variables))
    for cpd, old in zip(sum(loaded.cpds, ()), sum(model.cpds, ()), strict=True):
        np.testing.assert_equal(vars(cpd), vars(old))


def test_an_unknown_setting_is_refused(name):
    with pytest.raises(fdbn.InputError, match="colour"):
        make_learner(name, colour=1)
