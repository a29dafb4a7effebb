"""Policies over listed states, as (time, state, action). With no deadline there is one time."""

from collections.abc import Callable

import numpy as np

from fdbn.bellman import policy_iteration
from fdbn.common.arrays import Floats
from fdbn.tabular import Tabular
from spi.objective import Objective


def solved(problem: Tabular, objective: Objective, chances: Floats) -> Floats:
    """The policy's action values."""
    if objective.horizon is None:
        return problem.q(problem.values(chances[0], objective.factor), objective.factor)[None]
    return planned(problem, objective, lambda time, _: chances[time])[1]


def planned(
    problem: Tabular,
    objective: Objective,
    step: Callable[[int, Floats], Floats],
    start: Floats | None = None,
) -> tuple[Floats, Floats]:
    """The best policy that `step` can choose from a time's action values, and its own."""
    if objective.horizon is None:
        first = None if start is None else start[0]
        plan = policy_iteration(problem, objective.factor, lambda q: step(0, q), first)
        return plan.policy[None], plan.q[None]
    chances, q = np.empty((2, objective.horizon, *problem.rewards.shape))
    values = np.zeros(len(problem.states))
    for time in reversed(range(objective.horizon)):
        q[time] = problem.q(values, objective.factor)
        chances[time] = step(time, q[time])
        values = np.einsum("sa,sa->s", chances[time], q[time])
    return chances, q


def visits(problem: Tabular, objective: Objective, chances: Floats) -> Floats:
    """The policy's discounted visits (time, state) from the start."""
    if objective.horizon is None:
        return problem.visits(chances[0], objective.factor)[None]
    found = np.zeros(chances.shape[:2])
    found[: len(objective.entries)] = np.outer(objective.entries, problem.start)
    for time, table in enumerate(chances[:-1]):
        found[time + 1] += objective.factor * problem.operator.push(found[time, :, None] * table)
    return found
