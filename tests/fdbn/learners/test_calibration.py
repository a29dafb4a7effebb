"""Of the arcs that get a probability near p, about p are true."""

import numpy as np
import pytest

import domains
import fdbn
from spi.studies.measures import calibration


@pytest.mark.parametrize(
    ("name", "options", "episodes", "worlds"),
    [
        ("random", {"variables": 6, "actions": 2, "shared": False, "values": (2, 4)}, 3, 40),
        ("curves", {}, 3, 30),
    ],
)
def test_doubtful_arcs_are_true_as_often_as_they_claim(name, options, episodes, worlds):
    tally = np.zeros((3, 10))
    for seed in range(worlds):
        world = domains.make(name, seed=seed, **options)
        log = world.simulate(episodes, seed)
        tally += calibration(fdbn.learn(log), getattr(world, "model", world).structure())["tally"]
    for tenths in (slice(2), slice(2, 8), slice(8, 10)):
        arcs, claimed, true = tally[:, tenths].sum(axis=1)
        assert arcs > 100
        assert abs(claimed - true) / arcs < 0.1
