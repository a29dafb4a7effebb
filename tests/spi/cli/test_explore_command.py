import json
import math
import signal

import pandas as pd
import pytest

import fdbn
import spi
from fdbn.learners.rewards import RewardLearner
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


def test_a_saved_agent_is_replaced_only_when_asked(capsys):
    short = "explore sysadmin --machines 2 --agent rmax --steps"
    assert main(f"{short} 5 --out a".split()) == main(f"{short} 6 --out b".split()) == 0
    for line in (f"{short} 7 --out a", "explore sysadmin --machines 2 --resume b --out a"):
        assert main(line.split()) == 2
        assert "--overwrite" in capsys.readouterr().err
    assert spi.load_agent("a/agent.fdbn").steps == 5
    assert main(f"{short} 7 --out a --overwrite".split()) == 0
    assert spi.load_agent("a/agent.fdbn").steps == 7


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_run_that_is_stopped_while_learning_is_saved_and_resumes(number, monkeypatch, capsys):
    update = RewardLearner.update

    def stopped(self, log):
        if log.step[-1] > 30:
            signal.raise_signal(number)
        update(self, log)

    with monkeypatch.context() as patch:
        patch.setattr(RewardLearner, "update", stopped)
        assert main(f"{SMALL} --agent factored-rmax".split()) == 130
    assert "--resume exploration" in capsys.readouterr().err
    steps = len(pd.read_csv("exploration/log.csv"))
    assert 30 < steps < 200
    assert sum(cpds[0].counts.sum() for cpds in fdbn.load("exploration").cpds) == steps
    assert main(f"{SMALL} --resume exploration".split()) == 0
    assert len(pd.read_csv("exploration/log.csv")) == steps + 200


def test_a_binned_environment_resumes_with_its_bins():
    line = "explore CartPole-v1 --steps 30"
    assert main(f"{line} --agent rmax --bins 2".split()) == 0
    assert main(f"{line} --resume exploration".split()) == 0
    assert fdbn.read_log("exploration/log.csv").space.sizes == (2, 2, 2, 2)


@pytest.mark.parametrize(
    ("flag", "phases"), [("", 4), ("--regular-phases inf", math.inf), ("--regular-phases 2", 2)]
)
def test_lse_rmax_keeps_its_phases_when_saved(flag, phases):
    assert main(f"explore sysadmin --machines 2 --steps 5 --agent lse-rmax {flag}".split()) == 0
    assert spi.load_agent("exploration/agent.fdbn").regular_phases == phases
