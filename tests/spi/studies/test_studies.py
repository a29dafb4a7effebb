import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import domains
import fdbn
import spi
from fdbn.learners import LEARNERS
from fdbn.learners.kwik.flat import Flat
from fdbn.storage.tables import reward_tables, write_csv
from spi.cli import main
from spi.planning import evaluate, solve
from spi.studies import Study, design, execution, runs
from spi.studies.execution import JOURNAL

RING = {"name": "sysadmin", "machines": 3, "topology": "ring"}
SMALL = {"domains": [RING], "episodes": [20], "repetitions": 2}
STUDY = """
domains = [
    { name = "sysadmin", machines = 3 },
    { name = "random", variables = 3, seed = "repetition" },
]
learners = ["known-parents", { name = "k-meteorologists", in_degree = 2 }, "mine.py:Mine"]
agents = [{ name = "factored-rmax", min_count = 3 }]
episodes = [5, 30]
steps = [20, 40]
repetitions = 3
"""
MINE = """
import os, time
from fdbn.learners.kwik.flat import Flat
from threshold import COUNT

class Mine(Flat):
    def __init__(self):
        super().__init__(min_count=COUNT)

    def update(self, log):
        if log.episodes == 30 and "STUDY_STALLS" in os.environ:
            time.sleep(60)
        super().update(log)
"""


@pytest.fixture(autouse=True)
def without_figures(monkeypatch, request):
    """Drawing takes longer than these studies do."""
    if "figures" not in request.node.name:
        monkeypatch.setattr(Study, "figures", lambda self: {})


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in {"study.toml": STUDY, "mine.py": MINE, "threshold.py": "COUNT = 4"}.items():
        (tmp_path / name).write_text(text)
    yield tmp_path / "study.toml"
    sys.modules.pop("threshold", None)


def results(out):
    table = pd.read_csv(out / "results.csv", dtype=str)
    assert table["error"].isna().all()
    return table.drop(columns="seconds").to_csv()


def test_a_row_holds_what_the_same_job_gives_by_hand():
    row = spi.study(SMALL, learners=[{"name": "flat", "min_count": 25}]).table.iloc[1]
    world = domains.make(**RING)
    log = world.simulate(20, row["seed"])
    result = spi.improve(log, world.baseline, world.rewards, learner="flat", min_count=25)
    value, baseline = evaluate(world, result.policy), evaluate(world, world.baseline)
    assert row["value"] == pytest.approx(value)
    assert row["gap_closed"] == pytest.approx((value - baseline) / (solve(world).value - baseline))
    assert row["known_share"] == result.model.known(world.space.states()).mean()
    # Twelve factors with three parents each, where nine have two and three have none.
    assert (row["missing_parents"], row["extra_parents"], row["harm"]) == (0, 18, 0)


def test_an_agents_rows_add_up_its_run():
    table = spi.study(SMALL, agents=["factored-rmax"], steps=[10, 50], repetitions=1).table
    run = spi.explore(domains.make(**RING), "factored-rmax", 50, int(table["seed"][0]))
    np.testing.assert_allclose(table["regret"], run.regret.cumsum()[[9, 49]])
    np.testing.assert_allclose(table["reward"], run.reward.cumsum()[[9, 49]])
    assert table["right_share"].tolist() == [1, 1]


def test_a_run_does_not_depend_on_the_others_in_its_study():
    alone = spi.study(SMALL, learners=["flat"]).table
    among = spi.study(SMALL, learners=["bayes", "flat"], episodes=[5, 20], repetitions=3).table
    assert among.groupby(["episodes", "repetition"])["seed"].nunique().eq(1).all()
    assert among["seed"].nunique() == 6
    assert set(among["verdict"]) >= {"improved", "unverified"}
    same = among.query("algorithm == 'flat' and episodes == 20 and repetition < 2")
    assert same["value"].tolist() == alone["value"].tolist()


def test_results_are_the_same_however_they_are_run(scripted, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    with monkeypatch.context() as patch:
        patch.setenv("STUDY_STALLS", "1")
        command = [sys.executable, "-m", "spi.cli", "study", scripted, "--jobs", "1"]
        process = subprocess.Popen([*command, "--out", tmp_path / "killed"])
    try:
        spi.study(scripted, tmp_path / "one")
        journal = tmp_path / "killed" / JOURNAL
        while not (journal.exists() and journal.stat().st_size):
            assert process.poll() is None
            time.sleep(0.05)
    finally:
        process.kill()
        process.wait()
    with journal.open("a") as file:
        file.write('\n["half a li')
    assert 0 < spi.study(scripted, tmp_path / "killed").reused < 42
    spi.study(scripted, tmp_path / "two", jobs=2)
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        spi.study(scripted, tmp_path / "dask", scheduler=cluster.scheduler_address)
    for way in ("killed", "two", "dask"):
        assert results(tmp_path / way) == results(tmp_path / "one")


def test_only_what_changed_is_run_again(scripted, tmp_path, monkeypatch):
    def reused(**changes):
        sys.modules.pop("threshold", None)
        small = {"domains": [RING], "agents": [], "episodes": [5], "repetitions": 1}
        return spi.study(scripted, tmp_path / "out", **small | changes).reused

    assert (reused(), reused(), reused(repetitions=2)) == (0, 3, 3)
    assert reused(seed=1) == reused(discount=0.9) == reused(domains=[RING | {"machines": 4}]) == 0
    scripted.write_text(STUDY.replace("in_degree = 2", "in_degree = 1"))
    assert reused() == 2
    (tmp_path / "mine.py").write_text(MINE.replace("=COUNT", "=COUNT + 1"))
    assert reused() == 2
    (tmp_path / "threshold.py").write_text("COUNT = 400")
    assert reused() == 2
    newer = runs.versions() | {"source": "another"}
    for module in (runs, execution):
        monkeypatch.setattr(module, "versions", lambda: newer)
    assert reused() == 0


def test_a_class_that_no_file_defines_is_run_again(tmp_path):
    def reused(count):
        class Mine(Flat):
            def __init__(self):
                super().__init__(min_count=count)

        return spi.study(SMALL, tmp_path, learners=[Mine]).reused

    assert [reused(3), reused(4)] == [0, 0]


def test_a_users_log_is_scored_on_held_out_episodes(tmp_path):
    world, path = domains.make(**RING), tmp_path / "log.csv"
    (tmp_path / "parents.json").write_text(json.dumps(world.model.structure()))
    learners = [{"name": "known-parents", "parents": str(tmp_path / "parents.json")}]
    settings = {"domains": [{"log": path}], "episodes": [1, 200], "learners": learners}
    log = world.simulate(300, 0)
    write_csv(log.frame(), path)
    table = spi.study(SMALL, tmp_path / "out", **settings).table
    assert table["transitions"].tolist() == [40, 40, 8000, 8000]
    index = world.space.index
    truth = np.log(
        world.model.transition_tensor()[log.action, index(log.state), index(log.next_state)]
    )
    scores = table.groupby("episodes")["log_likelihood"].mean()
    assert scores[1] < scores[200] == pytest.approx(truth.mean(), abs=0.05)
    assert spi.study(SMALL, tmp_path / "out", **settings).reused == 4
    write_csv(world.simulate(300, 1).frame(), path)
    assert spi.study(SMALL, tmp_path / "out", **settings).reused == 0
    (tmp_path / "parents.json").write_text(json.dumps(fdbn.learn(log, "flat").structure()))
    assert spi.study(SMALL, tmp_path / "out", **settings).reused == 0
    with pytest.raises(fdbn.InputError, match="it has 240 once 60 are held out"):
        spi.study(SMALL, **settings | {"episodes": [250]})


def test_a_users_model_behaves_as_the_domain_that_it_copies(tmp_path):
    world = domains.make(**RING)
    world.model.save(tmp_path / "sysadmin.fdbn")
    own = {
        "model": tmp_path / "sysadmin.fdbn",
        "rewards": reward_tables(world.rewards, world.space, world.actions),
        "baseline": world.baseline.table(),
        "start": {"m0": 1, "m1": 1, "m2": 1},
    }
    tables = [spi.study(SMALL, domains=[d], learners=["flat"]).table for d in (own, RING)]
    np.testing.assert_allclose(tables[0]["value"], tables[1]["value"])


def test_the_literal_line_9_flees_from_what_is_not_known():
    told = {"name": "known-parents", "min_count": 10}
    learners = [told, told | {"label": "literal", "absorbing": True}]
    table = spi.study(domains=["sysadmin"], learners=learners, episodes=[100], repetitions=2).table
    gaps = table.groupby("algorithm")["gap_closed"].mean()
    assert gaps["literal"] < 0 < 0.4 < gaps["known-parents"]
    assert table["harm"].tolist() == [0, 0, 1, 1]


def test_a_failed_run_is_reported_and_loses_no_other(scripted, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(MINE.replace("super().update(log)", "1 / (log.episodes - 5)"))
    assert main(["study", str(scripted), "--out", str(tmp_path), "--jobs", "1", "--quick"]) == 1
    assert "Mine on sysadmin: ZeroDivisionError" in capsys.readouterr().err
    table = pd.read_csv(tmp_path / "results.csv").dropna(subset="episodes")
    failed = (table["algorithm"] == "Mine") & (table["episodes"] == 5)
    assert table["error"].notna().equals(failed) and table["value"].isna().equals(failed)


def test_a_run_that_kills_its_worker_loses_no_other():
    class Fatal(Flat):
        def update(self, log):
            import os

            os._exit(1)

    table = spi.study(SMALL, learners=["flat", Fatal], repetitions=1, jobs=2).table
    assert table["error"].notna().tolist() == [False, True]


def test_the_folder_holds_the_table_the_record_and_the_figures(tmp_path):
    study = spi.study(SMALL, tmp_path, learners=["sl"], episodes=[2, 9], repetitions=4, plan=False)
    assert study.table["value"].isna().all()
    assert (tmp_path / "missing_parents.png").read_bytes().startswith(b"\x89PNG")
    record = json.loads((tmp_path / "study.json").read_text())
    assert (record["settings"]["seed"], record["versions"]["numpy"]) == (0, np.__version__)
    shares = study.table.query("episodes == 9")["known_share"]
    summary = pd.read_csv(tmp_path / "summary.csv").query("measure == 'known_share'").iloc[-1]
    expected = [4, shares.mean(), *np.quantile(shares, [0.01, 0.99])]
    assert summary[["runs", "mean", "q01", "q99"]].tolist() == pytest.approx(expected)


def test_the_structure_study_scores_arcs_on_labels_and_numbers(tmp_path):
    learners = ["bayes", {"name": "k-meteorologists", "in_degree": 3}, "known-parents"]
    study = spi.study("structure", tmp_path, learners=learners, episodes=[20], repetitions=1)
    assert study.failures.empty
    table = study.table.set_index(["domain", "algorithm"])
    assert table["log_likelihood"].notna().all()
    assert (table.xs("known-parents", level=1)[["wrong_parents", "arc_brier"]] == 0).all(axis=None)
    curves = table.loc["curves"]
    assert curves["log_likelihood"].idxmax() == "bayes"
    # No candidate has been dropped, so three in five hold each arc.
    assert curves.loc["k-meteorologists", "arc_brier"] == pytest.approx(0.6 * 0.4**2 + 0.4 * 0.6**2)
    tally = pd.read_csv(tmp_path / "calibration.csv").set_index(["domain", "algorithm"])
    undecided = tally.loc[[("curves", "k-meteorologists")], ["arcs", "probability", "true_share"]]
    np.testing.assert_allclose(undecided, [[25, 0.6, 0.6]])
    description, folder = design.read_description("structure")
    listed = design.list_runs(design.complete(description, {}, quick=True), folder)
    assert {run.contestant.open().learner for run in listed} == set(LEARNERS)


def test_a_series_with_no_action(tmp_path):
    world = domains.make("curves", variables=4, weakest=0.3)
    world.table(1, horizon=1500)[world.names].to_csv(tmp_path / "series.csv", index=False)
    model = fdbn.learn(tmp_path / "series.csv", action="none", episode="none")
    assert model.structure() == world.structure()
    series = {"log": tmp_path / "series.csv", "action": "none", "episode": "none"}
    table = spi.study(
        domains=[series], learners=["bayes"], episodes=[30, 1000], repetitions=2
    ).table
    assert table.groupby("episodes")["log_likelihood"].mean().diff().iloc[-1] > 0.1


@pytest.mark.parametrize("name", ["safe-improvement", "lse-rmax", "literal-line-9"])
def test_the_built_in_studies_are_valid(name):
    description, folder = design.read_description(name)
    listed = design.list_runs(design.complete(description, {}, quick=False), folder)
    assert len({run.key for run in listed}) == len(listed)
    assert {run.repetition for run in listed} == set(range(50))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"repetition": 3}, "Did you mean 'repetitions'"),
        ({"repetitions": 0}, "repetitions is 0"),
        ({"episodes": [10, "many"]}, "'many'"),
        ({"discount": 1}, "discount"),
        ({"learners": []}, "no learners"),
        ({"learners": ["k-meteorologist"]}, "Did you mean 'k-meteorologists'"),
        ({"learners": ["flat", "flat"]}, "label"),
        ({"learners": [{"nam": "flat"}]}, "Did you mean 'name'"),
        ({"learners": [{"name": "flat", "min_cont": 3}]}, "Did you mean 'min_count'"),
        ({"learners": [{"name": "flat", "metod": "basic"}]}, "Did you mean 'method'"),
        ({"learners": [{"name": "flat", "method": "spib"}]}, "Did you mean 'spibb'"),
        ({"learners": [{"name": "flat", "min_count": -1}]}, "min_count is -1"),
        ({"learners": [{"name": "flat", "on": {"sysadmn": {}}}]}, "Did you mean 'sysadmin'"),
        ({"learners": [{"name": "bayes", "confidence": 2}]}, "confidence"),
        ({"learners": ["absent.py:Mine"]}, "Cannot load absent.py"),
        ({"learners": [Path]}, "no learner"),
        ({"agents": ["thomson"]}, "Did you mean 'thompson'"),
        ({"agents": [{"name": "rmax", "horizn": 5}]}, "Did you mean 'horizon'"),
        ({"domains": ["taxy"]}, "Did you mean 'taxi'"),
        ({"domains": [RING | {"machine": 3}]}, "Did you mean 'machines'"),
        ({"domains": [RING | {"machines": 13, "baseline": "uniform"}]}, "Too large"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(tmp_path, changes, message):
    with pytest.raises(fdbn.InputError, match=message):
        spi.study(SMALL | {"learners": ["flat"]} | changes, tmp_path / "out")
    assert not (tmp_path / "out").exists()
