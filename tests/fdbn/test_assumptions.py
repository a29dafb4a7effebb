from dataclasses import replace

import numpy as np
import pytest

import domains
import fdbn
from fdbn.assumptions import check
from fdbn.assumptions.residuals import association
from fdbn.log import Log
from fdbn.space import CODE, MISSING, Space
from fdbn.thinning import spaced_rows


def run(rule, rows=3000):
    """One long run of three coins, where `rule` may overwrite the next state."""
    rng = np.random.default_rng(0)
    states, action = rng.integers(2, size=(rows + 2, 3), dtype=CODE), rng.integers(2, size=rows + 1)
    for t in range(1, rows + 1):
        rule(states[t + 1], states[t], states[t - 1], action[t], action[t - 1], rng.random())
    space, zeros = Space.of(dict.fromkeys("xyz", (0, 1))), np.zeros(rows, dtype=int)
    now, following, steps = states[1:-1], states[2:], np.arange(rows)
    return Log(space, ("a", "b"), now, action[1:], zeros * 1.0, following, zeros > 0, zeros, steps)


def summary(log, **options):
    findings = check(log, fdbn.learn(log, **options))
    return [(f["test"], f["variables"], f["handled"]) for f in findings]


@pytest.mark.parametrize("by_action", [0, 1])
def test_variables_that_move_together_are_named(by_action):
    def rule(new, now, before, action, last, luck):
        new[1] = new[0] ^ (luck < 0.2) ^ action * by_action

    log = run(rule)
    assert summary(log, same_slice=False) == [("move-together", ["x", "y"], False)]
    assert summary(log) == [("move-together", ["x", "y"], True)]
    information = np.log(2) + 0.2 * np.log(0.2) + 0.8 * np.log(0.8)
    for same_slice in (False, True):
        (finding,) = check(log, fdbn.learn(log, same_slice=same_slice))
        assert finding["effect"] == pytest.approx(information, rel=0.2)
        assert finding["p_value"] < 1e-9


@pytest.mark.parametrize("source", ["y", "action"])
def test_memory_is_named_and_needs_consecutive_steps(source):
    def rule(new, now, before, action, last, luck):
        new[0] = (before[1] if source == "y" else last) ^ (luck < 0.3)

    log = run(rule)
    (finding,) = check(log, fdbn.learn(log))
    assert (finding["test"], finding["variables"]) == ("memory", ["x"])
    assert f"({source})" in finding["message"]
    assert summary(replace(log, step=2 * log.step)) == []


def test_a_missed_parent_is_not_memory():
    def rule(new, now, before, action, last, luck):
        new[1] = now[1] ^ (luck < 0.05)
        new[0] = now[1] ^ (luck * 1000 % 1 < 0.3)

    assert summary(run(rule), forbid="y->x") == []


@pytest.mark.parametrize("name", ["sysadmin", "stock-trading", "random", "taxi"])
@pytest.mark.parametrize("episodes", [1, 30])
def test_right_models_pass_even_with_empty_cells(name, episodes):
    log, rng = domains.make(name).simulate(episodes, 0), np.random.default_rng(0)
    assert summary(log) == []
    for cells in (log.state, log.next_state):
        cells[rng.random(cells.shape) < 0.1] = MISSING
    assert summary(replace(log)) == []


@pytest.mark.parametrize("chance", [0.5, 0.02])
def test_e_values_keep_their_promise_on_independent_coins(chance):
    errors = (np.random.default_rng(0).random((300, 200)) < chance) - chance
    variances = np.full(errors.shape, chance * (1 - chance))
    evidence = association(errors, variances, errors, variances, np.arange(300) % 2)[0]
    assert (evidence[np.triu_indices(200, 1)] > np.log(100)).mean() < 0.01
    assert evidence.diagonal().mean() > evidence.mean()


def test_thinning_keeps_rare_actions_whole():
    rows = spaced_rows(np.array([0, 5, 5, 1005, 3005]), 205)
    assert np.histogram(rows, [0, 5, 1005, 3005])[0].tolist() == [5, 100, 100]
    assert spaced_rows(np.array([0, 3, 7]), 100).tolist() == list(range(7))
