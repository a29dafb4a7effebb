"""Putting a log's rows in order, by episode and then step."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.errors import InputError
from fdbn.labels import label_key
from fdbn.reading.log.options import ReadingOptions
from fdbn.reading.log.roles import Roles
from fdbn.reading.log.steps import JITTER, clocks, stride
from fdbn.reading.tables.column import Column, small
from fdbn.reading.tables.numbers import without_gap_words, without_words
from fdbn.space import MISSING

ROW = np.int32
# With more rows than this tied to the next, the episode or the step is the wrong column.
TIES = 1 / 3


@dataclass(frozen=True)
class Order:
    """The table's `rows` in order. `linked` marks those that the next one directly follows.

    `span` is the number of steps to the next row. `time` is each row's time, and `unit` the length
    of a step, where the steps are even.
    """

    rows: Ints
    episode: Ints
    linked: Bools
    span: Ints
    time: Floats | None = None
    unit: float | None = None


def ordered(roles: Roles, options: ReadingOptions) -> Order:
    episode, unplaced = _episodes(roles.episode, len(roles.action[0].codes))
    if roles.step is None:
        order = _sorted(roles, episode, None, unplaced, None)
        if options.step is None:
            _require_unsplit(roles, order)
        return order
    step = without_gap_words(roles.step)
    if not len(step.values):
        step.require_filled("Fill in the steps, or pass --step none to keep the file's order.")
    times = (step.spread(clock, np.nan) for clock in clocks(step))
    orders = [_sorted(roles, episode, time, unplaced, options.gaps) for time in times]
    for other in orders[1:]:
        if (other.rows != orders[0].rows).any() or (other.linked != orders[0].linked).any():
            raise step.fault(
                np.ones(len(step.values), dtype=bool),
                "could have the day or the month first, which changes what follows what. "
                "Write the dates as 2024-01-31.",
            )
    return orders[0]


def _episodes(column: Column | None, size: int) -> tuple[Ints, Bools]:
    """Each row's episode as its rank among them, and the rows that name none."""
    if column is None:
        return np.zeros(size, dtype=ROW), np.zeros(size, dtype=bool)
    column = without_words(column, column.matches("NA|(?i:nan|null|n/a)|#N/A|<NA>"))
    unplaced = column.codes == MISSING
    if 2 * unplaced.sum() > size:
        column.require_filled("Give the episode in every row, as most rows have none.")
    keys = column.values
    if column.is_text:
        odd = column.matches(r"[+-]?\d*(\.\d*)?([eE][+-]?\d+)?") & ~column.matches(r"\d+")
        if odd.any():
            keys = keys.map(label_key).astype(keys.dtype)
        # Shorter names first puts 2 before 10, and bus2 before bus10.
        keys = keys.str.pad(min(keys.str.len().max(), 40))
    episode = column.spread(pd.factorize(keys, sort=True)[0].astype(ROW), MISSING)
    if unplaced.any():  # Such a row stays beside the one above it, so that it leaves a gap there.
        above = np.maximum.accumulate(np.where(unplaced, np.argmin(unplaced), np.arange(size)))
        episode = np.where(unplaced, episode[above], episode)
    return episode, unplaced


def _sorted(
    roles: Roles, episode: Ints, time: Floats | None, unplaced: Bools, on_gaps: str | None
) -> Order:
    origin = roles.action[0].origin
    if time is not None:
        unplaced = unplaced | np.isnan(time)
        if roles.episode is None and not roles.panel and not pd.Index(time[~unplaced]).is_unique:
            return _runs(time)
        time = np.where(unplaced, np.nan, time) if unplaced.any() else time
    rows = _sorting(episode, time)
    episode, unplaced = episode[rows], unplaced[rows]
    linked = np.append((episode[1:] == episode[:-1]) & ~unplaced[1:] & ~unplaced[:-1], False)
    order = Order(rows, episode, linked, np.where(linked, ROW(1), ROW(2)))
    if time is not None:
        order = _timed(roles, replace(order, time=time[rows]), on_gaps)
    sentence = "Kept {} without an episode or step, linked to no other."
    if roles.panel and unplaced.any():
        sentence, kept = "Left out {} without an episode or step.", ~unplaced
        time = None if order.time is None else order.time[kept]
        order = Order(
            rows[kept], episode[kept], order.linked[kept], order.span[kept], time, order.unit
        )
    origin.count(unplaced.sum(), "row", sentence)
    return order


def _runs(time: Floats) -> Order:
    """Transitions whose steps alone show the episodes: each starts where they fall back."""
    gaps, episode = np.diff(time, append=np.nan), np.zeros(len(time), dtype=ROW)
    if (time[1:][gaps[:-1] <= 0] == np.nanmin(time)).mean() > 0.9:  # Or else they are shuffled.
        episode = np.cumsum(np.roll(gaps <= 0, 1), dtype=ROW)
    unit = stride(np.diff(np.unique(time[~np.isnan(time)])))
    linked = np.isclose(gaps, unit) if unit else gaps > 0
    return Order(np.arange(len(time), dtype=ROW), episode, linked, 2 - linked, time, unit)


def _timed(roles: Roles, order: Order, on_gaps: str | None) -> Order:
    """The order with the steps that its times show to be skipped."""
    assert roles.step and order.time is not None
    gaps = np.diff(order.time, append=np.nan)
    tied = order.linked & (gaps == 0)
    if tied.any():
        _check_ties(roles, order, tied)
    unit = None if on_gaps == "ignore" else stride(gaps[order.linked & ~tied])
    if on_gaps == "hold":
        unit = unit or 1.0
    if unit is None:
        if on_gaps is None:
            roles.step.origin.note(
                f"{roles.step.name!r} rises unevenly, so it only orders the rows."
            )
        return order
    steps = np.ceil(gaps / unit - JITTER) if on_gaps == "hold" else np.floor(gaps / unit + 0.5)
    span = np.where(order.linked, steps.clip(1, 2**30, out=steps), 2).astype(ROW)
    linked = order.linked if on_gaps == "hold" else order.linked & (span == 1)
    return replace(order, linked=linked, span=span, unit=unit)


def _sorting(episode: Ints, time: Floats | None) -> Ints:
    """The order of the rows by episode and then time, with no time last."""
    rises = np.diff(episode)
    if (rises >= 0).all() and (time is None or ((rises > 0) | (np.diff(time) >= 0)).all()):
        return np.arange(len(episode), dtype=ROW)
    keys = episode.astype(np.int64)
    if time is not None:
        ranks, distinct = pd.factorize(time, sort=True, use_na_sentinel=False)
        keys = keys * len(distinct) + ranks
    return np.argsort(small(keys, int(keys.max())), kind="stable").astype(ROW)


def _check_ties(roles: Roles, order: Order, tied: Bools) -> None:
    """Rows at one step keep the file's order, if they differ and the file is in order of time."""
    assert roles.step
    origin, rows = roles.step.origin, order.rows
    if not roles.panel:
        origin.count(tied.sum(), "row", "Kept {} with the same episode and step as another.")
        return
    one, other = rows[tied], rows[np.roll(tied, 1)]
    columns = [*roles.state.values(), *roles.action]
    same = np.all([column.codes[one] == column.codes[other] for column in columns], axis=0)
    shuffled = (np.diff(rows)[order.linked[:-1]] < 0).any()
    if 2 * same.sum() <= len(same) and not shuffled and tied.sum() <= TIES * order.linked.sum():
        origin.count(
            tied.sum(), "row", "Kept the file's order for {} at the same step as the next."
        )
        return
    first, second = one[np.argmax(same)], other[np.argmax(same)]
    whose = f" in episode {roles.episode.cell(first)!r}" if roles.episode else ""
    raise InputError(
        f"{origin.name}, rows {origin.rows[first]} and {origin.rows[second]} both have "
        f"{roles.step.name} {roles.step.cell(first)!r}{whose}. Remove one, name the right "
        "columns with --episode and --step, or pass --step none to keep the file's order."
    )


def _require_unsplit(roles: Roles, order: Order) -> None:
    """With no step, an episode may go on in another file only if the files are numbered."""
    origin = roles.action[0].origin
    if origin.parts is None or not (roles.panel or roles.episode):
        return
    split = order.linked[:-1] & (np.diff(origin.parts.codes[order.rows]) != 0)
    names = origin.parts.categories
    # Spark's files are numbered first, and then have a random text.
    patterns = {re.sub(r"^(part-)\d+-.*|\d+", r"\1", name) for name in names}
    numbered = len(patterns) == 1 and not any("=" in name for name in names)
    if split.any() and not (numbered and (np.diff(order.rows)[split] == 1).all()):
        one, other = order.rows[np.argmax(split) :][:2]
        raise InputError(
            f"{origin.name}: one episode has rows in {origin.parts[one]} and in "
            f"{origin.parts[other]}, and nothing says which came first. Name the column that "
            "orders them with --step, or pass --step none to take the files in order of name."
        )
