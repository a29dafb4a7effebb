"""Reward tables: some of the state, next-state and action columns, then `reward`."""

from collections.abc import Sequence

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats
from fdbn.errors import InputError
from fdbn.reading.log.actions import joined
from fdbn.reading.log.roles import ENDINGS
from fdbn.reading.row_lookup import keyed_rows, stray
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.names import fold, next_names
from fdbn.reading.tables.numbers import amounts, flags, parse, truths
from fdbn.reading.tables.sources import Source, load_table
from fdbn.rewards import Rewards, Term
from fdbn.space import Space, Variable


class RewardTable:
    """A reward table whose columns are sorted into roles, but not yet coded.

    `names` are the state variables. The action and reward may go by the log's names for them.
    """

    def __init__(
        self,
        source: Source,
        names: Sequence[str],
        action_names: Sequence[str] = (),
        reward_names: Sequence[str] = (),
    ) -> None:
        following = [other for name in names for other in next_names(name)]
        own = ["action", "reward", "terminated", *action_names, *reward_names]
        self._table = table = load_table(source, "the reward table", [*names, *following, *own])
        self.origin = table.origin
        self.now = table.pick(names)
        self.later = table.pick_next(names, self.now.values())
        state = [*self.now.values(), *self.later.values()]
        found = table.pick(own, state)
        rewards = [found[name] for name in ("reward", *reward_names) if name in found]
        if not rewards:
            raise table.lacks("reward", "Call the column of rewards that.")
        self._reward, self._terminated = rewards[0], found.get("terminated")
        parts = [found[name] for name in action_names if name in found]
        if "action" in found and "action" not in action_names:
            parts = [found["action"]]
        elif 0 < len(parts) < len(action_names):
            absent = next(name for name in action_names if name not in found)
            raise table.lacks(absent, "Give every column of the action, or none.")
        self.action = joined(parts) if parts else None
        ends = [self._terminated] if self._terminated else []
        self._ignored = table.others([*state, *parts, self._reward, *ends])
        for column in self._ignored:
            if fold(column.name) in ENDINGS and not ends:
                raise InputError(
                    f"{self.origin.name}: column {column.name!r} has no role. Call it "
                    "'terminated' if it means that nothing follows, or else remove it."
                )
            if column.name.lower().startswith("next_"):
                raise InputError(
                    f"{self.origin.name} depends on {column.name!r}, but {column.name[5:]!r} is "
                    "not a state variable. Name it as the log does, or remove the column."
                )

    def rewards(self, space: Space, actions: Variable) -> Rewards:
        n = len(space)
        columns = {space.position(name): column for name, column in self.now.items()}
        columns |= {n + space.position(name): column for name, column in self.later.items()}
        slots = tuple(sorted(columns))
        keys = [(self.action, actions)] if self.action else []
        keys += [(columns[slot], space.variables[slot % n]) for slot in slots]
        codes, values = keyed_rows(self._table, keys, self._values(), self._ignored)

        sizes = [variable.size for _, variable in keys]
        cells = space.count(slots) * (actions.size if self.action else 1)
        fix = "Split it into tables over fewer columns, which add up."
        limits.require(cells, limits.REWARD_CELLS, f"combinations in {self.origin.name}", fix)
        if len(codes) < cells:
            # The codes are sorted, so the first one out of place shows what is absent.
            places = np.append(np.ravel_multi_index(tuple(codes.T), sizes), -1)
            absent = np.unravel_index(np.argmax(places != np.arange(len(places))), sizes)
            what = ", ".join(
                f"{c.name}={v.labels[k]}" for (c, v), k in zip(keys, absent, strict=True)
            )
            raise InputError(
                f"{self.origin.name} has no row for {what} ({cells - len(codes):,} of {cells:,} "
                "combinations are missing). Add a row for each, even where the reward is 0."
                + stray(column for column, _ in keys)
            )
        terms = [Term(slots, part.reshape(-1, space.count(slots)).copy()) for part in values.T]
        return Rewards(tuple(terms[:1]), tuple(terms[1:]))

    def _values(self) -> Floats:
        """The rewards (row, 1), and beside them the chances of termination if they are given."""
        fix = "Write the reward, even where it is 0."
        self._reward.require_filled(fix)
        parts = [self._reward.spread(amounts(self._reward, fix), np.nan)]
        if self._terminated:
            parts.append(_chances_of_ending(self._terminated))
        return np.stack(parts, axis=1)


def _chances_of_ending(column: Column) -> Floats:
    if np.isnan(truths(column)).any():
        chances = parse(column)
        if ((chances >= 0) & (chances <= 1)).all():
            return column.spread(chances, 0.0)
    return flags(column).astype(float)


def added(parts: Sequence[Rewards]) -> Rewards:
    return Rewards(
        tuple(term for part in parts for term in part.terms),
        tuple(end for part in parts for end in part.ends),
    )
