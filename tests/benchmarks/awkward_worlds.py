"""Worlds that break the model's assumptions or give it no help."""

from dataclasses import replace
from functools import partial

import numpy as np

import domains
from domains.building_blocks import binary_cpd, constant_cpd, graded_baseline
from fdbn.cpd import CPD
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import TablePolicy
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space


def _world(space, cpds, terms, quality):
    actions = tuple(f"a{a}" for a in range(len(cpds)))
    return MDP(
        Model(space, actions, tuple(map(tuple, cpds))),
        Rewards(tuple(terms)),
        np.zeros((1, len(space)), dtype=CODE),
        make_baseline=partial(graded_baseline, quality=quality),
    )


def _garnet(rng, states, branches):
    table = np.zeros((states, states))
    for row in table:
        row[rng.choice(states, branches, replace=False)] = rng.dirichlet(np.ones(branches))
    return table


def unstructured(seed, quality=0.5, states=700, actions=25):
    """One variable with many values, and a few random successors for each pair."""
    rng = np.random.default_rng(seed)
    cpds = [[CPD(0, (0,), _garnet(rng, states, 4))] for _ in range(actions)]
    worth = Term((0,), rng.random((1, states)))
    return _world(Space.of({"x": range(states)}), cpds, [worth], quality)


def copies(seed, quality=0.5):
    """Four random variables, each with a twin that always equals it. Agreement pays."""
    plain = domains.make("random", variables=4, seed=seed)
    space = Space.of({f"{name}{i}": (0, 1) for name in "xy" for i in range(4)})
    twins = [CPD(4 + i, (8 + i,), np.eye(2)) for i in range(4)]
    agree = [Term((i, 4 + i), np.array([[0.0, -2.0, -2.0, 0.0]])) for i in range(4)]
    cpds = [[*network, *twins] for network in plain.model.cpds]
    return _world(space, cpds, [*plain.rewards.terms, *agree], quality)


def tied(seed, quality=0.5, bits=8, states=60):
    """A walk on 60 hidden places, logged as the place and several fixed functions of it."""
    rng = np.random.default_rng(seed)
    space = Space.of({"row": range(6), "col": range(10)} | {f"f{i}": (0, 1) for i in range(bits)})
    n = len(space)
    features = rng.integers(2, size=(bits, states))
    features[:, 0] = 0
    signs = [CPD(2 + i, (n, n + 1), np.eye(2)[feature]) for i, feature in enumerate(features)]
    cpds = []
    for _ in range(4):
        moves = np.eye(states)[rng.integers(states, size=(2, states))]
        joint = (0.85 * moves[0] + 0.15 * moves[1]).reshape(states, 6, 10) + 1e-300
        row = CPD(0, (0, 1), joint.sum(axis=2))
        col = CPD(1, (0, 1, n), (joint / joint.sum(axis=2, keepdims=True)).reshape(-1, 10))
        cpds.append([row, col, *signs])
    return _world(space, cpds, [Term((0, 1), rng.random((1, states)))], quality)


def life(seed, quality=0.0):
    """A noisy Game of Life on a 3 × 3 board, where each action sets one cell alive."""
    space = Space.of({f"c{i}": (0, 1) for i in range(9)})
    noise = np.random.default_rng(seed).uniform(0.02, 0.1, 9)

    def cell(i):
        near = [j for j in range(9) if max(abs(i // 3 - j // 3), abs(i % 3 - j % 3)) == 1]

        def alive(now):
            count = sum(now[j] for j in near)
            return np.where((count == 3) | (count == 2) & (now[i] == 1), 1 - noise[i], noise[i])

        return binary_cpd(space, i, [i, *near], alive)

    idle = [cell(i) for i in range(9)]
    cpds = [[*idle[:i], constant_cpd(space, i, 1), *idle[i + 1 :]] for i in range(9)] + [idle]
    return _world(space, cpds, [Term((i,), np.array([[0.0, 1.0]])) for i in range(9)], quality)


def minefield(seed, conditions, chance, usual):
    """A trap among six coins. The baseline takes the bait with probability `usual` elsewhere."""
    rng = np.random.default_rng(seed)
    space = Space.of({f"x{i}": (0, 1) for i in range(6)} | {"ruined": (0, 1)})
    coins = [CPD(i, (i,), rng.dirichlet((4, 4), 2)) for i in range(6)]
    watched, marks = rng.choice(6, conditions, replace=False), rng.integers(2, size=conditions)

    def inside(now):
        return np.all([now[x] == mark for x, mark in zip(watched, marks, strict=True)], axis=0)

    safe = binary_cpd(space, 6, [6], lambda now: 0.95 * now[6])
    bait = binary_cpd(
        space, 6, [*watched.tolist(), 6], lambda now: np.where(inside(now), 0.95, 0.95 * now[6])
    )
    terms = [Term((), np.array([[1.0], [0.2], [0.0]])), Term((6,), np.array([[0.0, -2.0]]))]
    world = _world(space, [[*coins, cpd] for cpd in (bait, safe, safe)], terms, 0)
    states = space.states()
    taken = np.where(inside(states.T), chance, usual)
    chances = np.stack([taken, (1 - taken) / 2, (1 - taken) / 2], axis=1)
    return replace(
        world, make_baseline=lambda _: TablePolicy.over(space, world.actions, states, chances)
    )


def epsilon_greedy(seed, shared, quality):
    """A random world whose baseline is optimal with probability `quality`, and else uniform."""
    world = domains.make("random", shared=shared, quality=0.999, seed=seed)
    states = world.space.states()
    best = np.eye(len(world.actions))[world.baseline(states).argmax(axis=1)]
    chances = quality * best + (1 - quality) / len(world.actions)
    return replace(
        world, make_baseline=lambda _: TablePolicy.over(world.space, world.actions, states, chances)
    )
