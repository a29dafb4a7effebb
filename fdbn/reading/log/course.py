"""How each episode runs and ends: its decisions, its closing rows, its flags and its rewards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.reading.log.options import ReadingOptions
from fdbn.reading.log.order import ROW, Order
from fdbn.reading.log.roles import Roles
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import amounts, flags, without_gap_words


@dataclass(frozen=True)
class Course:
    """Each array has an entry for each of the `order`'s rows.

    A *run* is an episode, or its part up to a flagged ending. Its `final` decision may be followed
    by `closing` rows. It is `terminated`, or `truncated`, or else it just `stops`, and these are
    all marked on that decision. `written` is the reward in the row itself.
    """

    order: Order
    acted: Bools
    first: Bools
    fresh: Bools
    final: Bools
    closing: Bools
    terminated: Bools
    truncated: Bools
    written: Floats

    @cached_property
    def run(self) -> Ints:
        return np.cumsum(self.fresh) - 1

    @cached_property
    def ages(self) -> Ints:
        return np.arange(len(self.run)) - np.flatnonzero(self.fresh)[self.run]

    @cached_property
    def linked(self) -> Bools:
        return self.order.linked & ~np.roll(self.fresh, -1)

    @cached_property
    def stops(self) -> Bools:
        return self.final & ~self.terminated & ~self.truncated

    @cached_property
    def last_reward(self) -> Floats:
        """For each row, what its run's final decision and closing rows pay."""
        return self.total(np.where(self.final | self.closing, np.nan_to_num(self.written), 0))

    def total(self, values: Floats | Bools) -> Floats:
        """For each row, the sum of `values` over its run."""
        return np.asarray(np.bincount(self.run, values), dtype=float)[self.run]


def course_of(
    roles: Roles, options: ReadingOptions, order: Order, acted: Bools, ending: Bools | None = None
) -> Course:
    """The course of the rows. Those `acted` have an action, and those `ending` terminate."""
    acted = acted[order.rows]
    first = np.diff(order.episode, prepend=-2) != 0
    terminated, truncated = (
        _once(column, flags(column)[order.rows], first) if column else np.zeros_like(first)
        for column in (roles.terminated, roles.truncated)
    )
    sentence = "Took {} marked both ways as terminated."
    roles.action[0].origin.count((terminated & truncated).sum(), "row", sentence)
    if ending is not None:
        terminated = terminated | ending
    # After an ending, only rows without an action still belong to the same run.
    fresh, ended = first.copy(), terminated | truncated
    if ended.any():
        passed = np.diff((np.cumsum(ended) - ended)[acted], prepend=0) > 0
        fresh[acted] |= passed & (np.diff(order.episode[acted], prepend=-2) == 0)
    starts, places = np.flatnonzero(fresh), np.arange(len(acted), dtype=ROW)
    run = np.cumsum(fresh, dtype=ROW) - 1
    last_act = np.maximum.reduceat(np.where(acted, places, -1), starts)[run]
    final, closing = places == last_act, (places > last_act) & (last_act >= 0)
    written = _written(roles, order.rows)

    # Where flags are mostly on decisions, a flagged row with a reward is one whose action is empty.
    if (terminated & acted).sum() > (terminated & ~acted).sum():
        closing &= ~(terminated & ~np.isnan(written) & ~terminated[last_act])
    terminated, truncated = (
        final & np.logical_or.reduceat(flag & (final | closing), starts)[run]
        if flag.any()
        else flag
        for flag in (terminated, truncated)
    )
    if options.ends == "terminated" or (roles.outcome and options.ends is None):
        terminated |= final & ~truncated
    first = first if roles.episode else fresh
    truncated &= ~terminated
    return Course(order, acted, first, fresh, final, closing, terminated, truncated, written)


def _once(column: Column, flagged: Bools, first: Bools) -> Bools:
    """A flag that some episodes have on all their rows, and others on none, marks their end."""
    inside = ~first[1:]
    pairs = flagged[1:][inside]
    if pairs.any() and not pairs.all() and (pairs == flagged[:-1][inside]).all():
        column.origin.note(f"{column.name!r} is the same all through an episode: it marks the end.")
        return flagged & np.roll(first, -1)
    return flagged


def cells(column: Column, rows: Ints) -> Floats:
    """The amounts in some rows, NaN where there is none."""
    column = without_gap_words(column)
    return column.spread(amounts(column), np.nan)[rows]


def _written(roles: Roles, rows: Ints) -> Floats:
    parts = [
        sign * cells(column, rows) + 0.0
        for sign, column in ((1, roles.reward), (-1, roles.cost))
        if column and column is not roles.outcome
    ]
    if len(parts) < 2:
        return parts[0] if parts else np.full(len(rows), np.nan)
    return np.where(np.isnan(parts).all(axis=0), np.nan, sum(map(zeros_written, parts)))


def zeros_written(values: Floats) -> Floats:
    """In a sum, the empty cells of a column that never has a 0 stand for it."""
    return values if (values == 0).any() else np.nan_to_num(values)
