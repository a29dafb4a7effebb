"""Policy tables: state columns, then one column of probabilities per action."""

from collections.abc import Sequence

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats
from fdbn.errors import InputError, listing, unknown
from fdbn.labels import label_key
from fdbn.policy import AS_TODAY, TablePolicy
from fdbn.reading.row_lookup import keyed_rows
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.names import fold
from fdbn.reading.tables.numbers import numbers, parse, without_gap_words
from fdbn.reading.tables.sources import Source, load_table
from fdbn.reading.tables.table import Table
from fdbn.space import MISSING, Space, Variable

_FORM = "A policy table has the state columns, then one column of probabilities for each action."


class PolicyTable:
    """A policy table whose columns are sorted into `state` and `chances`, but not yet coded.

    `names` and `actions` are those known so far, and `unused` the log's other columns. Only
    a policy that `defers` may have the column `as_today`.
    """

    def __init__(
        self,
        source: Source | Table,
        what: str,
        names: Sequence[str],
        actions: Sequence[str],
        unused: Sequence[str] = (),
        defers: bool = False,
    ) -> None:
        table = (
            source if isinstance(source, Table) else load_table(source, what, [*names, *actions])
        )
        self._table, self.origin = table, table.origin
        # Where an action has a variable's name, the variable is the first of two such columns.
        keys = [label_key(name) for name in table.names]
        once = {label_key(action) for action in actions if keys.count(label_key(action)) == 1}
        only_actions = [c for c, key in zip(table.columns, keys, strict=True) if key in once]
        self.state = table.pick(names, only_actions)
        known = {column: name for name, column in table.pick(actions, self.state.values()).items()}
        self._left = list(table.pick([AS_TODAY], [*self.state.values(), *known]).values())
        if self._left and not defers and parse(self._left[0]).any():
            raise InputError(
                f"{self.origin.name} leaves decisions {AS_TODAY}, but it is to say what is done "
                "today. Give every action's probability, or leave the baseline out."
            )
        others = table.others([*self.state.values(), *known, *self._left])
        for name in table.pick(unused, [*self.state.values(), *known]):
            raise InputError(
                f"{self.origin.name} depends on {name!r}, which is not a state variable of the "
                "log. Add it to the state, with --state or a next_ column, or remove the column."
            )
        if not known and any(fold(column.name) == "action" for column in others):
            raise InputError(f"{self.origin.name} has an 'action' column. {_FORM}")
        self._ignored = [column for column in others if not _could_be_chances(column)]
        self._unlogged = [column for column in others if column not in self._ignored]
        taken = [c for c in table.columns if c in known or c in self._unlogged]
        self.chances = {_label(known.get(c, c.name), c.name): c for c in taken}
        if not taken and not self._left:
            raise table.lacks(actions[0] if actions else "an action", _FORM)
        if len({label_key(label) for label in self.chances}) < len(taken):
            raise table.repeated(next(c.name for c in taken if keys.count(label_key(c.name)) > 1))
        limits.require(len(taken), limits.ACTIONS, f"actions in {self.origin.name}", "Merge some.")

    def lacks(self, action: str, where: str) -> InputError:
        fix = f"That action is taken in {where}: add its probabilities, or correct its spelling."
        return self._table.lacks(action, fix)

    def policy(self, space: Space, actions: Variable) -> TablePolicy:
        for label in self.chances:
            if actions.find(label) == MISSING:
                names = (*space.names, *actions.labels)
                raise unknown(f"column in {self.origin.name}:", label, names)
        scope = tuple(place for place, name in enumerate(space.names) if name in self.state)
        keys = [(self.state[space.names[place]], space.variables[place]) for place in scope]
        chances = np.zeros((len(self._table), actions.size))
        for label, given in zip(self.chances, self._probabilities().T, strict=False):
            chances[:, actions.code(label)] = given
        codes, rows = keyed_rows(self._table, keys, chances, self._ignored)
        return TablePolicy(space, actions.labels, scope, codes, rows)

    def _probabilities(self) -> Floats:
        parts = []
        for column in map(without_gap_words, [*self.chances.values(), *self._left]):
            values = numbers(column, "Write the action's probability.")
            if (values < 0).any():
                raise column.fault(values < 0, "is negative. Write the action's probability.")
            parts.append(column.spread(values, 0.0))
            self.origin.count(
                (column.codes < 0).sum(), "empty cell", f"Took {{}} of {column.name!r} as 0."
            )
        chances = np.stack(parts, axis=1)
        scale = 100 if abs(np.median(chances.sum(axis=1)) - 100) < 5 else 1
        if scale == 100:
            chances /= 100
            self.origin.note("Read the probabilities as percentages.")
        totals = chances.sum(axis=1)
        off = np.flatnonzero(np.abs(totals - 1) > 1e-12)
        wrong = off[np.abs(totals[off] - 1) > _rounding(chances[off])]
        if len(wrong):
            raise self._bad_sum(wrong[0], totals[wrong[0]] * scale, scale)
        chances[off] /= totals[off, None]
        self.origin.count(len(off), "row", "Scaled {} of rounded probabilities to sum to 1.")
        return chances

    def _bad_sum(self, row: int, total: float, scale: int) -> InputError:
        state = ", ".join(f"{column.name}={column.cell(row)}" for column in self.state.values())
        fix = "Correct the row."
        if self._unlogged:
            names = listing(repr(column.name) for column in self._unlogged)
            fix = (
                f"The sum takes in {names}, as the log has no such state variable. If the policy "
                "depends on it, add it to the log. If it is an action, correct the row."
            )
        return InputError(
            f"{self.origin.at(row)}{f' ({state})' if state else ''}: "
            f"the probabilities sum to {total:.6g}, not {scale}. {fix}"
        )


def _label(logged: str, header: str) -> str:
    """An action as the log spells it or, for a number, in the shorter spelling: 1 and not 1.0."""
    return min(logged, header, key=len) if label_key(logged) == label_key(header) else logged


def _could_be_chances(column: Column) -> bool:
    values = parse(column)
    numeric = np.isfinite(values).any() and not column.is_saved_index
    return bool(numeric and np.nanmax(values) <= 100)


def _rounding(chances: Floats) -> Floats:
    """How far from 1 each row's sum may be, given the decimals to which it was written."""
    slack = np.full(len(chances), 1e-4)
    for decimals, error in ((3, 0.001), (2, 0.005)):
        slack[np.isclose(chances, chances.round(decimals), 0, 1e-7).all(axis=1)] = error
    return np.minimum(slack * chances.shape[1], 0.04) + 1e-9
