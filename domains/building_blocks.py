"""What the worlds are built from."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import softmax

from fdbn.bellman import policy_iteration
from fdbn.common.arrays import Floats, Ints
from fdbn.common.settings import whole
from fdbn.cpd import CPD, table_shape
from fdbn.errors import InputError, TooLargeError
from fdbn.mdp import MDP
from fdbn.policy import Policy, TablePolicy
from fdbn.space import Space

DISCOUNT = 0.99


def at_least(least: int, **settings: int) -> None:
    """Refuse a setting that is not a whole number of at least `least`."""
    for name, value in settings.items():
        whole(name, value, least)


def binary_cpd(
    space: Space,
    variable: int,
    parents: Iterable[int],
    chance: Callable[[dict[int, Ints]], ArrayLike],
) -> CPD:
    """A CPD from the `chance` of a 1, given each parent's column of values."""
    ordered = tuple(sorted(set(parents)))
    rows, _ = table_shape(space, variable, ordered)
    columns = dict(zip(ordered, space.combinations(ordered).T, strict=True))
    one = np.broadcast_to(np.asarray(chance(columns), dtype=float), rows)
    return CPD(variable, ordered, np.stack([1 - one, one], axis=1))


def constant_cpd(space: Space, variable: int, value: int) -> CPD:
    return CPD(variable, (), np.eye(space.sizes[variable])[[value]])


def _solvable(mdp: MDP) -> bool:
    try:
        return mdp.tabular is not None
    except TooLargeError:
        return False


def softmax_baseline(mdp: MDP, temperature: float) -> Policy:
    """π_b(a|s) ∝ exp(Q*(s,a) / temperature), or uniform in a world too large to solve."""
    if not temperature > 0:
        raise InputError(f"temperature is {temperature!r}. It must be above 0.")
    if not _solvable(mdp):
        return TablePolicy.uniform(mdp.space, mdp.actions)
    q = policy_iteration(mdp.tabular, DISCOUNT).q
    chances = softmax(q / temperature, axis=1)
    return TablePolicy.over(mdp.space, mdp.actions, mdp.tabular.states, chances)


def graded_baseline(mdp: MDP, quality: float) -> Policy:
    """The softmax whose value stands `quality` of the way from the uniform policy to the best.

    It is uniform in a world too large to solve.
    """
    if not _solvable(mdp):
        return TablePolicy.uniform(mdp.space, mdp.actions)
    problem = mdp.tabular
    best = policy_iteration(problem, DISCOUNT)
    advantage = best.q - best.values[:, None]

    def policy(log_sharpness: float) -> Floats:
        return softmax(advantage * np.exp(log_sharpness), axis=1)

    worst = problem.value(policy(-np.inf), DISCOUNT)
    target = worst + quality * (problem.start @ best.values - worst)

    def excess(log_sharpness: float) -> float:
        return float(problem.value(policy(log_sharpness), DISCOUNT) - target)

    # Where no choice matters, or quality is 0, there is no root and uniform is the answer.
    root = brentq(excess, -15, 25, xtol=1e-6) if excess(-15) < 0 < excess(25) else -np.inf
    return TablePolicy.over(mdp.space, mdp.actions, problem.states, policy(root))
