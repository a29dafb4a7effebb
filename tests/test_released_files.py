"""What release 0.1.0 saved still opens, and gives the answers that it gave then.

0.1.0 wrote the folders in fixtures/version-1 (report.html is left out), so never write them anew.
In each, answers.csv is its `fdbn act` on states.csv, and parents.json its `fdbn show --json`.
"""

import io
import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import fdbn
import spi
from spi.cli import main

SAVED = Path(__file__).parent / "fixtures" / "version-1"
WITH_POLICY = [
    "log-alone",
    "given-baseline",
    "binned",
    "unverified",
    "plan",
    "rows",
    "rows-estimated-baseline",
    "approximate-given-baseline",
    "approximate-estimated-baseline",
]


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*line, status=0):
        monkeypatch.setattr(sys, "argv", ["fdbn", *map(str, line)])
        try:
            found = main()
        except SystemExit as stop:
            found = stop.code
        printed = capsys.readouterr()
        assert (found or 0) == status, printed.err
        return printed

    return run


@pytest.mark.parametrize("name", WITH_POLICY)
def test_a_result_acts_as_it_did(name, run):
    folder = SAVED / name
    found = pd.read_csv(io.StringIO(run("act", folder, folder / "states.csv").out))
    expected = pd.read_csv(folder / "answers.csv")
    pd.testing.assert_frame_equal(found[expected.columns], expected, check_dtype=False, atol=1e-6)


def test_a_result_without_a_policy_says_so(run):
    folder = SAVED / "no-policy"
    printed = run("act", folder, folder / "states.csv", status=2)
    assert "keep-baseline" in printed.err
    assert not printed.out


@pytest.mark.parametrize("name", [*WITH_POLICY, "no-policy"])
def test_a_result_keeps_its_model(name, run):
    folder = SAVED / name
    parents = json.loads((folder / "parents.json").read_text(encoding="utf-8"))
    assert json.loads(run("show", folder, "--json").out) == parents
    assert fdbn.load(folder / "model.fdbn").structure() == parents


def test_an_old_output_folder_is_still_ours_to_replace(run, tmp_path):
    folder = shutil.copytree(SAVED / "plan", tmp_path / "plan")
    rewards = tmp_path / "rewards.csv"
    rewards.write_text("action,reward\nrun,0\nrepair,1\n")
    run("plan", SAVED / "plan", "--rewards", rewards, "--out", folder)
    assert (pd.read_csv(folder / "policy.csv")["repair"] == 1).all()


@pytest.mark.parametrize(("name", "earned"), [("thompson", 77), ("factored-rmax", 73)])
def test_an_agent_resumes(name, earned):
    agent = spi.load_agent(SAVED / f"agent-{name}.fdbn")
    seen = agent.log.frame()
    assert seen["action"].value_counts().to_dict() == {"wait": 56, "switch": 24}
    assert (seen["episode"].nunique(), seen["reward"].sum()) == (20, earned)
    assert agent.model.structure() == {"wait": {"lamp": ["lamp"]}, "switch": {"lamp": ["lamp"]}}
    assert [agent.act({"lamp": lamp}) for lamp in ("off", "on")] == ["switch", "wait"]
