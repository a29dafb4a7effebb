"""Which rows of a log are transitions, and which columns play which part."""

import io

import numpy as np
import pandas as pd
import pytest

from fdbn import InputError, read_log
from fdbn.log import Clock


def table(text):
    return pd.read_csv(io.StringIO(text.replace(" ", "\n")), dtype=str, keep_default_na=False)


def moves(log):
    """Each transition as `state>next state`, with `!` if it terminated and `?` for no value."""
    labels = (*log.space.variables[0].labels, "?")
    rows = zip(log.state[:, 0], log.next_state[:, 0], log.terminated, strict=True)
    return " ".join(f"{labels[a]}>{labels[b]}{'!' * int(end)}" for a, b, end in rows)


HEAD = "episode,step,x,action,reward,terminated,truncated "


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("1,0,a,go,1,0,0 1,1,b,go,2,0,0 1,2,c,,,,", "a>b b>c"),
        ("1,0,a,go,1,0,0 1,1,b,go,2,0,0", "a>b"),
        ("1,0,a,go,1,0,0 1,1,b,go,2,1,0", "a>b b>?!"),
        ("1,0,a,go,1,0,0 1,1,b,go,2,0,1", "a>b"),
        ("1,0,a,go,1,0,0 1,1,b,go,2,1,1", "a>b b>?!"),
        ("1,0,a,go,1,1,0 1,1,b,,,,", "a>b!"),
        ("1,0,a,go,1,0,0 1,1,b,,,1,0", "a>b!"),
        ("1,0,a,go,1,0,1 1,1,b,,,,", "a>b"),
        ("1,0,a,go,1,1,0 1,1,b,go,2,0,0 1,2,c,,,,", "a>?! b>c"),
        ("1,0,a,go,1,0,0 1,1,b,go,2,0,0 1,3,c,go,3,0,0 1,4,d,,,,", "a>b c>d"),
        ("1,0,a,go,1,0,0 1,1,b,,2,0,0 1,2,c,go,3,0,0 1,3,d,,,,", "a>b c>d"),
        ("1,0,a,go,1,0,0 1,1,,go,2,0,0 1,2,c,,,,", "a>? ?>c"),
        ("1,0,a,go,1,0,0 1,1,b,go,2,0,0 1,,c,go,3,0,0 1,3,d,,,,", "a>b"),
        ("10,1,d,,,, 2,1,b,,,, 10,0,c,go,1,0,0 2.0,0,a,go,1,0,0 3,0,e,go,1,0,0", "a>b c>d"),
    ],
)
def test_panel_transitions(rows, expected):
    assert moves(read_log(table(HEAD + rows))) == expected


def test_a_terminated_row_keeps_its_reward_and_losses_are_counted():
    log = read_log(table(HEAD + "1,0,a,go,1,0,0 1,1,b,go,2,0,0 1,3,c,go,7,1,0 2,0,d,go,1,0,0"))
    assert log.reward.tolist() == [1, 7]
    assert log.follows.tolist() == [False, False]
    assert set(log.notes) == {
        "No transition from 1 row where the record stops.",
        "No transition from 1 row before a skipped step.",
        "The next state is unknown in 1 row that terminated.",
    }


def test_an_episode_of_one_row_counts_among_those_with_no_next_state():
    log = read_log(table(HEAD + "1,0,a,go,1,0,0 1,1,b,go,2,1,0 2,0,c,go,7,1,0"))
    assert log.notes == ("The next state is unknown in 2 rows that terminated.",)


def test_starts_are_first_states_even_without_a_transition():
    log = read_log(table("episode,x,action 1,a, 1,b,go 1,c, 2,d,go"))
    assert log.space.frame(log.starts)["x"].tolist() == ["a", "d"]
    run = read_log(table("x,action a,go b,go c,"), episode="none")
    assert run.space.frame(run.starts)["x"].tolist() == ["a", "b"]
    assert np.isnan(run.reward).all()


def test_interleaved_episodes_and_a_lost_episode_cell():
    assert moves(read_log(table("episode,x,action 1,a,go 2,c,go 1,b, 2,d,"))) == "a>b c>d"
    assert moves(read_log(table("episode,x,action 1,a,go 1,b,go ,c,go 1,d,go 1,e,"))) == "a>b d>e"


@pytest.mark.parametrize(
    "steps",
    [
        "0 5 10 20 25",
        "0.1 0.2 0.3 0.5 0.6",
        "2023-11-30 2023-12-31 2024-01-31 2024-03-31 2024-04-30",
        "202311 202312 202401 202403 202404",
        "2024-01-04 2024-01-05 2024-01-08 2024-01-10 2024-01-11",
        "30/01/2024 31/01/2024 01/02/2024 03/02/2024 04/02/2024",
        "01.11.2023 01.12.2023 01.01.2024 01.03.2024 01.04.2024",
        "2023Q3 2023Q4 2024Q1 2024Q3 2024Q4",
        "9:30 9:45 10:00 10:30 10:45",
        "w8 w9 w10 w12 w13",
    ],
)
def test_steps_order_rows_and_show_a_skip(steps):
    frame = pd.DataFrame({"episode": 1, "step": steps.split(), "x": list("abcde"), "action": "go"})
    assert moves(read_log(frame.iloc[::-1])) == "a>b b>c d>e"


@pytest.mark.parametrize(
    ("times", "steps", "clock"),
    [
        ("10 15 25 30 20 25", [0, 3, 2], ("week", 10, 5)),
        ("1 2 4 5 1.5 2.5", [0, 3, 0], ("step", 0, 1)),
        (
            "2024-01-06 2024-01-07 2024-01-10 2024-01-11 2024-03-01 2024-03-02",
            [0, 4, 0],
            ("step", 0, 1),
        ),
    ],
)
def test_steps_are_counted_on_the_users_numbering(times, steps, clock):
    frame = pd.DataFrame({"episode": list("aaaabb"), "week": times.split(), "x": 0, "action": 0})
    log = read_log(frame, step="week")
    assert (log.step.tolist(), log.clock) == (steps, Clock(*clock))


def test_uneven_times_only_order_the_rows():
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 10, 35, 52, 120, 163], "h")
    log = read_log(pd.DataFrame({"step": times, "x": list("abcdef"), "action": 0}), episode="none")
    assert moves(log) == "a>b b>c c>d d>e e>f"
    assert any("unevenly" in note for note in log.notes)


def test_a_word_for_no_action_that_only_closes_episodes():
    assert read_log(table("episode,x,action 1,a,go 1,b,None 2,a,go 2,b,None")).actions == ("go",)
    assert read_log(table("episode,x,action 1,a,None 1,b,go 1,a,None")).actions == ("go", "None")


def test_late_reward():
    log = read_log(table("episode,x,action,reward 1,a,go, 1,b,go,5 1,c,,6"), late_reward=True)
    assert log.reward.tolist() == [5, 6]
    with pytest.raises(InputError, match="--late-reward"):
        read_log(table("episode,x,action,reward 1,a,go, 1,b,,5 2,a,go, 2,b,,6"))


def test_transitions_follow_one_another_only_where_their_states_agree():
    log = read_log(table("x,action,next_x a,go,b b,go,c a,go,b b,go,a"))
    assert log.follows.tolist() == [False, True, False, True]


def test_several_action_columns():
    frame = table("episode,x,drug,dose 1,a,on,2 1,b,off,10 1,c,on,2.0 1,d,on, 1,e,,")
    log = read_log(frame, action="drug,dose")
    assert [log.actions[code] for code in log.action] == ["on+2", "off+10", "on+2"]


def test_one_copy_of_a_state_fills_the_other():
    head = "episode,step,x,action,next_x "
    assert moves(read_log(table(head + "1,0,a,go, 1,1,b,go,c 1,2,,go,d 2,0,,go,a"))) == (
        "a>b b>c c>d ?>a"
    )
    # Where the copies disagree, the rows are not what they seem.
    assert moves(read_log(table(head + "1,0,a,go, 1,1,b,go,c 1,2,a,go,d"))) == "a>? b>c a>d"


def test_roles_by_other_spellings_and_a_named_index():
    frame = table("Episode,STEP,Heart_Rate,Action,Next-Heart-Rate,y,y_next 1,0,a,go,b,0,1")
    log = read_log(frame.set_index(["Episode", "STEP"]))
    assert log.space.names == ("Heart_Rate", "y")
    assert log.layout["step"] == "STEP"


def test_done_needs_a_role():
    frame = table("episode,x,action,done 1,a,go,0 1,b,go,TRUE")
    with pytest.raises(InputError, match=r"--terminated done.*--truncated done"):
        read_log(frame)
    assert moves(read_log(frame, terminated="done")) == "a>b b>?!"
    assert moves(read_log(frame, truncated="done")) == "a>b"
    assert read_log(frame, terminated="none").space.names == ("x",)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("episode,x,reward 1,a,0", {}, "no column 'action'.*--action"),
        ("x,action a,go b,go", {}, "no column 'episode'.*--episode none"),
        ("x,action,next_x,next_y a,go,b,1", {}, "no column 'y'"),
        ("x,y,action,next_x a,1,go,b", {"state": "x,y"}, "no column 'next_y'"),
        ("episode,x,action 1,a,go", {"state": "z"}, "no column 'z'.*--state"),
        ("x,action,next_x,n a,go,b,0", {"count": "n"}, "nothing is left"),
        ("L1,A1,A2 a,,", {"wide": True, "action": "A"}, "no transitions"),
        ("id,A1,A2 a,,", {"wide": True, "action": "A"}, "has no decision"),
        ("episode,step,x,action 1,,a,go ,1,b,go", {}, "no row with both"),
        ("episode,x,action", {}, "is empty"),
        ("episode,x,action 1,a,go 2,b,go", {}, "no transitions"),
        ("episode,action 1,go 1,go", {}, "no state variables"),
        ("episode,step,x,action 1,0,a,go 1,0,b,go", {}, "rows 0 and 1 both have step '0'"),
        ("episode,x,action,reward 1,a,go,1 1,b,go,lots", {}, "row 1, column 'reward': 'lots'"),
        ("episode,x,action,reward 1,a,go,inf 1,b,go,1", {}, "'inf' is not a finite number"),
        ("episode,x,action,terminated 1,a,go,2 1,b,go,0", {}, "'2' is neither true nor false"),
        ("episode,step,x,action 1,0,a,go 1,soon,b,go", {}, "'soon' cannot order"),
        (
            "episode,x,action,choice 1,a,0,go 1,b,0,go",
            {"action": "choice", "state": "action"},
            "cannot be called",
        ),
        ("episode,t,x,action 1,0,a,go 1,1,a,go 1,2,a,go 1,3,a,go", {}, "--step t"),
        ("episode,step,x,action 1,01/02/2024,a,go 1,02/01/2024,b,go", {}, "day or the month"),
        ("episode,x,action 1,a,go 1,b,go", {"stat": "x"}, "Did you mean 'state'"),
    ],
)
def test_errors_name_the_cause(text, options, message):
    with pytest.raises(InputError, match=message):
        read_log(table(text), **options)


def test_real_panels(shared_data):
    bus = read_log(
        shared_data / "rust_bus/panel.csv",
        episode="bus_id",
        step="month",
        action="decision",
        state="mileage",
        bins=["mileage=12"],
    )
    assert (len(bus), bus.action.sum(), bus.space.sizes) == (15406, 124, (12,))
    assert np.abs(np.bincount(bus.state[:, 0]) / len(bus) * 12 - 1).max() < 0.06
    star = read_log(
        shared_data / "project_star/panel.csv", episode="student", step="grade", action="decision"
    )
    assert (len(star), np.isfinite(star.reward).sum()) == (14979, 13236)
    assert star.space.sizes == (3, 5, 5, 2, 4)
