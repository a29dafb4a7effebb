"""`fdbn act` and `fdbn inspect`."""

import io

import numpy as np
import pandas as pd
import pytest

from fdbn.reading import inspect_log
from spi.cli import main

FLAGS = ["--episode", "unit", "--action", "choice", "--bins", "wear=100,200"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Fixing pays only where wear is over 200. The baseline looks at wear, but not at the site."""
    folder, rng, size = tmp_path_factory.mktemp("act"), np.random.default_rng(0), 600
    wear, fix = rng.uniform(0, 300, size).round(1), rng.random(size) < 0.25
    log = {
        "unit": np.arange(size) // 20,
        "site": rng.choice(["=east", "west"], size),
        "wear": wear,
        "choice": np.where(fix, "fix", "run"),
        "reward": fix == (wear > 200),
    }
    pd.DataFrame(log).astype({"reward": int}).to_csv(folder / "log.csv", index=False)
    (folder / "baseline.csv").write_text("wear,run,fix\n50,.75,.25\n150,.75,.25\n250,.75,.25\n")
    inputs = [str(folder / "log.csv"), "--baseline", str(folder / "baseline.csv"), *FLAGS]
    learner = ["--learner", "flat", "--min-count", "5"]
    assert main(["improve", *inputs, *learner, "--out", str(folder / "out")]) == 0
    return folder


def act(folder, capsys, text, *flags, policy="out"):
    (folder / "states.csv").write_text(text)
    capsys.readouterr()
    return main(
        ["act", str(folder / policy), str(folder / "states.csv"), *flags]
    ), *capsys.readouterr()


def test_act_takes_raw_numbers_and_follows_the_baseline_for_a_new_value(folder, capsys):
    status, out, err = act(
        folder, capsys, "Wear;id;Site\n12,5;1;=east\n999;2;west\n5;3;north\n5;4;"
    )
    assert status == 0
    assert pd.read_csv(io.StringIO(out), keep_default_na=False).to_dict("list") == {
        "site": ["'=east", "west", "north", ""],
        "wear": [12.5, 999, 5, 5],
        "run": [1, 0, 0.75, 0.75],
        "fix": [0, 1, 0.25, 0.25],
    }
    assert "2 rows with an empty cell or a new value: 2 followed the baseline" in err


def test_a_row_that_nothing_can_answer_is_left_as_today(folder, capsys):
    status, out, err = act(folder, capsys, "site,wear\nwest,999\nwest,worn\nwest,\nnorth,1")
    assert status == 0
    assert pd.read_csv(io.StringIO(out))["as_today"].tolist() == [0, 1, 1, 0]
    assert "3 rows with an empty cell or a new value: 2 got as_today, 1 followed the" in err


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "12", "0"],
        ["1.10", "1.1", "2.50"],
        ["12345678901234567890123", "9007199254740993", ""],
        ['say "a,b"', "NA", "two\nlines"],
        ["1e5", "2E3", "1"],
    ],
)
def test_kept_columns_are_copied_as_written(folder, capsys, ids):
    states = pd.DataFrame({"id": ids, "site": "west", "wear": 1, "note": "=1+1"})
    flags = "--keep", "note,id", "--keep", "site"
    out = act(folder, capsys, states.to_csv(index=False), *flags)[1]
    found = pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)
    assert list(found) == ["note", "id", "site", "wear", "run", "fix"]
    assert (found["id"].tolist(), found["note"][0]) == (ids, "'=1+1")


@pytest.mark.parametrize(
    ("flags", "message"), [((), "no column 'wear'"), (("--keep", "id"), "no column 'id'")]
)
def test_act_names_a_column_that_is_lacking(folder, capsys, flags, message):
    status, out, err = act(folder, capsys, "site,age\nwest,1", *flags)
    assert (status, out) == (2, "")
    assert message in err


def test_act_takes_a_rules_file(folder, capsys):
    (folder / "rules.csv").write_text(
        "when,action\nfrail,as_today\negfr < 30 AND sex <> 'm',stop\n"
        "kids = 2 OR ward = 'ICU',call\nstep >= 3,stop\n"
    )
    states = """id,eGFR,sex,frail,kids,ward,step
        1,10,f,yes,0,icu,0
        2,10,x,no,0,a,0
        3,10,,no,2.0,a,0
        4,NA,f,no,1,a,3
        5,50,f,no,1,a,2"""
    status, out, err = act(folder, capsys, states, "--keep", "id", policy="rules.csv")
    found = pd.read_csv(io.StringIO(out))[["stop", "call", "as_today"]].idxmax(axis=1)
    assert (status, found.tolist()) == (0, ["as_today", "stop", "call", "stop", "as_today"])
    assert "No row has 'ICU' in 'ward'" in err
    assert "2 rows with an empty cell or a new value: 2 got the policy's own answer" in err


def test_inspect(folder, capsys):
    assert main(["inspect", str(folder / "log.csv"), *FLAGS]) == 0
    out = capsys.readouterr().out
    kept = pd.read_csv(folder / "log.csv").groupby("unit").head(-1)
    assert "570 transitions in 30 episodes" in out
    assert f"fix: {(kept['choice'] == 'fix').sum()} " in out
    assert f"over 200 ({(kept['wear'] > 200).sum()})" in out


def test_inspection_names_what_will_limit_the_analysis():
    log = pd.DataFrame({"x": [0, 1] * 50 + [2, 0], "action": ["a", "b"] * 50 + ["c", None]})
    found = inspect_log(log, episode="none")
    assert found.actions["count"].to_dict() == {"a": 50, "b": 50, "c": 1}
    for words in ("c (1)", "x=2", "never tries a where x is 1", "no rewards"):
        assert words in " ".join(found.limitations)
