"""The rule search, against brute force and against gains whose best rules are known."""

import itertools

import numpy as np
import pytest

from fdbn.binning import binned
from fdbn.log import Clock
from fdbn.rules import Rules
from fdbn.situations import Situations
from fdbn.space import Space, Variable
from spi.improvement.rule_search import find_rules

SITE = Variable.of("site", ["east", "north", "south", "west"])
SPACE = Space((binned("age", [50]), binned("x", [0]), binned("y", [0]), SITE))
ACTIONS, CLOCK = ("call", "mail"), Clock("week", 1)


def draw(size=3000, seed=0):
    rng = np.random.default_rng(seed)
    site, x = rng.integers(4, size=size), rng.normal(size=(size, 2))
    values = np.column_stack([rng.integers(18, 90, size), x, site])
    codes = np.column_stack([values[:, :3] > [50, 0, 0], site]).astype(np.int16)
    return Situations(codes, values, rng.integers(6, size=size))


SEEN = draw()
AGE, X, Y, PLACE = SEEN.values.T


def search(call, mail=-1.0, most=8, seen=SEEN, clock=CLOCK):
    gain = np.column_stack([np.broadcast_to(g, len(seen)) for g in (call, mail)]).astype(float)
    return Rules(SPACE, ACTIONS, find_rules(SPACE, ACTIONS, clock, seen, gain, most))


@pytest.mark.parametrize(
    ("gain", "expected"),
    [
        (0, []),
        (-abs(X), []),
        (1 + abs(X), [""]),
        (AGE - 64.5, ["age >= 65"]),
        (X - 0.507, ["x > 0.5"]),
        (np.where(abs(X - 0.5) < 0.5, 1, -1), ["x BETWEEN 0 AND 1"]),
        (np.where(abs(AGE - 35) <= 5, 1, -1), ["age BETWEEN 30 AND 40"]),
        (np.where((PLACE % 3 == 0) & (Y > 1), 1, -9), ["y > 1 AND site IN ('east', 'west')"]),
        (SEEN.time - 3.5, ["week >= 5"]),
        (X * Y, ["x <= 0 AND y <= 0", "x > 0 AND y > 0"]),
        (
            np.where((X > 0.5) & (Y > 0.5) & (AGE >= 70), 1, -1),
            ["age >= 70 AND x > 0.5 AND y > 0.5"],
        ),
    ],
)
def test_plain_gains_give_plain_rules(gain, expected):
    rules = search(gain).records()
    assert sorted(rule["when"] for rule in rules) == expected
    assert all(rule["action"] == "call" for rule in rules)


def test_the_step_needs_a_clock():
    assert search(SEEN.time - 4.5, clock=None).clock is None


def test_empty_cells_may_have_a_rule_of_their_own():
    seen = draw()
    seen.values[::5, 1] = np.nan
    rules = search(np.where(np.isnan(seen.values[:, 1]), 1, -1), seen=seen)
    assert rules.records() == [{"when": "x IS NULL", "action": "call"}]


def test_two_rules_come_close_to_the_best_two():
    space = Space.of({"a": [0, 1, 2], "b": [0, 1, 2], "c": "xy"})
    states, rng = space.states(), np.random.default_rng(0)
    ranges = [(0, 2), (0, 0), (0, 1), (1, 1), (1, 2), (2, 2)]
    corners = np.array(list(itertools.product(ranges, ranges, [(0, 1), (0, 0), (1, 1)])))
    boxes = ((corners[:, None, :, 0] <= states) & (states <= corners[:, None, :, 1])).all(axis=2)
    seen, shares = Situations.of(space, states), []
    for _ in range(40):
        gain = rng.normal(size=(len(states), 2))
        options = [*gain.T, np.zeros(len(states))]
        best = max(
            ((boxes @ first)[:, None] + (~boxes * second) @ boxes.T).max()
            for first, second in itertools.product(options, repeat=2)
        )
        rules = find_rules(space, ACTIONS, None, seen, gain, 2)
        assert len(rules) <= 2
        shares.append((Rules(space, ACTIONS, rules).at(seen) * gain).sum() / best)
    assert 0.95 < np.mean(shares) <= max(shares) <= 1 + 1e-9
