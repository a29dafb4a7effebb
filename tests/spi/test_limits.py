"""`never` and `at_most` from end to end, judged in the true worlds."""

import itertools
import sqlite3

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import domains
import fdbn
import spi
from fdbn.errors import InputError
from fdbn.rules import Rules
from fdbn.situations import Situations
from spi.restrictions import Limits
from tests.benchmarks.limits import best_within, discrete, in_tables, true_shares

ACTIONS = ["wait", "pill", "drip"]
# Each ban's action and condition, and where that may hold, written independently.
BANS = {
    "drip WHEN level > 6": lambda s: ~(s["level"] <= 6),
    "pill WHEN sex = 'f' AND level >= 4": lambda s: (s["sex"] != "m") & ~(s["level"] < 4),
    "wait WHEN step = 1 AND sex = 'm'": lambda s: ~s["step"].isin([0, 2, 9]) & (s["sex"] != "f"),
    "pill WHEN level > 100": lambda s: ~(s["level"] <= 100),
    "drip": lambda s: s["sex"] != "",
}
STATES = pd.DataFrame(
    itertools.product(
        [-50, 0, 2, 4, 6, 8, 500, np.nan], ["f", "m", "new", None], [0, 1, 2, 9, None]
    ),
    columns=["level", "sex", "step"],
)


def clinic(numeric, worth=(0, 0.5, 1), episodes=150):
    """Three randomised visits."""
    rng, rows = np.random.default_rng(0), 3 * episodes
    level = rng.uniform(0, 9, rows).round(2) if numeric else rng.choice([0, 2, 4, 6, 8], rows)
    action, step = rng.integers(len(worth), size=rows), np.arange(rows) % 3
    columns = {"episode": np.arange(rows) // 3, "step": step, "level": level}
    columns |= {"sex": rng.choice(["f", "m"], rows), "action": np.take(ACTIONS, action)}
    reward = np.take(worth, action) + rng.normal(0, 0.3, rows).round(2)
    return pd.DataFrame(columns | {"reward": reward, "terminated": 1 * (step == 2)})


def assert_kept(chances, bans):
    forbidden = pd.DataFrame(False, STATES.index, [a for a in ACTIONS if a in chances])
    for ban in bans:
        forbidden[ban.split()[0]] |= BANS[ban](STATES)
    decided = forbidden.any(axis=1) & ~forbidden.all(axis=1)
    assert np.allclose((chances[forbidden.columns] * ~forbidden)[decided].sum(axis=1), 1)


def in_sqlite(sql):
    database = sqlite3.connect(":memory:")
    STATES.to_sql("states", database)
    chosen = [action for (action,) in database.execute(f"SELECT {sql} FROM states")]
    database.close()
    return 1.0 * pd.get_dummies(chosen).reindex(columns=ACTIONS, fill_value=False)


@pytest.fixture(scope="module")
def log():
    return fdbn.read_log(clinic(numeric=True))


@given(st.sets(st.sampled_from(list(BANS)), min_size=1), st.permutations(ACTIONS), st.data())
def test_guarded_rules_keep_any_bans(log, bans, ranked, data):
    try:
        limits = Limits.of(sorted(bans), None, log)
    except InputError:
        return
    choices = st.sampled_from([*ACTIONS, "as_today"])
    own = [(when, data.draw(choices)) for when, _ in Limits.of(list(BANS)[:2], None, log).never]
    rules = Rules(log.space, log.actions, limits.guarded(own) + limits.fallback(ranked))
    assert_kept(rules.probabilities(STATES), bans)
    assert_kept(in_sqlite(rules.sql()), bans)


@pytest.mark.parametrize(
    ("numeric", "baseline", "bans", "rules", "worth"),
    [
        (True, None, [0, 1], None, (0, 0.5, 1)),
        (True, "uniform", [0, 1, 2], 5, (0, 0.5, 1)),
        (True, None, [1], 2, (0, 1)),
        (False, "uniform", [0, 1], None, (0, 0.5, 1)),
        (False, None, [2, 4], None, (0, 1, 0.2)),
    ],
)
def test_a_ban_holds_in_every_form_of_the_answer(tmp_path, numeric, baseline, bans, rules, worth):
    bans = [list(BANS)[k] for k in bans]
    result = spi.improve(clinic(numeric, worth), baseline, never=bans, rules=rules)
    assert result.summary["verdict"] == "improved"
    assert len(result.rules.rules) <= (rules or 8)
    result.save(tmp_path / "out")
    loaded = spi.load(tmp_path / "out")
    for policy in (result.policy, result.rules, loaded.policy, loaded.rules):
        assert_kept(policy.probabilities(STATES), bans)
    assert_kept(in_sqlite((tmp_path / "out" / "rules.sql").read_text()), bans)


def test_a_kept_baseline_keeps_a_ban_beyond_the_log():
    result = spi.improve(clinic(True, (0, 0)), "uniform", never="pill WHEN level > 100")
    assert result.summary["verdict"] == "keep-baseline"
    assert_kept(result.policy.probabilities(STATES), ["pill WHEN level > 100"])


def test_too_few_rules_for_the_bans_are_refused():
    with pytest.raises(InputError, match="No 1 rules keep to the limits"):
        spi.improve(clinic(True, episodes=60), never=list(BANS)[:3], rules=1)


def test_noise_alone_does_not_break_a_cap(log):
    rng, rows = np.random.default_rng(0), len(log)
    limits = Limits.of(None, {log.actions[0]: 0.6}, log)
    logged = Situations(log.state, log.values, log.step)

    def rate(share):
        draws = rng.choice(3, (200, rows), p=[share, 1 - share, 0])
        return np.mean([limits.broken(logged, np.eye(3)[a], log.episode) for a in draws])

    assert rate(0.6) < 0.04
    assert rate(0.72) > 0.96


@pytest.mark.parametrize(
    ("kind", "cap", "rules", "verdict"),
    [
        ("many-signs", 0.7, None, "improved"),
        ("many-signs", 0.1, 3, "limited"),
        ("ward", 0.2, None, "limited"),
    ],
)
def test_a_cap_is_used_and_kept_with_an_honest_bound(kind, cap, rules, verdict):
    world = domains.make(kind)
    result = spi.improve(
        world.table(150 if kind == "ward" else None), at_most={"treat": cap}, rules=rules
    )
    summary, gain = result.summary, world.gain(result.policy, episodes=2000).mean
    assert summary["verdict"] == verdict
    assert (0.7 if rules else 0.9) < true_shares(world, result.policy)["treat"] / cap < 1.1
    assert summary["improvement_lower_bound"] < gain
    assert (gain > 0) == (verdict == "improved")
    assert summary["log_check"]["low"] < gain < summary["log_check"]["high"]


def test_two_caps_earn_what_a_linear_program_does():
    world, caps, result = discrete(seed=0, count=2, given=True, episodes=200)
    (value, shares), (today, _) = in_tables(world, result.policy), in_tables(world, None)
    assert all(shares[action] < 1.1 * cap for action, cap in caps.items())
    assert value - today > 0.9 * (best_within(world, caps) - today)


def test_rules_meet_two_caps_at_once():
    world, caps = domains.make("retention", seed=1), {"offer": 0.1, "call": 0.1}
    result = spi.improve(world.table(500, seed=1), at_most=caps, rules=4)
    shares = true_shares(world, result.policy)
    assert all(shares[action] < 1.1 * cap for action, cap in caps.items())
