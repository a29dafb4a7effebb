import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import domains
import spi
from fdbn.errors import InputError
from fdbn.policy import TablePolicy
from spi.results.policy_file import load_policy


@pytest.fixture(scope="module")
def result():
    world = domains.make("sysadmin", machines=3)
    return spi.improve(world.simulate(50, 0), world.baseline, world.rewards, learner="flat")


def test_a_result_is_written_and_read_back(result, tmp_path):
    result.save(tmp_path)
    assert {"policy.csv", "summary.json", "model.fdbn", "report.html"} <= {
        path.name for path in tmp_path.iterdir()
    }
    assert json.loads((tmp_path / "summary.json").read_text(encoding="utf-8")) == result.summary
    states = result.model.space.states()
    np.testing.assert_allclose(load_policy(tmp_path)(states), result.policy(states), atol=1e-15)


def test_no_stale_policy_stays_beside_a_new_summary(result, tmp_path):
    result.save(tmp_path)
    replace(result, policy=None).save(tmp_path)
    with pytest.raises(InputError, match="change nothing"):
        load_policy(tmp_path)
    with pytest.raises(InputError, match="not a result folder"):
        load_policy(tmp_path / "elsewhere")


@pytest.mark.parametrize("kept", [False, True])
def test_a_few_rows_in_a_huge_space_still_answer(tmp_path, kept):
    # Thirty variables that all copy the action: two states out of a billion can be reached.
    names, rng = [f"x{i}" for i in range(30)], np.random.default_rng(0)
    values = rng.integers(2, size=201)
    log = pd.DataFrame(
        dict.fromkeys(names, values[:-1])
        | {"action": np.array(["off", "on"])[values[1:]], "reward": values[:-1]}
        | {f"next_{name}": values[1:] for name in names}
    )
    baseline = pd.DataFrame({"x0": [0, 1], "off": [0.6, 0.3], "on": [0.4, 0.7]})
    parents = {action: {name: [] for name in names} for action in ("off", "on")}
    result = spi.improve(log, baseline, parents=parents)
    assert isinstance(result.policy, TablePolicy)
    (replace(result, policy=result.baseline) if kept else result).save(tmp_path)
    assert not (tmp_path / "policy.csv").exists()
    asked = pd.DataFrame([[0] * 30, [1] + [0] * 29], columns=names)
    answer = load_policy(tmp_path).probabilities(asked)
    np.testing.assert_allclose(answer["on"], [0.4 if kept else 1, 0.7])
