import numpy as np
import pandas as pd
import pytest

import domains
import fdbn
from spi.cli import main

WORLD = domains.make("random", variables=3, actions=2, values=(2, 3), parents=(1, 2), seed=4)
LOG = WORLD.simulate(200, seed=0)
MINE = """
from fdbn.learners.kwik.flat import Flat

class Mine(Flat):
    name = "mine"
"""


@pytest.mark.parametrize(
    ("search", "score"), [("hill-climb", "bic"), ("hill-climb", "k2"), ("ges", None), ("pc", None)]
)
def test_each_search_finds_a_small_world(search, score):
    model = fdbn.learn(LOG, "pgmpy", search=search, score=score)
    found = fdbn.compare(model, WORLD.model)
    assert len(found.missing) + len(found.extra) <= 1
    for cpd in sum(model.cpds, ()):
        np.testing.assert_allclose(cpd.table, cpd.counts / cpd.counts.sum(axis=1, keepdims=True))


def test_a_gaussian_score_sees_the_numbers_inside_the_bins():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"]).assign(action="go")
    frame["b"] = frame["a"] + 0.01 * frame["b"]
    frame["next_a"] = frame["a"] + 100 * (frame["a"] - frame["b"])
    frame["next_b"] = rng.normal(size=2000)
    raw, binned = (
        fdbn.learn(frame, "pgmpy", score=score, same_slice=False) for score in ("bic-g", "bic")
    )
    assert (raw.parents("go", "a"), binned.parents("go", "a")[1:]) == (("a", "b"), ())
    with pytest.raises(fdbn.InputError, match="is for numbers"):
        fdbn.learn(LOG, "pgmpy", score="bic-g")


def test_every_command_takes_a_learner_from_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)
    LOG.frame().to_csv("log.csv", index=False)
    explore = "explore random --variables 3 --steps 20 --out c"
    for command, out in (
        ("learn log.csv --out a", "a"),
        ("improve log.csv --out b", "b"),
        (f"{explore} --agent rmax", "c"),
        (f"{explore} --resume c", "c"),
    ):
        assert main([*command.split(), "--learner", "mine.py:Mine"]) == 0
        assert fdbn.load(out).details["learner"] == "mine"
    assert main(["learn", "log.csv", "--out", "a", "--learner", "pathlib:Path"]) == 2
