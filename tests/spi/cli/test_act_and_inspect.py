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


def act(folder, capsys, text):
    (folder / "states.csv").write_text(text)
    capsys.readouterr()
    return main(["act", str(folder / "out"), str(folder / "states.csv")]), *capsys.readouterr()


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
    assert "Followed the baseline in 2 states" in err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "site,wear\nwest,1\nwest,worn",
            "row 3, column 'wear': the log never showed the value 'worn'",
        ),
        ("site,wear\nwest,", "row 2, column 'wear': the cell is empty"),
        ("site,age\nwest,1", "no column 'wear'"),
    ],
)
def test_act_says_when_it_has_no_answer(folder, capsys, text, message):
    status, out, err = act(folder, capsys, text)
    assert (status, out) == (2, "")
    assert message in err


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
