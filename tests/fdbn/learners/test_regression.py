"""The sparse regression, against known functions and the closed form of its posterior."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fdbn.learners.regression import Design, Expansion, regress


def fitted(values, target, action=None, actions=1, ordered=None):
    expansion = Expansion.of(values, ordered or [True] * values.shape[1])
    return regress(Design(expansion, expansion(values), action, actions), target)


def named(found):
    return {c for group, odds in found.strengths().items() if odds > 3 for c in group.columns}


@pytest.mark.parametrize("seed", range(3))
def test_lines_curves_pairs_and_action_effects_are_found_among_idle_columns(seed):
    rng = np.random.default_rng(seed)
    x, action = rng.normal(size=(3000, 30)), rng.integers(3, size=3000)
    truth = x[:, 0] + np.abs(x[:, 1]) + x[:, 2] * x[:, 3] + (action == 2) * x[:, 4]
    found = fitted(1000 + 50 * x, 3e5 + truth + rng.normal(size=3000), action, 3)
    guess = found.surface()(found.design.features)[np.arange(3000), action] - 3e5
    assert named(found) == {0, 1, 2, 3, 4}
    assert np.std(guess - truth) < 0.2
    assert found.noise == pytest.approx(1, abs=0.1)


def test_many_weak_effects_are_kept_together():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(1000, 40)).astype(float)
    truth = x @ rng.choice([-0.1, 0.1], 40)
    found = fitted(x, truth + rng.normal(size=1000))
    assert np.std(found.surface()(found.design.features)[:, 0] - truth) < 0.7 * truth.std()


@given(st.integers(0, 1000), st.integers(1, 200), st.integers(1, 4))
def test_the_weights_are_the_posterior_mean_under_the_chosen_variances(seed, rows, actions):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(size=rows), rng.integers(4, size=rows), np.ones(rows)])
    action = rng.integers(actions, size=rows)
    target = x[:, 0] * action + (x[:, 1] == 2) + rng.normal(size=rows)
    x[rng.random(x.shape) < 0.1] = np.nan
    found = fitted(x, target, action, actions, [True, False, True])
    design = found.design
    matrix = design.columns(found.chosen, design.features, np.eye(actions)[action])
    prior = np.array([found.variances.get(g, 0) for g in design.groups]) @ design.members
    kernel = matrix * prior[found.chosen] @ matrix.T
    centred = np.linalg.solve(kernel + found.noise * np.eye(rows), target - target.mean())
    guess = found.surface()(design.features)[np.arange(rows), action]
    assert guess == pytest.approx(kernel @ centred + target.mean(), abs=1e-4)


def test_the_fit_is_flat_beyond_the_data():
    x = np.linspace(0, 10, 200)[:, None]
    found = fitted(x, 2 * x[:, 0])
    asked = found.design.expansion(np.array([[3.3], [10], [1e6]]))
    assert found.surface()(asked)[:, 0] == pytest.approx([6.6, 20, 20], abs=1e-3)


@pytest.mark.parametrize("levels", [3, 4])
def test_strong_effects_of_labels_and_of_their_pairs_are_kept(levels):
    rng = np.random.default_rng(0)
    x = rng.integers(levels, size=(3000, 20))
    truth = 5 * (x[:, 0] % 3) + 5 * (x[:, 1] == x[:, 0]) * (levels == 3)
    found = fitted(1.0 * x, truth + rng.normal(size=3000), ordered=[False] * 20)
    assert named(found) >= ({0, 1} if levels == 3 else {0})
    assert np.std(found.fitted() - truth) < 0.2
