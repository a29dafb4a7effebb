import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import spi
from spi.cli import main


@pytest.fixture
def assess(tmp_path, monkeypatch, capsys):
    """A drug adds 1 over the age of 50, costs 1 below it, and is never given where frail is 1."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    age, frail = rng.uniform(20, 80, 1500).round(1), rng.random(1500) < 0.2
    drug = (rng.random(1500) < 0.5) & ~frail
    reward = drug * np.sign(age - 50) + rng.normal(size=1500)
    columns = {
        "age": age,
        "frail": 1 * frail,
        "action": np.where(drug, "drug", "none"),
        "reward": reward,
    }
    pd.DataFrame(columns).to_csv("log.csv", index=False)
    for folder, test in (("old", ">"), ("young", "<")):
        Path(folder).mkdir()
        Path(folder, "rules.csv").write_text(
            f"when,action\nage {test} 50 AND NOT frail,drug\n,none\n"
        )

    def run(line, status=0):
        assert main(f"assess log.csv --episode each {line}".split()) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def summary():
    return json.loads(Path("out/summary.json").read_text(encoding="utf-8"))


def test_one_policy_has_a_flat_summary_that_python_gives_too(assess):
    printed = assess("--policy old/rules.csv --confidence 0.99 --hidden-odds 1.1 --out out")
    assert printed.startswith("BETTER: rules.csv") and "99% intervals" in printed
    assert summary()["gain_low"] < 0.4 < summary()["gain_high"]
    found = spi.assess("log.csv", "old/rules.csv", episode="each", confidence=0.99, hidden_odds=1.1)
    assert summary() == found.summary


def test_policies_with_one_file_name_stay_apart(assess):
    printed = assess("--policy old/rules.csv --policy young/rules.csv --policy drug --out out")
    verdicts = {name: found["verdict"] for name, found in summary().items()}
    assert verdicts == {"old/rules.csv": "better", "young/rules.csv": "worse", "drug": "unclear"}
    assert "Unsupported     drug at frail=1 (uses logged: 0)" in printed
    assert "frail = <b>1</b>" in Path("out/report.html").read_text(encoding="utf-8")


def test_bad_input_writes_nothing(assess):
    assert "given twice" in assess("--policy drug --policy drug --out out", 2)
    assert "'durg'" in assess("--policy none --policy durg --out out", 2)
    assert "--policy" in assess("--out out", 2)
    assert not Path("out").exists()


def test_a_result_is_not_replaced_by_an_assessment(assess):
    assert main(["improve", "log.csv", "--episode", "each", "--out", "out"]) == 0
    assert "another kind" in assess("--policy out --out out", 2)
    assert summary()["verdict"] == "improved"
    assert assess("--policy out --out judged").startswith("BETTER: out")
