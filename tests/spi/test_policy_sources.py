"""Every form of a policy to judge, `spi.load`, and the user's limits."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import domains
import spi
from fdbn import InputError, read_log
from fdbn.conditions import Condition
from fdbn.log import Clock
from fdbn.policy import TablePolicy, TimedPolicy
from fdbn.rules import Rules
from fdbn.situations import Situations
from spi.restrictions import Limits, _overfull
from spi.results.loading import any_policy
from spi.results.summary import Summary

SAVED = Path(__file__).parents[1] / "fixtures" / "version-1"
rng = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "episode": np.arange(240) // 4,
        "step": np.arange(240) % 4 + 1,
        "site": rng.choice(["east", "north", "west"], 240),
        "wear": rng.uniform(0, 300, 240).round(1),
        "old": rng.random(240) < 0.5,
        "action": rng.choice(["fix", "run", "swap"], 240),
        "reward": rng.random(240),
        "terminated": np.arange(240) % 4 == 3,
    }
)
LOG = read_log(ROWS, bins={"wear": [100, 200]})
LOGGED = Situations(LOG.state, LOG.values, LOG.step)
WORN, WEST, LATE = ROWS["wear"] > 150, ROWS["site"] == "west", ROWS["step"] > 2


def table(text):
    cells = [line.split(",") for line in text.split(";")]
    return pd.DataFrame(cells[1:], columns=cells[0])


def fixes(states):
    return np.where(states["wear"] > 150, "fix", "as_today")


@pytest.mark.parametrize(
    ("source", "expected", "timed"),
    [
        ("fix", 1, False),
        ("as_today", 0, False),
        (table("site,fix,as_today;west,1,0;east,0,1;south,1,0"), WEST, False),
        (table("site,fix,as_today;west,0.5,0.5"), WEST / 2, False),
        (table("step,site,fix;3,west,1;4,west,1"), WEST & LATE, True),
        (table("wear,fix,as_today;up to 150,0,1;over 150,1,0"), WORN, False),
        (table("wear,fix;over 200,1"), ROWS["wear"] > 200, False),
        (table("wear,fix,as_today;50,0,1;150,0,1;250,1,0"), ROWS["wear"] > 200, False),
        (table(f"wear,fix;{ROWS['wear'][0]},1"), ROWS["wear"] == ROWS["wear"][0], False),
        (table("When,Action;step <= 2,As today;wear > 150,fix"), WORN & LATE, True),
        (fixes, WORN, False),
        (lambda s: pd.Series(fixes(s)).sample(frac=1, random_state=0), WORN, False),
        (lambda s: np.where(~s["old"] & (s["step"] == 4), "fix", "as_today"),
         ~ROWS["old"] & (ROWS["step"] == 4), True),
        (lambda s: pd.DataFrame({"as_today": s["site"] != "west", "fix": s["site"] == "west"}),
         WEST, False),
        (lambda s: np.tile([0.25, 0, 0, 0.75], (len(s), 1)), 0.25, False),
    ],
)  # fmt: skip
def test_each_form_of_a_policy(source, expected, timed):
    policy = any_policy(source, LOG)
    assert (policy.space, policy.actions) == (LOG.space, ("fix", "run", "swap"))
    assert (policy.at(LOGGED) == np.outer(expected, [1, 0, 0])).all()
    assert policy.clock == (LOG.clock if timed else None)


def test_rows_that_a_table_lacks_are_as_today_for_codes_too():
    log = read_log(ROWS.drop(columns="wear"))
    policy, states = any_policy(table("site,run;west,1"), log), log.space.states()
    assert policy.covers(states).all()
    assert (policy(states) == np.outer(states[:, 0] == 2, [0, 1, 0])).all()


def test_a_policy_from_another_log_goes_by_name_and_value():
    rows = ROWS[ROWS["site"] != "north"].iloc[:, ::-1]
    rows = rows.assign(site=pd.Categorical(rows["site"], ["west", "east"]))
    space, actions = read_log(rows, bins={"wear": [150]}).space, ("sell", "run", "fix")
    states = space.states()
    frame = space.frame(states)
    fix = ((frame["wear"] == "over 150") & (frame["site"] == "west")).to_numpy(int)
    steps = [TablePolicy.over(space, actions, states, np.eye(3)[1 + k * fix]) for k in (0, 0, 1, 1)]
    policy = any_policy(TimedPolicy(space, actions, tuple(steps), Clock("week", 10, 5)), LOG)
    fixed = WORN & WEST & LATE
    expected = np.column_stack([fixed, ~fixed & (ROWS["site"] != "north"), 0 * fixed])
    assert (policy.at(LOGGED) == expected).all()
    assert policy.clock == LOG.clock
    with pytest.raises(InputError, match="depends on wear"):
        any_policy(steps[0], read_log(ROWS.drop(columns="wear")))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("fixx", "Did you mean 'fix'"),
        ("absent.csv", "no file absent.csv"),
        ({"fix": 1}, "A dict is no policy"),
        (table("site,fix;West,1"), "No row of the policy"),
        (table("site,fixx;west,1"), "Did you mean 'fix'"),
        (table("site,fix;west,0.5"), "sum to 0.5"),
        (lambda s: ["fix"], "one action, or one row"),
        (lambda s: "mend", "Unknown action in the policy: 'mend'"),
        (lambda s: np.ones((len(s), 3)), "sum to 1"),
        (lambda s: np.ones((len(s), 2)) / 2, "one for each of fix, run, swap"),
    ],
)
def test_bad_policies(source, message):
    with pytest.raises(InputError, match=message):
        any_policy(source, LOG)


@pytest.mark.parametrize("name", ["binned", "no-policy", "unverified", "rows-estimated-baseline"])
def test_an_old_result_loads_prints_and_saves_again(name, tmp_path):
    first = spi.load(SAVED / name)
    first.save(tmp_path / "again")
    for result in (first, spi.load(tmp_path / "again")):
        assert result.summary["reason"] in repr(result)
        assert "verdict" in result._repr_html_()
        saved = json.loads((SAVED / name / "summary.json").read_text(encoding="utf-8"))
        saved["change"] = saved["change"] and saved["change"] | {"as_today": 0}
        assert set(result.summary) >= Summary.__required_keys__
        assert "No short rules" not in repr(result)
        assert result.summary.items() >= saved.items()
        assert (result.policy is None) == (name == "no-policy")
        if result.policy:
            found = result.policy.probabilities(SAVED / name / "states.csv")
            expected = pd.read_csv(SAVED / name / "answers.csv")[list(result.policy.actions)]
            assert np.allclose(found[expected.columns], expected, atol=1e-6)


def test_a_result_is_judged_as_it_acts(tmp_path):
    result = spi.improve(ROWS, learner="flat", min_count=2, bins={"wear": [150]})
    result.save(tmp_path)
    expected = result.policy.probabilities(ROWS)[list(LOG.actions)]
    for source in (result, spi.load(tmp_path), tmp_path, str(tmp_path)):
        assert np.allclose(any_policy(source, LOG).at(LOGGED), expected)
    assert not any_policy(SAVED / "no-policy", LOG).at(LOGGED).any()


def test_evaluate_gives_what_is_left_to_the_domains_baseline():
    world = domains.make("sysadmin", machines=3)
    first, usual = world.actions[0], world.baseline.table()
    mixed = usual.assign(**{a: usual[a] / 2 + (a == first) / 2 for a in world.actions})
    half = pd.DataFrame({first: [0.5], "as_today": [0.5]})
    assert spi.evaluate(world, half) == pytest.approx(spi.evaluate(world, mixed))
    with pytest.raises(InputError, match="no baseline"):
        spi.evaluate(world.model, half, world.rewards)
    once = Rules(
        world.space, world.actions, [(Condition.parse("step = 0", world.space, Clock()), first)]
    )
    problem = world.tabular
    later = problem.values(world.baseline(problem.states), 0.9)
    expected = problem.start @ problem.q(later, 0.9)[:, 0]
    assert spi.evaluate(world, once, discount=0.9) == pytest.approx(expected)


def test_limits_in_their_command_line_forms():
    limits = Limits.of(["swap", "fix when wear<=150 or step<3"], ["run=90%", "fix = .5"], LOG)
    assert (limits.forbidden(LOGGED) == np.c_[~(WORN & LATE), 0 * WORN, 1 + 0 * WORN]).all()
    assert (limits.shares.tolist(), limits.clock) == ([0.5, 0.9, 1], LOG.clock)


def test_guarded_rules_never_break_a_limit():
    limits = Limits.of("fix WHEN wear <= 150", {"fix": 0.1}, LOG)
    assert limits.sentences() == [
        "Never fix when wear <= 150.",
        "At most 10% of decisions are fix.",
    ]
    rules = Rules(LOG.space, LOG.actions, limits.guarded([(Condition("", LOG.space), "fix")]))
    assert rules.records() == [{"when": "wear > 150", "action": "fix"}]
    empty = Situations.of(LOG.space, np.full((1, 3), -1))
    assert (limits.forbidden(empty)[0, 0], rules.at(empty).any()) == (True, False)
    assert not Limits.of(None, None, LOG)


@pytest.mark.parametrize(
    ("never", "at_most", "message"),
    [
        ("fixx WHEN wear > 3", None, "Unknown action 'fixx'. Did you mean 'fix'"),
        ("fix if wear > 3", None, "an action, then WHEN"),
        ("fix WHEN", None, "No condition follows"),
        ("fix WHEN ware > 3", None, "Did you mean 'wear'"),
        ({"fix": "old"}, None, "Give a list"),
        (None, "fix", "Write it as call=0.1"),
        (None, {"fix": 10}, "at most 1"),
        (None, {"fox": 0.1}, "Did you mean 'fix'"),
        (["fix", "run", "swap WHEN site = 'west'"], None, "every action in .* such as site=west"),
        (None, {"fix": 0.3, "run": 0.3, "swap": 0.3}, "in 100% .* at most 90%"),
        (["fix", "run WHEN wear > 150"], {"swap": 0.1}, "nothing but swap .* at most 10%"),
    ],
)
def test_bad_limits(never, at_most, message):
    with pytest.raises(InputError, match=message):
        Limits.of(never, at_most, LOG)


def test_caps_clash_exactly_when_some_set_of_actions_is_overfull():
    rng, sets = np.random.default_rng(0), np.array(list(itertools.product([False, True], repeat=4)))
    clashes = []
    for _ in range(40):
        allowed, need = rng.choice(sets[1:], 5), rng.dirichlet(np.ones(5))
        shares = rng.uniform(0.1, 0.6, 4)
        excess = [need[~allowed[:, ~s].any(axis=1)].sum() - shares[s].sum() for s in sets]
        clashes.append(max(excess) > 0)
        assert (_overfull(allowed, need, shares) == sets[np.argmax(excess)]).all()
    assert 5 < sum(clashes) < 35
