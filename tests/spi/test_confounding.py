"""The allowance for something unlogged, against brute force and in worlds that have it."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import domains
import spi


def extreme(table, odds, side):
    """The least or, on the other `side`, the most that treating all could earn."""
    total = 0
    for _, rows in table.groupby("group"):
        seen = rows.loc[rows["action"] == "treat", "reward"].to_numpy()
        others = len(rows) / len(seen) - 1
        weights = 1 + others / odds, 1 + others * odds
        best = linprog(side * seen, A_eq=[np.ones(len(seen))], b_eq=[len(rows)], bounds=weights)
        total += side * best.fun
    return total / len(table)


OUTCOMES = {
    "yes or no": lambda rng, group: 1.0 * (rng.random(len(group)) < 0.15 + 0.22 * group),
    "normal": lambda rng, group: group + rng.normal(size=len(group)),
    "skewed": lambda rng, group: (1 + group) * rng.exponential(size=len(group)),
    "spread alone": lambda rng, group: (0.2 + group) * rng.normal(size=len(group)) + 3,
}


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_one_decision_agrees_with_a_linear_program(outcome):
    rng, odds = np.random.default_rng(0), 2.5
    group = rng.integers(4, size=4000)
    action = np.where(rng.random(len(group)) < 0.25 + 0.15 * group, "treat", "wait")
    columns = {"group": np.take(list("abcd"), group), "action": action, "terminated": 1}
    table = pd.DataFrame(columns | {"reward": OUTCOMES[outcome](rng, group).round(3)})
    plain, wide = (
        spi.assess(table, "treat", hidden_odds=g, confidence=0.5, episode="each").summary
        for g in (1, odds)
    )
    for side, key in ((1, "gain_low"), (-1, "gain_high")):
        sharp = extreme(table, odds, side) - extreme(table, 1, side)
        assert 0.95 < (wide[key] - plain[key]) / sharp < 1.1


@pytest.mark.parametrize("kind", ["referral", "follow-up"])
def test_a_false_gain_tips_before_the_true_odds(kind):
    world = domains.make(kind, hidden_odds=2)
    table = world.table(world.episodes // 2)
    fooled = spi.improve(table)
    assert world.gain(fooled.policy, episodes=2000).mean < 0 < fooled.summary["expected_gain"]
    assert 1 < fooled.summary["tipping_odds"] <= 2
    assert spi.improve(table, hidden_odds=2).summary["verdict"] == "keep-baseline"


def test_a_true_gain_survives_with_a_bound_that_holds():
    world = domains.make("referral", hidden_odds=3, effect=1.5)
    plain, wary = (spi.improve(world.table(1500), hidden_odds=g) for g in (1, 3))
    low, high = (result.summary["improvement_lower_bound"] for result in (wary, plain))
    assert 0 < low < world.gain(wary.policy).mean < high
