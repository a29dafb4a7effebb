import json

import pandas as pd
import pytest

import fdbn
from spi.cli import main

SMALL = "explore sysadmin --machines 3 --steps 200 --seed 1"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_run_gives_a_plot_and_a_log_that_improve_reads(tmp_path, capsys):
    assert main(SMALL.split()) == 0
    progress = pd.read_csv("exploration/progress.csv")
    assert f"{progress.regret.sum():.1f}" in capsys.readouterr().out
    assert (tmp_path / "exploration/reward.png").read_bytes().startswith(b"\x89PNG")
    assert fdbn.read_log("exploration/log.csv").reward.tolist() == progress.reward.tolist()
    improve = "improve exploration/log.csv --rewards exploration/rewards.csv --out result"
    assert main(improve.split()) == 0
    assert "verdict" in json.loads((tmp_path / "result/summary.json").read_text())


def test_a_run_resumed_in_place_keeps_the_earlier_log():
    assert main(f"{SMALL} --agent lse-rmax --learner ssla --alike --horizon 5".split()) == 0
    first = pd.read_csv("exploration/log.csv")
    assert main(f"{SMALL} --resume exploration".split()) == 0
    both = pd.read_csv("exploration/log.csv")
    assert len(both) == 400
    pd.testing.assert_frame_equal(both[:200], first)
    assert fdbn.load("exploration/model.fdbn").details["settings"]["alike"] == [["m0", "m1", "m2"]]


def test_a_gymnasium_id():
    assert main(["explore", "FrozenLake-v1", "--agent", "rmax", "--steps", "50"]) == 0
    assert fdbn.read_log("exploration/log.csv").terminated.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sysadmn", "Did you mean 'sysadmin'"),
        ("sysadmin --agent lse", "Unknown agent 'lse'"),
        ("sysadmin --steps 0", "steps is 0"),
        ("sysadmin --min-count 3", "'min_count'"),
        ("sysadmin --machines 40", "Too large"),
        ("sysadmin --resume nowhere", "Cannot read nowhere"),
        ("sysadmin --resume nowhere --horizon 3", "Leave out horizon"),
        ("FrozenLake-v1 --machines 3", "takes no machines"),
    ],
)
def test_bad_input_writes_nothing(arguments, message, capsys, tmp_path):
    assert main(["explore", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
