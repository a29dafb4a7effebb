"""Planning over T steps, with R-max's bonus for pairs that are not known.

    Q_t(s, a) = t·R_max                                if (s, a) is not known,
                R(s, a) + E[max_a′ Q_{t−1}(s′, a′)]    otherwise.

Where an episode can end, it may do so after one step, so a negative R_max counts only once.
"""

from collections.abc import Iterator

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.settings import whole
from fdbn.rewards import Rewards
from fdbn.space import Space
from fdbn.tabular import Tabular

HORIZON = 20
LONGEST_HORIZON = 10_000
# Sooner wins a tie. A horizon that recedes would otherwise put a reward off for ever.
IMPATIENCE = 1 - 1e-6


def checked_horizon(horizon: int) -> int:
    steps = whole("horizon", horizon)
    limits.require(steps, LONGEST_HORIZON, "steps in the horizon", "Shorten it.")
    return steps


def optimistic_values(
    problem: Tabular, horizon: int, known: Bools, max_reward: float, may_end: bool
) -> Iterator[Floats]:
    """Q_1 to Q_T, each (state, action)."""
    later = max(max_reward, 0) if may_end else max_reward
    values, promised = np.zeros(len(problem.states)), 0.0
    for _ in range(horizon):
        q = np.where(known, problem.q(values, IMPATIENCE), max_reward + IMPATIENCE * promised)
        values, promised = q.max(axis=1), later + IMPATIENCE * promised
        yield q


def reward_range(space: Space, rewards: Rewards, states: Ints) -> tuple[float, float]:
    """Bounds on one step's reward in any of `states`, whatever the next state."""
    least = most = np.zeros((1, len(states)))
    for term in rewards.terms:
        now = [slot for slot in term.slots if slot < len(space)]
        table = term.table.reshape(len(term.table), space.count(now), -1)
        rows = space.rows(now, states)
        least, most = least + table.min(axis=2)[:, rows], most + table.max(axis=2)[:, rows]
    return float(least.min()), float(most.max())
