"""Seeded worlds in which the networks' safety rests on one correction, and fails without it."""

import numpy as np
import pytest

import domains
import spi
from fdbn.cpd import CPD
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import completed
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space
from tests.benchmarks.left_out import without


def judged(world, episodes, seed, alone=False):
    """The true gain, and the bound that was claimed for it."""
    tables = () if alone else (world.baseline, world.rewards)
    result = spi.improve(world.simulate(episodes, seed), *tables)
    problem = world.tabular
    today = world.baseline(problem.states)
    chances = completed(result.policy(problem.states), today)
    gain = problem.value(chances, 0.99) - problem.value(today, 0.99)
    return gain, result.summary["improvement_lower_bound"]


def maze(seed, cells=40):
    """Half of all moves hit a wall. Reaching one of the first four cells pays."""
    rng, space = np.random.default_rng(seed), Space.of({"cell": range(cells)})
    moves = np.where(
        rng.random((4, cells)) < 0.5, np.arange(cells), rng.integers(cells, size=(4, cells))
    )
    moves[:, :4] = -1
    tables = np.where(moves[..., None] < 0, 1 / cells, np.eye(cells)[moves])
    model = Model(space, tuple("abcd"), tuple((CPD(0, (0,), table),) for table in tables))
    paid = Term((0,), 1.0 * (np.arange(cells) < 4)[None])
    return MDP(model, Rewards((paid,)), np.arange(cells, dtype=CODE)[:, None])


def test_the_support_rule_keeps_a_policy_out_of_a_trap():
    world = domains.make("trap", variables=4, conditions=2, chance=0, seed=7)
    gain, bound = judged(world, 30, seed=7)
    assert gain > bound > 0
    with without("support"):
        assert judged(world, 30, seed=7)[0] < -10


def test_the_margin_keeps_the_bound_true_under_a_nearly_optimal_baseline():
    def overstated(seed):
        world = domains.make("random", variables=4, quality=0.99, concentration=1.5, seed=seed)
        gain, bound = judged(world, 8, seed)
        return bound > gain

    assert not any(map(overstated, (4, 22)))
    with without("widening", "exposure", "shrinking"):
        assert all(map(overstated, (4, 22)))


def test_the_gain_over_a_decided_baseline_is_not_overstated():
    def overstated(seed):
        world = domains.make("random", variables=6, quality=0.97, concentration=1.5, seed=seed)
        gain, bound = judged(world, 30, seed)
        return bound > gain

    seeds = 300052, 300058, 300091, 300107, 300113
    assert sum(map(overstated, seeds)) <= 1
    with without("secrets"):
        assert sum(map(overstated, seeds)) >= 3


@pytest.mark.parametrize("seed", [0, 8])
def test_the_hedge_keeps_a_policy_from_walking_into_a_wall_for_ever(seed):
    gain, bound = judged(maze(seed), 10, seed)
    assert gain > bound > 0
    with without("hedge"):
        assert judged(maze(seed), 10, seed)[0] < gain / 2


def test_a_loosely_confirmed_plan_gets_a_second_opinion(monkeypatch):
    world = domains.make("trap", conditions=3, chance=0.01, seed=100_034)
    gain, bound = judged(world, 1000, 100_034, alone=True)
    assert gain > bound > 0
    monkeypatch.setattr("spi.improvement.search.BORNE_OUT", 0)
    assert judged(world, 1000, 100_034, alone=True)[0] < 0
