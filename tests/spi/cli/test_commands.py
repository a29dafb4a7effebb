import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import domains
from fdbn.reading import read_inputs
from spi.cli import COMMANDS, main

SMALL = "sysadmin --machines 3"
IMPROVE = "improve w/log.csv --baseline w/baseline.csv --rewards w/rewards.csv --out r"


@pytest.fixture
def fdbn(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds a small world's files, and returns what it printed."""

    def run(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        if status:
            assert printed.err.startswith("fdbn: ") and printed.err.count("\n") == 1
        return printed.err if status else printed.out

    monkeypatch.chdir(tmp_path)
    run(f"simulate {SMALL} --episodes 60 --seed 1 --out w")
    return run


def figures(text):
    lines = [line.rsplit(maxsplit=1) for line in text.splitlines()]
    return {name: float(figure) for name, figure in lines}


def test_simulate_improve_evaluate(fdbn):
    fdbn(f"{IMPROVE} --parents w/parents.json --min-count 10")
    summary = json.loads(Path("r/summary.json").read_text(encoding="utf-8"))
    assert (summary["learner"], summary["verdict"]) == ("known-parents", "unverified")
    assert figures(fdbn(f"evaluate {SMALL} r/policy.csv"))["gap closed"] > 0.8
    assert fdbn(f"evaluate {SMALL} r") == fdbn(f"evaluate {SMALL} r/policy.csv")
    assert figures(fdbn(f"evaluate {SMALL} w/baseline.csv"))["gap closed"] == 0


def test_a_seed_fixes_the_log(fdbn):
    for seed in (1, 2):
        fdbn(f"simulate {SMALL} --episodes 60 --seed {seed} --out again")
        assert (Path("again/log.csv").read_bytes() == Path("w/log.csv").read_bytes()) == (seed == 1)


def test_a_domain_too_large_to_solve_is_logged_under_the_uniform_policy(fdbn):
    fdbn("simulate sysadmin --machines 30 --episodes 2 --out w")
    assert not Path("w/rewards.csv").exists()
    inputs = read_inputs("w/log.csv", "w/baseline.csv", list(Path("w").glob("rewards-*.csv")))
    log = inputs.log
    assert (inputs.rewards.paid(log.space, log.slots, log.action) == log.reward).all()
    assert inputs.baseline(log.state) == pytest.approx(1 / 31)


def test_the_uniform_policy_can_be_logged(fdbn):
    fdbn(f"simulate {SMALL} --uniform --out w")
    assert pd.read_csv("w/baseline.csv").to_numpy().tolist() == [[0.25] * 4]
    assert pd.read_csv("w/log.csv")["action"].value_counts().min() > 900


def test_a_result_may_share_a_folder_with_its_log(fdbn):
    fdbn("improve w/log.csv --learner flat --method soft-spibb --soft-epsilon 0.5 --out w")
    assert Path("w/log.csv").exists() and Path("w/policy.csv").exists()


def test_learn_and_show(fdbn):
    fdbn("learn w/log.csv --parents w/parents.json --out m.fdbn")
    truth = domains.make("sysadmin", machines=3).model.structure()
    assert json.loads(fdbn("show m.fdbn --json")) == truth
    assert json.loads(fdbn("show m.fdbn --json --action reboot1 --variable m1")) == {
        "reboot1": {"m1": []}
    }
    assert "\nm1\n  reboot1: <- (no parents)\n" in fdbn("show m.fdbn --action reboot1")
    uses = (pd.read_csv("w/log.csv")["action"] == "reboot1").sum()
    last = fdbn("show m.fdbn --action reboot1 --variable m1").splitlines()[-1]
    assert last.split() == ["0.000", "1.000", str(uses), "yes"]


def test_the_demo_improves_on_its_baseline(fdbn):
    answer, true = fdbn("demo").split("True gains:\n")
    gains = figures(true.split("\n\n")[0])
    assert "if vibration" in answer
    assert min(gains["rules"], gains["full policy"]) > 0.8 * gains["best known"] > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("improv w/log.csv", "improve"),
        ("improve w/log.csv", "--out"),
        ("improve w/log.csv --out r --discount high", "high"),
        ("improve w/log.csv --out r --min-cont 3", "--min-cont"),
        ("improve w/log.csv --out r --learner flatt", "Did you mean 'flat'"),
        ("improve w/log.csv --out r --learner flat --in-degree 2", "in_degree"),
        ("improve w/log.csv --out r --learner flat --min-count 0", "min_count is 0"),
        ("improve w/log.csv --out r --in-degree 2", "--learner: sl, k-meteorologists"),
        ("improve absent.csv --out r", "absent.csv"),
        ("improve absent.csv --out w/log.csv", "not a folder"),
        ("learn w/log.csv --out w/log.csv", "left alone"),
        ("learn w/log.csv --out m --parents absent.json", "absent.json"),
        ("show w/log.csv", "not a model"),
        ("simulate sysadmin --out r --episodes 0", "episodes"),
        ("simulate sysadmin --out r --episodes 1000000000", "Too large"),
        ("simulate sysadmin --out r --seed -1", "seed"),
        ("simulate taxi --out r --machines 3", "machines"),
        ("evaluate taxi w/baseline.csv", "baseline.csv"),
        ("study safe-improvment --out r", "Did you mean 'safe-improvement'"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(fdbn, line, message):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert message in fdbn(line, status=2)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before
    assert not Path("r").exists()


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from spi.cli import COMMANDS, main\n"
        "for line in [[], *([name] for name in COMMANDS)]: main([*line, '--help'])\n"
        "assert not {'numpy', 'pandas', 'pgmpy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    assert all(f"fdbn {name} " in done.stdout for name in COMMANDS)


def test_with_standard_error_closed_no_message_gets_into_the_output(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert main(["show", "absent.fdbn"]) == 2
    assert capsys.readouterr().out == ""
