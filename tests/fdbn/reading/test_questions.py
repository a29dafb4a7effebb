"""Where a reading could change the verdict, the reader asks. It never asks about a clean log."""

import shlex

import numpy as np
import pandas as pd
import pytest

import domains
from fdbn import InputError, inspect_log, read_log


def clinic(leaving=lambda rows: 0.15, seed=0, episodes=300, most=12):
    """A panel without flags. After each row the record stops with the chance `leaving`."""
    rng, size = np.random.default_rng(seed), episodes * most
    rows = pd.DataFrame(
        {
            "episode": np.arange(size) // most,
            "step": np.arange(size) % most,
            "mood": rng.choice(["calm", "sad", "wild"], size),
            "pulse": rng.normal(70, 10, size).round(1),
            "action": rng.choice(["rest", "push"], size),
        }
    )
    rows["reward"] = (rows.action == "push") + rng.normal(size=size).round(2)
    leaves = pd.Series(rng.random(size) < leaving(rows))
    return rows[leaves.groupby(rows.episode).cumsum() - leaves == 0].reset_index(drop=True)


CLEAN = clinic()
LAST = CLEAN.episode != CLEAN.episode.shift(-1)
LUCK = np.random.default_rng(1).random(300)[CLEAN.episode]
FLAGGED = CLEAN.assign(terminated=LAST)
TRANSITIONS = CLEAN.assign(next_mood=CLEAN.mood.shift(-1), next_pulse=CLEAN.pulse.shift(-1)).ffill()
SKIPPING = FLAGGED[LAST | (np.random.default_rng(2).random(len(CLEAN)) < 0.6)]
ENDS = {"ends": "terminated"}

# The table, its options, what the question must name, and the options that answer it.
ASKED = {
    "stops follow the action": (
        clinic(lambda r: 0.05 + 0.1 * (r.action == "push")),
        {},
        "action '",
        ENDS,
    ),
    "stops follow a label": (
        clinic(lambda r: 0.05 + 0.3 * (r.mood == "sad")),
        {},
        "mood 'sad'",
        ENDS,
    ),
    "stops follow a number": (
        clinic(lambda r: 0.02 + 0.9 * (r.pulse > 85)),
        {},
        "pulse from",
        ENDS,
    ),
    "a rare outcome": (
        CLEAN.assign(reward=CLEAN.reward - 50 * (LAST & (LUCK < 0.05))),
        {},
        "outcome",
        ENDS,
    ),
    "a small outcome": (
        CLEAN.assign(reward=CLEAN.reward + 2 * (LAST & (LUCK < 0.5))),
        {},
        "outcome",
        ENDS,
    ),
    "nothing but outcomes": (
        CLEAN.assign(reward=np.where(LAST, LUCK, np.nan)),
        {},
        "outcome",
        ENDS,
    ),
    "outcomes in transitions": (
        TRANSITIONS.assign(reward=LAST * (LUCK < 0.5) * 1),
        {},
        "outcome",
        ENDS,
    ),
    "outcomes in closing rows": (
        CLEAN.assign(action=CLEAN.action.mask(LAST), reward=LAST * LUCK),
        {},
        "outcome",
        ENDS,
    ),
    "a copied reward": (FLAGGED.assign(reward=LUCK), {}, "--outcome reward", {"outcome": "reward"}),
    "a copy of the outcome": (
        FLAGGED.assign(flag=LUCK < 0.3, reward=LAST * (LUCK < 0.3) * -1),
        {},
        "--state mood,pulse",
        {"state": "mood,pulse"},
    ),
    "a copy of the ending": (
        CLEAN.assign(flag=LUCK < 0.3, terminated=LAST & (LUCK < 0.3)),
        {},
        "'flag'",
        {"state": "mood"},
    ),
    "the length of the stay": (
        FLAGGED.assign(nights=CLEAN.groupby("episode").step.transform("size")),
        {},
        "'nights'",
        {"state": "mood"},
    ),
    "an outcome by name": (
        FLAGGED.assign(mortality_90d=LUCK < 0.3, reward=LAST * (LUCK < 0.2) * -1),
        {},
        "'mortality_90d'",
        {"state": "mood"},
    ),
    "a cost as reward": (
        CLEAN.rename(columns={"reward": "repair_cost"}),
        {"reward": "repair_cost"},
        "--cost repair_cost",
        {"cost": "none"},
    ),
    "a cost with no role": (CLEAN.assign(Cost=CLEAN.step % 3), {}, "--cost Cost", {"cost": "Cost"}),
    "late rewards": (
        CLEAN.assign(reward=CLEAN.groupby("episode").reward.shift()),
        {},
        "--late-reward",
        {"late_reward": False},
    ),
    "empty actions": (
        FLAGGED.replace({"action": {"rest": None}}),
        {},
        "--empty-action",
        {"empty_action": "rest"},
    ),
    "a loose confounder": (
        TRANSITIONS.assign(alarm=(CLEAN.action == "push") & (LUCK < 0.5)),
        {},
        "--state mood,pulse,alarm",
        {"state": "mood,pulse,alarm"},
    ),
    "gaps beside endings": (SKIPPING, {}, "--gaps hold", {"gaps": "ignore"}),
    "gaps follow the action": (
        CLEAN.assign(step=(1 + (CLEAN.action == "rest")).cumsum().shift(fill_value=0)),
        {},
        "action '",
        {"gaps": "hold"},
    ),
}
# These leave nothing that `inspect` could show.
REFUSED = {
    "next values between hidden ends": (
        CLEAN[["mood", "action"]].assign(to=CLEAN.mood.shift(-1).mask(LAST, "sad")),
        {"episode": "none"},
        "--next mood=to",
        {"next": "mood=to"},
    ),
    "a next value by name": (
        CLEAN.assign(new_mood="sad"),
        {"episode": "each"},
        "--next mood=new_mood",
        {"next": "mood=new_mood"},
    ),
    "visits out of order": (
        FLAGGED.rename(columns={"step": "n"}).sample(frac=1, random_state=0),
        {},
        "--step n",
        {"step": "n"},
    ),
    "units in one run": (
        FLAGGED[:99].drop(columns="step").rename(columns={"episode": "unit"}),
        {"episode": "none"},
        "--episode unit",
        {"episode": "unit"},
    ),
    "one next value": (
        CLEAN.assign(later=CLEAN.mood.shift(-1)),
        {},
        "--next mood=later",
        {"next": "mood=later"},
    ),
    "previous and present": (
        CLEAN.drop(columns="pulse").assign(prev_mood=CLEAN.mood.shift()),
        {},
        "--next none",
        {"next": "none"},
    ),
    "next values in one run": (
        TRANSITIONS[["mood", "action", "next_mood"]].set_axis(["s", "action", "sp"], axis=1),
        {},
        "--next s=sp",
        {"next": "s=sp"},
    ),
    "visits as actions": (
        pd.DataFrame({"L1": [0, 1], "A1": 0, "L2": 1, "A2": 1}),
        {"action": "A1,A2", "episode": "none"},
        "--wide --action A",
        {"wide": False},
    ),
    "a first visit alone": (
        pd.DataFrame({"L1": [0, 1], "A1": 0, "L2": 1, "A2": 1}),
        {"action": "A1", "episode": "each"},
        "--wide",
        {"state": "L1"},
    ),
    "counts": (
        CLEAN.groupby(["mood", "action"]).size().reset_index(name="Freq"),
        {"episode": "each"},
        "--count Freq",
        {"count": "Freq"},
    ),
    "a dose": (
        CLEAN.assign(action=CLEAN.reward * CLEAN.pulse // 0.5 / 2),
        {},
        "--bins action=3",
        {"bins": "action=3"},
    ),
    "dates out of order": (
        CLEAN.assign(
            step=pd.Timestamp("2024-01-01") + pd.to_timedelta(CLEAN.step // 2, "D")
        ).rename(columns={"step": "seen"})[::-1],
        {},
        "--step seen",
        {"step": "none"},
    ),
}


@pytest.mark.parametrize("case", [*ASKED, *REFUSED])
def test_a_doubt_is_asked_about_until_a_flag_answers_it(case):
    table, options, named, answer = (ASKED | REFUSED)[case]
    with pytest.raises(InputError, match=named) as error:
        read_log(table, **options)
    assert len(read_log(table, **options | answer))
    if case in ASKED:
        shown = inspect_log(table, **options)
        assert shown.questions[0] == str(error.value)
        assert "Nothing stands out" not in repr(shown)


NOT_ASKED = {
    "a few steady rewards": FLAGGED.assign(reward=LUCK)[:25],
    "a trait that sways the end a little": FLAGGED.assign(
        readmitted=LUCK < 0.3, reward=CLEAN.reward + 0.6 * (LUCK < 0.3)
    ),
    "the time left": FLAGGED.assign(step=12 - CLEAN.step).rename(columns={"step": "left"}),
    "stops at random": CLEAN,
    "stops follow a trait": clinic(lambda r: 0.05 + 0.3 * (r.episode % 2)).eval(
        "group = episode % 2"
    ),
    "stops at the day's end": clinic(lambda r: 0.4 * ((r.step + r.episode) % 3 == 0)).eval(
        "slot = (step + episode) % 3"
    ),
    "stops come early": clinic(lambda r: 0.05 + 0.5 * (r.step == 1)).eval(
        "pulse = pulse + 9 * step"
    ),
    "rewards drift": clinic(lambda r: 0, most=3).eval("reward = reward + 9 * step"),
    "a trait sets the reward": FLAGGED.assign(
        plan=LUCK < 0.5, reward=CLEAN.reward + 30 * (LUCK < 0.5)
    ),
    "a lag in the state": CLEAN.assign(mood_lag1=CLEAN.mood.shift()),
    "a risk score": FLAGGED.assign(mortality_risk=LUCK, reward=LAST * (LUCK > 0.8) * -1),
    "a name alone": FLAGGED.assign(readmitted=LUCK < 0.3),
    "an idle extra column": TRANSITIONS.assign(noise=CLEAN.step % 2, site_id=CLEAN.episode // 4),
    "a few skipped steps": FLAGGED[LAST | (CLEAN.index % 20 > 0)],
}


@pytest.mark.parametrize("case", NOT_ASKED)
def test_what_only_looks_alike_is_not_asked_about(case):
    assert inspect_log(NOT_ASKED[case]).questions == ()


@pytest.mark.parametrize("name", domains.DOMAINS)
def test_the_domains_logs_raise_no_question(name):
    world = domains.make(name)
    table = world.table(60) if name in domains.EVERYDAY else world.simulate(20, 0).frame()
    assert len(read_log(table)) == len(table)


def test_inspect_shows_endings_and_both_totals():
    shown = repr(inspect_log(CLEAN))
    assert "0 terminated, 0 marked as cut off, 300 just stop" in shown
    assert (
        f"{CLEAN.reward.sum():.2f} in the file, and {CLEAN.reward[~LAST].sum():.2f} as read"
        in shown
    )


def test_a_state_that_is_never_left_ends_the_episode():
    dying = LAST & (CLEAN.step < 11)
    moves = TRANSITIONS.assign(next_mood=TRANSITIONS.next_mood.mask(dying, "gone"))
    corner = moves.drop(columns=["pulse", "next_pulse"]).assign(
        x=CLEAN.mood == "calm",
        next_x=dying | (moves.next_mood == "calm"),
        next_mood=TRANSITIONS.next_mood.mask(dying, "sad"),
    )
    for table in (moves, moves.drop(columns=["episode", "step"]), corner):
        assert read_log(table).terminated.tolist() == dying.tolist()
    assert not read_log(moves, ends="cut-off").terminated.any()
    for word in ("NA", "censored"):
        assert not inspect_log(moves.replace("gone", word)).log.terminated.any()


def test_holding_a_state_over_gaps_gives_the_chance_of_an_ending_per_step():
    rows = pd.DataFrame(
        {"episode": 1, "step": [0, 1, 2, 5, 6.4], "x": list("aabbc"), "action": [0, 0, 1, 0, None]}
    ).assign(reward=[1, 1, 6, 2, None], terminated=[0, 0, 0, 0, 1])
    log = read_log(rows, gaps="hold")
    assert log.slots.tolist() == [[0, 0], [0, 1], [1, 1], [1, 1], [1, 1], [1, 1], [1, 2]]
    assert (log.reward.tolist(), log.step.tolist()) == ([1, 1, 2, 2, 2, 1, 1], list(range(7)))
    assert log.terminated.tolist() == [False] * 6 + [True]


def test_one_column_may_be_the_cost_and_the_ending():
    log = read_log(CLEAN.drop(columns="reward").assign(y=LAST * 1), cost="y", terminated="y")
    assert log.reward.tolist() == (-1.0 * log.terminated).tolist() == (-1.0 * LAST).tolist()


def test_a_closing_row_pays_only_an_ending_that_it_does_not_repeat():
    rows = FLAGGED.assign(action=CLEAN.action.mask(LAST), reward=-1)
    assert set(read_log(rows).reward) == {-1}
    unflagged = CLEAN.assign(action=CLEAN.action.mask(LAST))
    assert read_log(unflagged).reward.tolist() == CLEAN.reward[~LAST].tolist()


def test_a_numeric_action_is_binned():
    log = read_log(FLAGGED.assign(action=CLEAN.pulse - 60), bins={"action": [5, 15]})
    assert log.actions == ("up to 5", "5 to 15", "over 15")
    assert log.action.tolist() == ((CLEAN.pulse > 65) * 1 + (CLEAN.pulse > 75)).tolist()


def test_ties_keep_the_order_of_a_file_that_is_in_order():
    rows = pd.DataFrame({"episode": 1, "step": [1, 2, 2, 3, 4], "x": list("abcde"), "action": 0})
    assert read_log(rows).slots.tolist() == [[0, 1], [1, 2], [2, 3], [3, 4]]
    for doubtful in (rows[::-1], rows.assign(x=list("abbde"))):
        with pytest.raises(InputError, match="both have step '2'"):
            read_log(doubtful)


@pytest.mark.parametrize("name", ["Visit date", "patient's day", 'day ("$")'])
def test_a_suggested_flag_can_be_pasted_into_a_shell(name):
    days = pd.date_range("2024-01-01", periods=6).tolist() * 2
    frame = pd.DataFrame({"episode": [1] * 6 + [2] * 6, name: days, "x": 0, "action": "go"})
    with pytest.raises(InputError) as error:
        read_log(frame)
    flag = str(error.value).partition("Pass ")[2].partition(" if it orders")[0]
    assert shlex.split(flag) == ["--step", name]


def test_notes_on_labels():
    rows = pd.DataFrame({"x": ["BBB"] * 20 + ["BBB-"], "y": ["(1, 0)", "(0, 2)", "(1, 1)"] * 7})
    rows["action"] = pd.Categorical(["go"] * 21, ["go", "stay"])
    log = read_log(rows, episode="each")
    assert log.space.variables[0].labels == ("BBB", "BBB-")
    assert "no row has: stay" in log.notes[0] and "split it" in log.notes[1]
