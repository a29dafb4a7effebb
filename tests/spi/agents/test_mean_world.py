"""The posterior's mean and deviation, against drawn models and a plain transition tensor."""

import numpy as np
import pytest

import domains
import spi
from fdbn.cpd import CPD
from fdbn.learners.bayes import Bayes
from fdbn.model import Model
from fdbn.rewards import Rewards, Term
from fdbn.tabular import tabulate
from spi.agents import mean_world
from spi.agents.mean_world import MeanWorld, affordable

WORLD = domains.make("random", variables=3, actions=2, values=(2, 3), seed=2)
SPACE, STATES = WORLD.space, WORLD.space.states()


def taught(steps, **options):
    learner = Bayes(**options)
    learner.start(SPACE, WORLD.actions)
    learner.update(WORLD.simulate(1, 0, horizon=steps))
    return learner


def term(slots, actions=1):
    return Term(slots, np.random.default_rng(slots).random((actions, SPACE.count(slots))))


@pytest.mark.parametrize("direct", [0, 100], ids=["iterated", "solved"])
@pytest.mark.parametrize(
    "rewards",
    [
        WORLD.rewards,
        Rewards((term((0, 5), 2), term((1,))), (term((2,)),)),
        Rewards((), (term((1, 3, 5), 2),)),
        Rewards((term((3, 4, 5)),)),
    ],
    ids=["now", "next reward", "next ending", "whole next state"],
)
def test_the_halves_make_the_whole_model(rewards, direct, monkeypatch):
    monkeypatch.setattr(mean_world, "DIRECT", direct)
    rng = np.random.default_rng(0)
    forecast = taught(30).forecast(rng)
    cpds = tuple(
        tuple(CPD(x, (0, 1, 2), table.T.copy()) for x, table in enumerate(tables))
        for tables in (np.split(c, np.cumsum(SPACE.sizes)[:-1]) for c in forecast.chances(STATES))
    )
    plain = tabulate(Model(SPACE, WORLD.actions, cpds), rewards, STATES[:1])
    ours = MeanWorld(SPACE, STATES, forecast, rewards).problem()
    values, policy = rng.random(len(STATES)), np.eye(2)[rng.integers(2, size=len(STATES))]
    assert ours.q(values, 0.9) == pytest.approx(plain.q(values, 0.9))
    assert ours.values(policy, 0.9) == pytest.approx(plain.values(policy, 0.9))
    assert ours.visits(policy, 0.9) == pytest.approx(plain.visits(policy, 0.9))


def test_the_mean_and_deviation_are_those_of_drawn_models():
    learner, rng = taught(25), np.random.default_rng(0)
    later = 3 * STATES[:, 0] - STATES[:, 2] * 2.0
    rewards = Rewards((Term((4,), 2.0 * np.arange(SPACE.sizes[1])[None]),))
    world = MeanWorld(SPACE, STATES, learner.forecast(rng), rewards)
    drawn = [tabulate(learner.draw(rng), rewards, STATES[:1]).q(later, 1) for _ in range(400)]
    deviation = np.std(drawn, axis=0)
    assert (abs(world.problem().q(later, 1) - np.mean(drawn, axis=0)) < 0.2 * deviation).all()
    assert world.deviation(later) == pytest.approx(deviation, rel=0.2)


def test_variables_that_move_together_have_no_forecast_and_the_agent_draws():
    assert taught(30, require="next_x0->x1").forecast(np.random.default_rng(0)) is None
    regret = spi.explore(WORLD, steps=200, require="next_x0->x1").regret
    assert regret[100:].sum() < regret[:100].sum()


def test_the_mean_is_used_for_the_papers_domains_and_not_for_wide_or_large_ones():
    for name in ("sysadmin", "stock-trading", "taxi"):
        mdp = domains.make(name)
        assert affordable(mdp.space, len(mdp.actions))
    assert not affordable(domains.make("sysadmin", machines=10).space, 11)
    assert not affordable(SPACE.of({"state": range(500)}), 6)
