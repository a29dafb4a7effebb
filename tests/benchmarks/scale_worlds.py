"""Large worlds for the benchmarks, with the rules of the planning competition's SysAdmin."""

import json
from pathlib import Path

import numpy as np

from domains.building_blocks import binary_cpd, constant_cpd
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import Policy
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def competition_sysadmin(names, actions, neighbours, recovery=0.03, penalty=0.75):
    """`actions` maps each name to the machine that it reboots, or None."""
    space = Space.of(dict.fromkeys(names, (0, 1)))

    def left_alone(i):
        others = [space.position(name) for name in neighbours[names[i]]]

        def chance(up):
            share = (1 + sum(up[j] for j in others)) / (1 + len(others))
            return np.where(up[i], 0.45 + 0.5 * share, recovery)

        return binary_cpd(space, i, [i, *others], chance)

    idle = [left_alone(i) for i in range(len(names))]
    cpds = tuple(
        tuple(constant_cpd(space, i, 1) if x == target else idle[i] for i, x in enumerate(names))
        for target in actions.values()
    )
    cost = Term((), np.array([[-penalty if target else 0.0] for target in actions.values()]))
    running = [Term((i,), np.array([[0.0, 1.0]])) for i in range(len(names))]
    starts = np.ones((1, len(names)), dtype=CODE)
    return MDP(Model(space, tuple(actions), cpds), Rewards((*running, cost)), starts)


def thirty_machines():
    rules = json.loads((DATA / "rddl_sysadmin_5" / "model.json").read_text())
    return competition_sysadmin(
        *(rules[key] for key in ("variables", "actions", "in_neighbours")),
        rules["reboot_prob"],
        rules["reboot_penalty"],
    )


def random_network(machines=50, most=8, seed=0):
    """Each machine depends on 0 to `most` others."""
    rng = np.random.default_rng(seed)
    names = [f"m{i}" for i in range(machines)]
    neighbours = {
        name: rng.choice([x for x in names if x != name], rng.integers(most + 1), False).tolist()
        for name in names
    }
    actions = {"noop": None} | {f"reboot_{name}": name for name in names}
    return competition_sysadmin(names, actions, neighbours)


def true_return(world, policy, episodes=2000):
    """The mean undiscounted 40-step return and its standard error. Labels are matched by name."""

    def relabelled(states):
        return policy.probabilities(world.space.frame(states))[list(world.actions)].to_numpy()

    own = not isinstance(policy, Policy) or (policy.space, policy.actions) == (
        world.space,
        world.actions,
    )
    log = world.simulate(episodes, 12345, policy if own else relabelled)
    returns = np.bincount(log.episode, log.reward)
    return returns.mean(), returns.std() / episodes**0.5


def rules_of_thumb(world):
    """Policies that are told the true network: each reboots the down machine that scores best."""
    n, idle = len(world.space), world.model.cpds[world.actions.index("noop")]
    reboots = [
        next(a for a, c in enumerate(world.model.cpds) if c[i] is not idle[i]) for i in range(n)
    ]
    arcs = np.array([[j in cpd.parents and j != cpd.variable for j in range(n)] for cpd in idle])
    weight = arcs / (1 + arcs.sum(axis=1, keepdims=True))

    def rule(score):
        def policy(states):
            scores = np.where(states == 0, 1e3 + score(states), 0)
            chances = np.zeros((len(states), len(world.actions)))
            chances[:, reboots] = (scores == scores.max(axis=1, keepdims=True)) & (states == 0)
            chances[:, world.actions.index("noop")] = states.all(axis=1)
            return chances

        return policy

    return {
        "any machine that is down": rule(lambda up: 0),
        "fewest neighbours down": rule(lambda up: -(1 - up) @ arcs.T),
        "most likely to stay up": rule(lambda up: -(1 - up) @ weight.T),
        "stays up and helps most": rule(lambda up: up @ weight / 4 - (1 - up) @ weight.T),
    }
