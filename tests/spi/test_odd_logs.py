"""Any log, however small or degenerate, gets an answer that can be saved, loaded and acted on."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spi

COLUMNS = {
    "number": lambda rng, n: rng.normal(size=n).round(3),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n)),
    "flag": lambda rng, n: rng.integers(2, size=n),
    "word": lambda rng, n: rng.choice(list("abc"), n),
    "fixed": lambda rng, n: np.ones(n),
}
REWARDS = {
    "noise": lambda rng, action: rng.normal(size=len(action)),
    "exact": lambda rng, action: 1.0 * (action == 0),
    "none": lambda rng, action: 0.0 * action,
}


def odd_log(seed):
    rng = np.random.default_rng(seed)
    episodes, steps = rng.choice([1, 2, 9, 60]), rng.choice([1, 2, 3, 50])
    n, names = episodes * steps, rng.choice(list(COLUMNS), rng.integers(1, 4), replace=False)
    action = rng.choice(3, n, p=[[1, 0, 0], [0.5, 0.5, 0], [0.6, 0.39, 0.01]][rng.integers(3)])
    log = pd.DataFrame({"episode": np.arange(n) // steps, "step": np.arange(n) % steps})
    for name in names:
        values = COLUMNS[name](rng, n + 1)
        log[name], log[f"next_{name}"] = values[:-1], values[1:]
    log["action"] = np.array(["p", "q", "r"])[action]
    log["reward"] = REWARDS[rng.choice(list(REWARDS))](rng, action)
    log["terminated"] = 1 * ((log["step"] == steps - 1) & (rng.random(n) < rng.choice([0, 0.5, 1])))
    options = [{}, {}, {"horizon": 1}, {"horizon": 4}, {"horizon": 70}, {"baseline": "uniform"}]
    options += [{"rules": 2}, {"hidden_odds": 2}]
    if log["action"].nunique() > 1:
        options += [{"never": ["p"]}, {"at_most": {"p": 0.3}}]
    return log, options[rng.integers(len(options))]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.integers(0, 10**6))
def test_every_log_gets_an_answer(tmp_path_factory, seed):
    log, options = odd_log(seed)
    if log.filter(like="gappy").isna().all().any():
        return
    result, folder = spi.improve(log, **options), tmp_path_factory.mktemp("result")
    json.dumps(result.summary, allow_nan=False)
    result.save(folder)
    if result.policy is not None:
        chances = result.policy.probabilities(log)
        assert np.allclose(chances.sum(axis=1), 1)
        pd.testing.assert_frame_equal(spi.load(folder).policy.probabilities(log), chances)
        assert "never" not in options or not chances["p"].any()
    judged = {name: options[name] for name in {"horizon", "baseline"} & set(options)}
    found = spi.assess(log, log["action"][0], **judged).summary
    json.dumps(found, allow_nan=False)
    assert found["gain_low"] <= found["gain"] <= found["gain_high"]
