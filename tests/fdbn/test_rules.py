"""Conditions and rules, against SQLite and DuckDB."""

import sqlite3
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest

from fdbn import InputError, Space
from fdbn.binning import binned
from fdbn.conditions import Condition
from fdbn.log import Clock
from fdbn.policy import TablePolicy
from fdbn.reading.rules import RulesTable
from fdbn.reading.states import answer, state_table
from fdbn.rules import Rules
from fdbn.storage.records import load_policy, save_policy
from spi.results.policy_file import RECORDS, write_rules

LABELS = {
    "order": ["it's", 'say "x"', "a, b", "NULL", "=1+1", "back\\slash", "é --"],
    'the "end"': ["1", "2", "3+"],
    "zip": ["007", "010", "200"],
    "frail": [False, True],
    "smokes": ["no", "yes"],
    "flag": [0, 1],
    "dose": [2.5, 10],
    "select": [1, 2, 3, 10],
}
SPACE = Space((*Space.of(LABELS).variables, binned("heart rate", [0.0]), binned("x", [0.0])))
CLOCK = Clock("visit", 2, 2)
ACTIONS = ("wait", "don't", "=call", "1")


def states(rng, size=300, unseen=False):
    new = {"order": ["other"], "zip": ["999"], "dose": [20], "select": [7], "flag": [2]}
    cells = {n: [*v, *(new.get(n, []) if unseen else [])] for n, v in LABELS.items()}
    cells |= {"heart rate": [-1.5, 0, 0.1, 0.3, 2], "x": [-1, 0.1, 3], "visit": [2, 4, 6]}
    drawn = {n: rng.choice(np.array([*v, None], dtype=object), size) for n, v in cells.items()}
    return pd.DataFrame(drawn).convert_dtypes()


def quoted(text, mark):
    return mark + text.replace(mark, 2 * mark) + mark


def random_condition(rng, depth=3):
    def pick(options):
        return options[rng.integers(len(options))]

    if depth and rng.random() < 0.7:
        left, right = (random_condition(rng, depth - 1) for _ in range(2))
        return pick([f"{left} AND {right}", f"({left} or {right})", f"NOT ({left})"])
    name = pick([*SPACE.names, "visit"])
    column, denial = quoted(name, '"'), pick(["", "NOT "])
    values = LABELS.get(name, [-1.5, 0.1, 0.3, 4])
    a, b = (quoted(v, "'") if isinstance(v, str) else v for v in (pick(values), pick(values)))
    forms = [f"{column} = {a}", f"{a} != {column}", f"{column} {denial}IN ({a}, {b})"]
    forms += [f"{column} IS {denial}NULL"]
    if name == "frail":
        forms += [f"{denial}frail", f"frail IS {denial}{a}"]
    elif not isinstance(a, str):
        order = pick(["<", "<=", ">", ">="])
        forms += [f"{column} {order} {a}", f"{a} {order} {column}", f'x {order} "heart rate"']
        forms += [f"{column} {denial}BETWEEN {min(a, b)} AND {max(a, b)}"]
    return pick(forms)


def random_rules(rng):
    whens = [random_condition(rng, 2) for _ in range(rng.integers(5))] + [""] * rng.integers(2)
    actions = rng.choice([*ACTIONS, "as_today"], len(whens)).tolist()
    conditions = [Condition.parse(when, SPACE, CLOCK) for when in whens]
    return Rules(SPACE, ACTIONS, list(zip(conditions, actions, strict=True)))


def in_sqlite(frame):
    connection = sqlite3.connect(":memory:")
    frame.to_sql("states", connection)
    return connection


def column_of(connection, expression):
    return [row[0] for row in connection.execute(f"SELECT {expression} FROM states").fetchall()]


def chosen(policy, frame):
    return policy.probabilities(frame).idxmax(axis=1).tolist()


def test_conditions_have_sqlites_three_values():
    rng = np.random.default_rng(0)
    frame = states(rng)
    database = in_sqlite(frame)
    timed = Rules(SPACE, ACTIONS, [(Condition.parse("visit = 2", SPACE, CLOCK), "wait")])
    situations = answer(timed, state_table(frame, [])).situations
    for _ in range(300):
        text = random_condition(rng)
        condition, expected = Condition.parse(text, SPACE, CLOCK), column_of(database, text)
        assert condition.holds(situations).tolist() == [t == 1 for t in expected], text
        assert condition.may_hold(situations).tolist() == [t != 0 for t in expected], text
        assert column_of(database, condition.text) == expected, text
        assert (condition.clock is not None) == ("visit" in text)


@pytest.mark.parametrize("flags_as_text", [False, True])
def test_the_sql_gives_pythons_action(flags_as_text):
    rng = np.random.default_rng(1)
    frame = states(rng, unseen=True)
    if flags_as_text:
        frame["frail"] = frame["frail"].astype("string")
    duck = duckdb.connect()
    duck.register("states", frame)
    databases = in_sqlite(frame), duck
    for _ in range(40):
        rules = random_rules(rng)
        expected = chosen(rules, frame)
        for database in databases:
            assert column_of(database, rules.sql()) == expected, rules.sql()


def test_rules_read_back_from_both_files(tmp_path):
    rng = np.random.default_rng(2)
    frame = states(rng)
    for _ in range(25):
        rules = random_rules(rng)
        write_rules(rules, tmp_path)
        assert ",=" not in (tmp_path / "rules.csv").read_text(encoding="utf-8")
        written = RulesTable.read(tmp_path / "rules.csv")
        assert written.rules(SPACE, ACTIONS, CLOCK).records() == rules.records()
        save_policy(rules, tmp_path / "policy.fdbn", RECORDS)
        stored = load_policy(tmp_path / "policy.fdbn", RECORDS)
        assert (stored.rules, stored.clock) == (rules.rules, rules.clock)
        assert chosen(written.rules_for(state_table(frame, [])), frame) == chosen(rules, frame)


def test_a_guarded_condition_says_each_thing_once():
    when, ban = (Condition.parse(text, SPACE) for text in ("x > 1", "frail = TRUE"))
    assert (ban.text, when.unless(ban).unless(ban).text) == ("frail", "x > 1 AND NOT frail")


def test_a_sure_action_has_a_probability_of_exactly_1():
    policy = TablePolicy.uniform(SPACE, ("only",))
    policy = replace(policy, chances=policy.chances - 2**-52)
    assert policy.probabilities(pd.DataFrame({"x": [0]}))["only"].tolist() == [1]


def test_a_baseline_takes_what_the_rules_leave():
    rules = Rules(SPACE, ACTIONS, [(Condition.parse("X > 1 and FLAG = true", SPACE), "wait")])
    assert repr(rules) == "if x > 1 AND flag = 1: wait\notherwise: as_today"
    assert "x &gt; 1" in rules._repr_html_()
    assert (rules.depends_on(), rules.clock) == ((5, 9), None)
    backed = replace(rules, otherwise=TablePolicy.uniform(SPACE, ACTIONS))
    found = backed.probabilities(pd.DataFrame({"x": [2, 0, None], "flag": 1}))
    assert found.to_numpy().tolist() == [[1, 0, 0, 0], [0.25] * 4, [0.25] * 4]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x <", "goes wrong at '<'"),
        ("heart rate > 3", "double quotes"),
        ("smokes = 'yes", "left open"),
        ("smokes = yes", "single quotes: 'yes'"),
        ("smokes = ‘yes’", "single quotes: 'yes'"),
        ("smokes = 'yess'", "Did you mean 'yes'"),
        ("smoke = 'yes'", "Unknown column 'smoke'. Did you mean 'smokes'"),
        ("smokes > 'no'", "no order"),
        ("smokes = flag", "cannot be compared"),
        ("x = 'high'", "'high' is not"),
        ("x < 1e999", "'1e999' is not"),
        ("x = NULL", "IS NULL"),
        ("x BETWEEN 3 AND 1", "smaller one first"),
        ("1 = 1", "where a column should"),
        ("x + 1 > 2", r"x \+ 1 is not allowed"),
        ("1 < x < 2", "not allowed"),
        ("t.x > 2", "not allowed"),
        ("x IN ()", "not allowed"),
        ("x IN (SELECT 1)", "not allowed"),
        ("smokes LIKE 'y%'", "not allowed"),
        ("open('f', 'w')", "not allowed"),
        ("x > 1; DROP TABLE states", "A condition compares"),
        ("x > 1; x < 2", "one expression"),
        ("-- nothing", "A condition compares"),
        pytest.param("(" * 2000 + "x > 1" + ")" * 2000, "(too deeply|goes wrong)", id="deep"),
    ],
)
def test_bad_conditions(text, message):
    with pytest.raises(InputError, match=f"In the condition .*{message}"):
        Condition.parse(text, SPACE, CLOCK)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"when": ["x > 1"], "action": ["wiat"]}, "row 0: Unknown action 'wiat'.*mean 'wait'"),
        ({"when": ["x > 1"], "action": [None]}, "row 0: the rule has no action"),
        ({"when": ["", "y > 1"], "action": "wait"}, "row 1: .*Unknown column 'y'"),
        ({"if": ["x > 1"], "action": "wait"}, "no column 'when'"),
    ],
)
def test_bad_rules_files(columns, message):
    with pytest.raises(InputError, match=message):
        RulesTable.read(pd.DataFrame(columns)).rules(SPACE, ACTIONS, CLOCK)
