"""Assessed policies and rules, beside their true gains."""

import pandas as pd

import domains
import spi
from fdbn.conditions.clauses import clauses_in


def always(action):
    return lambda states: pd.DataFrame({action: 1.0}, states.index)


def covers(summary, gain):
    return summary["gain_low"] < gain < summary["gain_high"]


def test_crossing_the_red_line_is_unclear_and_located():
    world = domains.make("red-line")
    found = spi.assess(world.table(), {a: a for a in world.actions}).summary
    assert (found["steady"]["verdict"], found["boost"]["verdict"]) == ("worse", "unclear")
    assert all(covers(found[a], world.gain(always(a), episodes=500).mean) for a in world.actions)
    place = found["boost"]["unsupported"][0]
    assert (place["action"], set(place["state"])) == ("boost", {"heat", "pressure"})


def test_a_limit_that_forces_the_crossing_owns_up():
    world = domains.make("red-line")
    result = spi.improve(world.table(), never="steady")
    assert result.summary["verdict"] == "limited"
    assert "hardly shows" in result.summary["reason"]
    gain = world.gain(result.policy, episodes=500).mean
    assert result.summary["improvement_lower_bound"] < gain < 0


def test_an_interval_stays_near_what_rewards_allow():
    # Ten rewards of 0 or 1, and a dose that the log's weights can hardly reach.
    world = domains.make("dosing", seed=1)
    found = spi.assess(world.table(seed=1), "50").summary
    assert -20 < found["gain_low"] < world.gain(always("50")).mean < found["gain_high"] < 20


def test_rules_are_short_and_name_no_idle_column():
    world = domains.make("trial", seed=3)
    result = spi.improve(world.table(seed=3))
    names = [clause.name for when, _ in result.rules.rules for clause in clauses_in(when.tree)]
    assert len(names) <= 12
    assert not set(names) & set(world.idle)
    full, plain = (world.gain(p, episodes=3000).mean for p in (result.policy, result.rules))
    assert plain > max(0.85 * full, result.summary["rules"]["improvement_lower_bound"])
