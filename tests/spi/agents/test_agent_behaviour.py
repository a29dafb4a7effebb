import math
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import domains
import spi
from fdbn.cpd import CPD
from fdbn.errors import InputError
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import TablePolicy
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space
from spi.agents import AGENTS, mean_world, thompson


def test_the_plan_is_the_papers_recursion():
    mdp = domains.make("random", variables=3, actions=2, seed=1)
    agent = spi.explore(mdp, "factored-rmax", 60, min_count=6, horizon=4, receding=False).agent
    agent.act([0, 0, 0])
    known, moves = agent.beliefs.known, agent.beliefs.model.transition_tensor()
    reward = mdp.tabular.rewards
    assert 0 < known.mean() < 1

    @cache
    def q(left, state, action):
        if not left or not known[state, action]:
            return left * reward.max()
        best = [max(q(left - 1, following, a) for a in range(2)) for following in range(8)]
        return reward[state, action] + moves[action, state] @ best

    for left in (4, 3, 2, 1):
        expected = [[q(left, state, action) for action in range(2)] for state in range(8)]
        assert agent.action_values() == pytest.approx(np.array(expected), abs=1e-4)
        agent.observe([0, 0, 0], "a0", 0, [0, 0, 0])


@pytest.mark.parametrize("name", ["thompson", "factored-rmax", "lse-rmax"])
def test_the_scale_and_sign_of_rewards_do_not_matter(name):
    mdp = domains.make("random", variables=4, actions=3, seed=2)
    terms = [Term(term.slots, 256 * term.table) for term in mdp.rewards.terms]
    moved = replace(mdp, rewards=Rewards((*terms, Term((), np.array([[-4096.0]])))))
    assert np.array_equal(spi.explore(mdp, name, 300).action, spi.explore(moved, name, 300).action)


def corridor(reward, ends):
    """Four cells. `on` moves right, and `stay` does not. Both tables are over the next cell."""
    space = Space.of({"cell": range(4)})
    cpds = ((CPD(0, (0,), np.eye(4)),), (CPD(0, (0,), np.eye(4)[[1, 2, 3, 3]]),))
    rewards = Rewards(
        (Term((1,), np.array([reward], float)),), (Term((1,), np.array([ends], float)),)
    )
    return MDP(Model(space, ("stay", "on"), cpds), rewards, np.zeros((1, 1), CODE), horizon=8)


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("told", ["all", "rewards", "nothing"])
@pytest.mark.parametrize(
    "reward",
    [[-5, -5, -5, -5], [-1, -1, -1, 50], [0, 0, 2, 10]],
    ids=["end the pain", "reach the prize", "shun the end"],
)
def test_termination_and_rewards_of_the_next_state(name, told, reward):
    mdp = corridor(reward, [0, 0, 0, 1])
    options = {} if name == "thompson" else {"min_count": 2}
    if name == "lse-rmax":
        options = {"min_count": 10, "regular_phases": 1}
    if told != "all":
        options["rewards"] = Rewards(mdp.rewards.terms) if told == "rewards" else None
    # Now and then thompson spends a whole draw of the rewards on a bold guess.
    seeds = range(1 + (name == "thompson" and told == "nothing"))
    runs = (spi.explore(mdp, name, 400, seed, **options) for seed in seeds)
    assert any((run.regret[-100:] > 0).mean() < 0.01 for run in runs)


def test_a_cut_off_is_not_learned_as_an_end():
    agent = spi.explore(corridor([0, 0, 0, 1], [0] * 4), "rmax", 200, learn_rewards=True).agent
    assert agent.log.episodes == 25
    assert not agent.log.terminated.any()
    assert not agent.beliefs.rewards.ends


def test_reward_tables_come_as_frames_that_add_up():
    tables = [
        pd.DataFrame({"next_lamp": ["off", "on"], "reward": [0, 30]}),
        pd.DataFrame({"action": ["wait", "switch"], "reward": [0, -20]}),
    ]
    agent = spi.agent(variables={"lamp": ["off", "on"]}, actions=["wait", "switch"], rewards=tables)
    lamp = "off"
    for _ in range(100):
        action = agent.act({"lamp": lamp})
        following = lamp if action == "wait" else {"on": "off", "off": "on"}[lamp]
        agent.observe({"lamp": lamp}, action, 0, {"lamp": following})
        lamp = following
    assert [agent.act({"lamp": lamp}) for lamp in ("off", "on")] == ["switch", "wait"]


def locked_door():
    """Pushing opens the door only right after the key was turned, which nothing else rewards."""
    space = Space.of({"key": [0, 1], "door": [0, 1]})
    rests, turned, shut = (CPD(x, (), np.eye(2)[[value]]) for x, value in [(0, 0), (0, 1), (1, 0)])
    cpds = ((rests, shut), (turned, shut), (rests, CPD(1, (0,), np.eye(2))))
    rewards = Term((1,), np.array([[0.0, 1.0]])), Term((), np.array([[0], [-0.1], [-0.1]]))
    return MDP(
        Model(space, ("wait", "turn", "push"), cpds), Rewards(rewards), np.zeros((1, 2), CODE)
    )


@pytest.mark.parametrize(("learner", "seed"), [("sla", 0), ("sla", 1), ("ssla", 2)])
def test_exploratory_phases_repair_what_regular_ones_get_wrong(learner, seed):
    options = {"learner": learner} | ({"order": ["key", "door"]} if learner == "ssla" else {})
    stuck = spi.explore(locked_door(), "lse-rmax", 1500, seed, regular_phases=None, **options)
    assert stuck.agent.model.parents("push", "door") == ()
    assert stuck.reward[-200:].mean() == 0
    repaired = spi.explore(locked_door(), "lse-rmax", 1500, seed, regular_phases=4, **options)
    assert repaired.agent.model.parents("push", "door") == ("key",)
    assert repaired.reward[-200:].mean() > 0.3


def test_one_phase_after_every_phi_is_exploratory_with_a_size_of_its_own():
    sizes = []

    def watch(step, agent):
        sizes.append(agent.exploring)

    spi.explore(locked_door(), "lse-rmax", 600, horizon=5, regular_phases=2, watch=watch)
    phases = [set(sizes[start : start + 5]) for start in range(0, 600, 5)]
    assert all(len(phase) == 1 for phase in phases)
    assert set.union(*phases[0::3], *phases[1::3]) == {None}
    assert set.union(*phases[2::3]) == {0, 1, 2}


def test_the_theorys_settings(tmp_path):
    problem = {"variables": {"x": [0, 1], "y": [0, 1]}, "actions": ["a", "b", "c"]}
    spi.agent("lse-rmax", accuracy=0.1, risk=0.3, **problem).save(tmp_path / "agent.fdbn")
    agent = spi.load_agent(tmp_path / "agent.fdbn")
    assert agent.regular_phases == 6
    assert agent.learner.threshold((0, 1)) == math.ceil(2 * 4 * 400**2 * math.log(2 * 4 / 0.05))
    with pytest.raises(InputError, match=r"below 0\.25"):
        spi.agent("lse-rmax", accuracy=0.25, **problem)


def test_nothing_is_planned_while_nothing_changes():
    agent = spi.explore(locked_door(), "factored-rmax", 300).agent
    plans = agent.plans
    assert spi.explore(locked_door(), agent, 300).regret.sum() == 0
    assert agent.plans == plans


def test_a_receding_horizon_does_not_put_the_goal_off():
    run = spi.explore(corridor([0, 0, 0, 1], [0, 0, 0, 1]), "rmax", 100, min_count=1)
    assert run.action[-50:].all()


def test_regret_is_the_loss_against_the_optimal_values():
    class Waits:
        def act(self, state):
            return "wait"

        def observe(self, state, action, reward, next_state, terminated):
            pass

    # At best: turn, push, and from then on the door pays every second step.
    best = (-0.1 - 0.99 * 0.1 + 0.99**2) / (1 - 0.99**2)
    run = spi.explore(locked_door(), Waits(), 5)
    assert run.regret == pytest.approx([0.01 * best] * 5)
    assert len(run.take(slice(2)).regret) == 2


def test_default_lse_rmax_beats_the_papers_settings_and_random_play_on_sysadmin():
    mdp = domains.make("sysadmin", machines=7)
    played = mdp.simulate(20, 0, TablePolicy.uniform(mdp.space, mdp.actions), 1000).reward.mean()
    ours, papers = (
        spi.explore(mdp, "lse-rmax", 1000, **options).reward.mean()
        for options in ({}, {"regular_phases": None})
    )
    assert ours > 1.2 * max(played, papers)


def test_thompson_beats_factored_rmax_without_its_structure():
    mdp = domains.make("stock-trading", sectors=2)
    ours = spi.explore(mdp, steps=300).regret.sum()
    assert ours < spi.explore(mdp, "factored-rmax", 300, min_count=20).regret.sum() / 3


def test_thompson_loses_less_in_the_posteriors_mean_than_in_draws(monkeypatch):
    def regret():
        worlds = [combination_lock(seed) for seed in range(4)]
        return sum(spi.explore(world, steps=200).regret.sum() for world in worlds)

    in_the_mean = regret()
    monkeypatch.setattr(mean_world, "MOST_WORK", 0)
    assert in_the_mean < 0.6 * regret()


def test_thompson_needs_its_hope_to_give_up_a_sure_reward(monkeypatch):
    def late_regret():
        worlds = [combination_lock(seed, 6, slip=0.2, lure=0.05) for seed in range(4)]
        return sum(spi.explore(world, steps=300).regret[-100:].sum() for world in worlds)

    hopeful = late_regret()
    monkeypatch.setattr(thompson, "HOPE", 0)
    assert hopeful < 0.2 * late_regret()


def combination_lock(seed, cells=10, slip=0.0, lure=0.01):
    """The last cell pays 1, and the first the `lure`. A wrong key or a slip leads to the first."""
    space, eye = Space.of({"cell": range(cells)}), np.eye(cells)
    keys = np.random.default_rng(seed).integers(2, size=(cells, 1))
    onward = (1 - slip) * eye[[*range(1, cells), -1]] + slip * eye[0]
    cpds = tuple((CPD(0, (0,), np.where(keys == key, onward, eye[0])),) for key in range(2))
    rewards = Rewards((Term((0,), eye[-1:] + lure * eye[0]),))
    return MDP(Model(space, ("left", "right"), cpds), rewards, np.zeros((1, 1), CODE))


def test_thompson_settles_on_a_prize_that_it_had_to_find():
    moves = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
    agent = spi.agent(variables={"row": range(5), "col": range(5)}, actions=list(moves), seed=0)
    here, prizes = {"row": 0, "col": 0}, 0
    for _ in range(1000):
        action = agent.act(here)
        there = {x: min(max(here[x] + d, 0), 4) for x, d in zip(here, moves[action], strict=True)}
        won = there == {"row": 3, "col": 3}
        agent.observe(here, action, float(won), there, terminated=won)
        here, prizes = {"row": 0, "col": 0} if won else there, prizes + won
    assert prizes > 50  # the shortest path, of six steps, would win 166
