"""A test for rewards that the step before explains, as when a cost arrives late."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from fdbn.assumptions.finding import Finding
from fdbn.log import Log
from fdbn.rewards import Rewards
from fdbn.space import MISSING

LEVEL = 0.002
FEWEST = 10
EXTREMES = 3


def without_extremes(log: Log, rewards: Rewards) -> Log:
    """The log with its few least expected rewards made unknown."""
    errors = np.nan_to_num(
        np.abs(log.reward - rewards.paid(log.space, log.slots.clip(0), log.action))
    )
    reward = log.reward.copy()
    reward[np.argsort(errors)[-EXTREMES:]] = np.nan
    return replace(log, reward=reward)


def delayed(log: Log, rewards: Rewards) -> list[Finding]:
    """At most one finding. Its `effect` is the largest shift in mean reward, in reward units."""
    slots = sorted({slot for term in rewards.terms for slot in term.slots})
    whole = (log.slots[:, slots] != MISSING).all(axis=1) & ~np.isnan(log.reward)
    rows = np.flatnonzero(whole & log.follows)
    residual = log.reward[rows] - rewards.paid(log.space, log.slots[rows], log.action[rows])
    earlier = {"action": log.action} | dict(zip(log.space.names, log.state.T, strict=True))
    tests = []
    for name, column in earlier.items():
        cells = column[rows - 1] + 1
        count = np.bincount(cells)
        enough = count >= FEWEST
        if enough.sum() > 1:
            # Each cell is judged by its own scatter, so that uneven noise raises no alarm.
            total, squares = np.bincount(cells, residual), np.bincount(cells, residual**2)
            statistic = (total[enough] ** 2 / (squares[enough] + 1e-300)).sum()
            shift = np.ptp(total[enough] / count[enough])
            tests.append((min(chdtrc(enough.sum(), statistic) * len(earlier), 1), shift, name))
    failed = [test for test in tests if test[0] < LEVEL]
    if not failed:
        return []
    p_value, shift, name = max(failed, key=lambda test: test[1])
    message = f"The reward depends on the previous step's {name}, which the model cannot see."
    if np.nan_to_num(log.reward[~log.terminated]).any():  # An outcome at the end is never late.
        message += " If each reward is recorded one row after its decision, pass --late-reward."
    return [
        {
            "test": "reward-memory",
            "variables": [name],
            "p_value": float(p_value),
            "effect": float(shift),
            "handled": False,
            "message": message,
        }
    ]
