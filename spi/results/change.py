"""A plain account of a change of policy, over the states as often as the log visits them."""

from collections.abc import Sequence

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.policy import Policy, completed, deferred
from fdbn.situations import Situations
from fdbn.space import MISSING, Space
from fdbn.state_index import distinct
from spi.results.summary import Change, Driver, Need

SAMPLE_ROWS, SHUFFLED_CELLS = 20_000, 20_000
SHOWN = 10
# A variable that turns this part as many decisions as the first is not named.
MINOR, NEGLIGIBLE = 0.12, 0.015
# Raw numbers make every state unique, so states are then told apart by this many variables' bins.
TELLING = 3


class Places:
    """Logged decisions grouped by their labels in `scope`, as many as `rows` (place,) in each."""

    def __init__(self, space: Space, codes: Ints, scope: Sequence[int]) -> None:
        self._variables = [space.variables[x] for x in scope]
        self._keys, self._place, self.rows = distinct(codes[:, scope], space.shape(scope))
        self.share = self.rows / len(codes)

    def means(self, values: Floats) -> Floats:
        """The means (place, column) of `values` (row, column)."""
        return np.transpose([np.bincount(self._place, x) / self.rows for x in values.T])

    def labels(self, place: int) -> dict[str, str]:
        cells = zip(self._variables, self._keys[place], strict=True)
        return {v.name: "(empty)" if code == MISSING else v.labels[code] for v, code in cells}


def scope_of(space: Space, drivers: list[Driver]) -> list[int]:
    """The variables by which states are described."""
    if all(variable.edges is None for variable in space.variables):
        return list(range(len(space)))
    return sorted(space.position(driver["variable"]) for driver in drivers[:TELLING]) or [0]


def change(situations: Situations, today: Floats, policy: Policy) -> Change:
    """How much `policy` differs from `today` (row, action), what it turns on, and where most."""
    rows = np.random.default_rng(0).permutation(len(situations))[:SAMPLE_ROWS]
    situations, old, actions = situations.take(rows), today[rows], policy.actions
    chances = policy.at(situations)
    new, drivers = completed(chances, old), _drivers(situations, policy)
    places = Places(policy.space, situations.codes, scope_of(policy.space, drivers))
    moved = _distance(old, new)
    before, after, (local,) = places.means(old), places.means(new), places.means(moved[:, None]).T
    return {
        "share_of_decisions": float(moved.mean()),
        "as_today": float(deferred(chances).mean()),
        "actions": [
            {"action": action, "baseline": float(was), "policy": float(now)}
            for action, was, now in zip(actions, old.mean(axis=0), new.mean(axis=0), strict=True)
        ],
        "variables": drivers,
        "states": [
            {
                "state": places.labels(k),
                "visits": float(places.share[k]),
                "moved": float(local[k]),
                "baseline": dict(zip(actions, before[k].tolist(), strict=True)),
                "policy": dict(zip(actions, after[k].tolist(), strict=True)),
            }
            for k in _largest(places.share * local)
        ],
    }


def importances(situations: Situations, policy: Policy) -> Floats:
    """For each variable and the time, the share of decisions that change if it is shuffled."""
    rng, matter = np.random.default_rng(0), policy.depends_on()
    count = int(np.clip(SHUFFLED_CELLS // max(len(matter), 1), 200, 2000))
    rows, donors = rng.integers(len(situations), size=(2, count))
    chances, importance = policy.at(situations.take(rows)), np.zeros(len(policy.space) + 1)
    for x in (*matter, *[-1] * bool(policy.clock)):
        mixed = situations.take(rows)
        if x < 0:
            mixed.time[:] = situations.time[donors]
        else:
            mixed.codes[:, x], mixed.values[:, x] = (
                situations.codes[donors, x],
                situations.values[donors, x],
            )
        importance[x] = (
            _distance(chances, policy.at(mixed)) * policy.covers(mixed.codes.clip(0))
        ).mean()
    return importance * (importance > NEGLIGIBLE)


def _drivers(situations: Situations, policy: Policy) -> list[Driver]:
    importance, names = importances(situations, policy)[:-1], policy.space.names
    named = _largest(importance * (importance >= MINOR * importance.max()))
    return [{"variable": names[x], "importance": float(importance[x])} for x in named]


def wanting(
    places: Places,
    actions: Sequence[str],
    taken: Ints,
    want: Floats,
    reasons: tuple[str, str],
    opens: Floats,
) -> list[Need]:
    """The places and actions with most `want` (row, action). `opens` picks among the `reasons`."""
    uses = (
        places.means(1.0 * (taken[:, None] == np.arange(len(actions)))) * places.rows[:, None]
    ).round()
    score, open_ = (
        places.share[:, None] * places.means(want) / np.sqrt(1 + uses),
        places.means(opens),
    )
    return [
        {
            "state": places.labels(k),
            "action": actions[a],
            "uses": int(uses[k, a]),
            "visits": float(places.share[k]),
            "reason": reasons[bool(open_[k, a] > 0.5)],
        }
        for k, a in (divmod(cell, len(actions)) for cell in _largest(score.ravel()))
    ]


def _distance(first: Floats, second: Floats) -> Floats:
    return (np.abs(first - second).sum(axis=1) + np.abs(deferred(first) - deferred(second))) / 2


def _largest(scores: Floats) -> list[int]:
    return [int(i) for i in np.argsort(-scores, kind="stable")[:SHOWN] if scores[i] > 1e-12]
