import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from scipy.stats import norm

import domains
from domains.everyday.parts import Luck
from fdbn.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def always(action):
    return lambda states: pd.DataFrame({action: 1.0}, states.index)


def returns(table, discount):
    return (table["reward"] * discount ** table["step"]).groupby(table["episode"]).sum()


@pytest.mark.parametrize("name", domains.SIMULATED)
def test_logs_follow_the_behaviour_and_earn_its_value(name):
    world = domains.make(name, seed=1)
    table = world.table(600, seed=2, horizon=min(world.horizon, 20))
    # At discount 0.6, what comes after any log's last step is less than the tolerance.
    logged, value = returns(table, 0.6), world.value(None, 0.6, episodes=600)
    beyond = 0 if world.deadline else 2 * abs(value.mean) * 0.6 ** min(world.horizon, 20)
    assert abs(logged.mean() - value.mean) < 4 * np.hypot(logged.sem(), value.error) + beyond

    chances = world.behaviour(table)
    surprise = pd.get_dummies(table["action"]).reindex(columns=chances.columns, fill_value=0)
    surprise = (
        (surprise - chances).mul(chances - chances.mean() + 0.1).groupby(table["episode"]).sum()
    )
    assert (surprise.mean().abs() < 4.5 * surprise.sem()).all()

    ends = table.groupby("episode").tail(1)
    assert table["terminated"].sum() == ends["terminated"].sum()
    assert ends["terminated"].all() == world.deadline


@pytest.mark.parametrize("name", domains.SIMULATED)
def test_the_reference_policy_beats_today_and_the_simple_policies(name):
    world = domains.make(name, seed=3)
    runs = max(100, world.trials // 10)
    best = world.gain(world.best, episodes=runs)
    if name in ("arms", "tonic"):
        assert best == world.gain(always(world.actions[1]), episodes=runs) == (0, 0)
        return
    assert best.mean > 3 * best.error
    for action in world.actions[:2]:
        assert best.mean >= world.gain(always(action), episodes=runs).mean - 2 * best.error


@pytest.mark.parametrize("name", ["trial", "retention", "patchy"])
def test_seeds_fix_the_world_and_the_log(name):
    first, again, other = (domains.make(name, seed=seed) for seed in (0, 0, 1))
    assert first.table(20, 5).equals(again.table(20, 5))
    assert not first.table(20, 5).equals(first.table(20, 6))
    assert not first.table(20, 5).equals(other.table(20, 5))


@pytest.mark.parametrize("name", domains.SIMULATED)
def test_the_reader_takes_every_log(name):
    world = domains.make(name)
    size = {"horizon": 200} if world.episodes == 1 else {"episodes": 100}
    log = world.simulate(**size)
    assert len(log) == len(world.table(**size))
    assert set(log.space.names) <= set(world.columns)
    assert set(log.actions) <= set(world.actions)


def test_gains_match_closed_forms():
    trial = domains.make("trial", seed=4)
    spread = np.hypot(trial.by_age, trial.by_marker)
    kept = trial.mean * norm.cdf(trial.mean / spread) + spread * norm.pdf(trial.mean / spread)
    gain = trial.gain(trial.best, discount=1)
    assert gain.mean == pytest.approx(3 * (kept - trial.mean / 2) / 10, abs=3 * gain.error)

    line = domains.make("red-line", seed=4)
    gain = line.gain(line.best, discount=0.9)
    each = 0.55 * line.bonus * norm.cdf(line.line)
    assert gain.mean == pytest.approx(each * (1 - 0.9**10) / 0.1, abs=3 * gain.error)


@pytest.mark.parametrize("name", ["wear", "retention", "arrears"])
def test_a_cut_off_world_is_valued_for_ever(name):
    world, patient = domains.make(name), domains.make(name)
    patient.settling = 700
    found, long = (w.value(None, episodes=1000) for w in (world, patient))
    assert found.mean == pytest.approx(long.mean, rel=0.015)


def test_the_grid_policy_matches_a_search_over_thresholds():
    world = domains.make("wear")

    def above(limit):
        return lambda s: pd.DataFrame({"run": s.vibration <= limit, "service": s.vibration > limit})

    searched = max(world.gain(above(x), episodes=200).mean for x in (4.4, 4.8, 5.2, 5.6))
    assert world.gain(world.best, episodes=200).mean > 0.98 * searched > 0


def test_as_today_goes_to_the_true_practice():
    world = domains.make("red-line")
    assert world.gain(always("as_today")) == world.gain(world.behaviour) == (0, 0)

    class Half:
        def probabilities(self, states):
            return (world.best(states) / 2).assign(as_today=0.5)

    assert world.gain(Half()).mean == pytest.approx(world.gain(world.best).mean / 2, rel=0.05)


def test_bad_policies_and_discounts_are_refused():
    world = domains.make("wear")
    with pytest.raises(InputError, match="Did you mean 'service'"):
        world.gain(always("servise"))
    with pytest.raises(InputError, match="sum to 1"):
        world.gain(lambda states: world.best(states) / 2)
    with pytest.raises(InputError, match="no deadline"):
        world.value(discount=1)
    with pytest.raises(InputError, match="at least 1"):
        domains.make("referral", hidden_odds=0.5)


@pytest.mark.parametrize("name", ["referral", "follow-up"])
@pytest.mark.parametrize("odds", [1, 3])
def test_a_hidden_confounder_has_the_stated_strength_and_misleads(name, odds):
    world = domains.make(name, hidden_odds=odds)
    state = world.start(Luck(100, 0))
    shift = logit(world.informed_practice(state)[:, 1]) - logit(world.practice(state)[:, 1])
    assert np.abs(shift) == pytest.approx(np.log(odds))

    table = world.table(20_000)
    design = np.column_stack([table["action"] == "treat", table["score"], np.ones(len(table))])
    naive = np.linalg.lstsq(design, table["reward"])[0][0]
    assert naive > 0.3 if odds > 1 else naive == pytest.approx(world.effect, abs=0.04)
    assert world.gain(always("treat")).mean < 0
