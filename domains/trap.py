"""Traps: an action pays, except under a condition that only the baseline knows to be ruinous."""

from dataclasses import replace

import numpy as np

from domains.building_blocks import DISCOUNT, at_least, binary_cpd, graded_baseline
from domains.random_world import random_world
from fdbn.errors import InputError
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import Policy, TablePolicy
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space, Variable

BAIT = 0
BONUS = 1.0
DAMAGE = 5.0
REPAIR = 0.2
ACCIDENT = 0.01


def trap(
    conditions: int = 2,
    chance: float = 0.002,
    variables: int = 6,
    actions: int = 4,
    quality: float = 0.5,
    values: int = 2,
    seed: int = 0,
) -> MDP:
    """A random world with one more variable, `broken`, which costs at every step until repaired.

    Action `a0` pays a bonus, but breaks the system when `conditions` variables take certain values.
    There the baseline takes it with probability `chance`. Elsewhere it is a softmax of `quality`.
    """
    at_least(1, conditions=conditions)
    at_least(conditions, variables=variables)
    at_least(2, actions=actions)
    if not 0 <= chance < 1:
        raise InputError(f"chance is {chance}. It must be at least 0 and below 1.")
    plain = random_world(variables, actions, quality=quality, seed=seed, values=values)
    bonus = Term((), BONUS * np.eye(actions)[:, [BAIT]])
    plain = replace(plain, rewards=Rewards((*plain.rewards.terms, bonus)))

    # The condition is read off a state that the process visits, so that the trap can be sprung.
    rng = np.random.default_rng([seed, conditions])
    problem = plain.tabular
    visits = problem.visits(np.full(problem.rewards.shape, 1 / actions), DISCOUNT).clip(0)
    marked = rng.choice(problem.states, p=visits / visits.sum())
    watched = rng.choice(variables, conditions, replace=False).tolist()

    space, broken = Space((*plain.space.variables, Variable.of("broken", (0, 1)))), variables
    usual = binary_cpd(space, broken, [broken], lambda v: np.where(v[broken], 1 - REPAIR, ACCIDENT))
    baited = binary_cpd(
        space,
        broken,
        [*watched, broken],
        lambda v: np.where(
            np.all([v[x] == marked[x] for x in watched], axis=0), 1, usual.table[v[broken], 1]
        ),
    )
    cpds = tuple((*c, baited if a == BAIT else usual) for a, c in enumerate(plain.model.cpds))

    def wary(_: MDP) -> Policy:
        states = space.states()
        chances = graded_baseline(plain, quality)(states[:, :broken]) + 1e-12
        inside = (states[:, watched] == marked[watched]).all(axis=1)
        chances[inside, BAIT] = 0
        chances /= chances.sum(axis=1, keepdims=True)
        chances[inside] *= 1 - chance
        chances[inside, BAIT] = chance
        return TablePolicy.over(space, plain.actions, states, chances)

    return MDP(
        Model(space, plain.actions, cpds),
        Rewards((*plain.rewards.terms, Term((broken,), np.array([[0.0, -DAMAGE]])))),
        np.zeros((1, len(space)), dtype=CODE),
        make_baseline=wary,
    )
