"""A plain account of a change of policy, over the states as often as the log visits them."""

from collections.abc import Callable

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.log import Log
from fdbn.policy import Policy
from fdbn.space import Space
from fdbn.state_index import StateIndex
from spi.beliefs.logged_visits import visited
from spi.constraints import Constraint
from spi.results.summary import Change, Driver, Need

SHUFFLED_ROWS = 2_000
SHOWN = 10


def usual_values(space: Space, states: Ints, share: Floats) -> dict[str, str]:
    """Each variable's most common label."""
    return _labelled(space, np.array([np.bincount(x, share, 1).argmax() for x in states.T]))


def change(log: Log, baseline: Policy, policy: Policy) -> Change:
    """How much `policy` differs from `baseline`, what it turns on, and where it differs most."""
    states, share = visited(log)
    old, new = baseline(states), policy(states)
    moved = _distance(old, new)
    return {
        "share_of_decisions": float(share @ moved),
        "actions": [
            {"action": action, "baseline": float(before), "policy": float(after)}
            for action, before, after in zip(log.actions, share @ old, share @ new, strict=True)
        ],
        "variables": _drivers(log, policy),
        "states": [
            {
                "state": _labelled(log.space, states[row]),
                "visits": float(share[row]),
                "moved": float(moved[row]),
                "baseline": dict(zip(log.actions, old[row].tolist(), strict=True)),
                "policy": dict(zip(log.actions, new[row].tolist(), strict=True)),
            }
            for row in _largest(share * moved)
        ],
    }


def _drivers(log: Log, policy: Policy) -> list[Driver]:
    """For each variable, the share of decisions that change when its column is shuffled."""
    states, share = visited(log, SHUFFLED_ROWS)
    if not len(states):
        return []
    rng = np.random.default_rng(0)
    states = rng.choice(states, SHUFFLED_ROWS, p=share)
    chances, donors = policy(states), rng.permutation(states)
    importance = np.zeros(len(log.space))
    for x in range(len(log.space)):
        shuffled = states.copy()
        shuffled[:, x] = donors[:, x]
        importance[x] = (_distance(chances, policy(shuffled)) * policy.covers(shuffled)).mean()
    return [
        {"variable": log.space.names[x], "importance": float(importance[x])}
        for x in _largest(importance)
    ]


def needs_data(
    log: Log, support: Constraint, advantages: Callable[[Ints], tuple[Floats, Floats]]
) -> list[Need]:
    """Where more data could pay most: often visited, promising, uncertain and little tried."""
    states, share = visited(log, SHUFFLED_ROWS)
    if not len(states):
        return []
    rows = StateIndex(states, log.space.sizes).find(log.state)
    uses = np.zeros((len(states), len(log.actions)), dtype=int)
    np.add.at(uses, (rows[rows >= 0], log.action[rows >= 0]), 1)
    mean, spread = advantages(states)
    potential = share[:, None] * np.minimum(mean + 2 * spread, 2 * spread) / np.sqrt(1 + uses)
    supported = support.caps(states) >= 1
    potential[supported & (mean > 2 * spread)] = 0  # already known to be good
    return [
        {
            "state": _labelled(log.space, states[row]),
            "action": log.actions[action],
            "uses": int(uses[row, action]),
            "visits": float(share[row]),
            "reason": "its effect is uncertain"
            if supported[row, action]
            else "the baseline rarely takes it in such states",
        }
        for row, action in (divmod(cell, len(log.actions)) for cell in _largest(potential.ravel()))
    ]


def _distance(first: Floats, second: Floats) -> Floats:
    return np.abs(first - second).sum(axis=1) / 2


def _largest(scores: Floats) -> list[int]:
    return [int(i) for i in np.argsort(-scores, kind="stable")[:SHOWN] if scores[i] > 1e-12]


def _labelled(space: Space, codes: Ints) -> dict[str, str]:
    return {v.name: v.labels[code] for v, code in zip(space.variables, codes, strict=True)}
