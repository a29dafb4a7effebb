"""Putting a log's rows in order, and finding which of them are transitions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.errors import InputError
from fdbn.labels import label_key
from fdbn.log import Clock
from fdbn.reading.log.roles import Roles
from fdbn.reading.log.steps import clocks, count_steps, stride
from fdbn.reading.tables.column import Column, small
from fdbn.reading.tables.numbers import amounts, flags, without_gap_words, without_words
from fdbn.space import MISSING

ROW = np.int32


@dataclass(frozen=True)
class Transitions:
    """Each transition's row in the table, and what does not depend on labels.

    `next_rows` hold the next states: the same rows in the transition form, and in a panel the
    following ones, or `MISSING`. `openings` are the episodes' first rows, and
    `closings` their last.
    """

    rows: Ints
    next_rows: Ints
    reward: Floats
    terminated: Bools
    episode: Ints
    step: Ints
    openings: Ints
    closings: Ints
    clock: Clock


@dataclass(frozen=True)
class _Order:
    """The table's `rows` in order. `linked` marks those that the next one directly follows.

    `time` is each one's time, and `unit` the length of a step, if the steps are even.
    """

    rows: Ints
    episode: Ints
    linked: Bools
    time: Floats | None = None
    unit: float = 1


def arrange(roles: Roles, acted: Bools, late_reward: bool) -> Transitions:
    """The transitions among a table's rows, of which those `acted` have an action."""
    origin, panel = roles.action[0].origin, not roles.next_state
    order = _order(roles, len(acted))
    rows, acted = order.rows, acted[order.rows]
    terminated, truncated = (
        flags(column)[rows] if column else np.zeros(len(rows), dtype=bool)
        for column in (roles.terminated, roles.truncated)
    )
    origin.count((terminated & truncated).sum(), "row", "Took {} marked both ways as terminated.")
    # After an ending, only a closing row still belongs to the same run.
    closed = order.linked & np.roll(~acted, -1)
    ended = terminated | truncated
    linked = closed | (order.linked & ~ended)
    first = np.diff(order.episode, prepend=MISSING - 1) != 0
    numbered = roles.step
    if not roles.episode:
        fresh = np.roll(ended, 1) & acted & ~first
        first, numbered = first | fresh, None if fresh.any() else numbered
    last = np.roll(first, -1)
    if roles.episode:
        restarts = (ended & ~last & np.roll(acted, -1)).sum()
        origin.count(
            restarts, "ending", "Took the row after {} inside an episode as a fresh start."
        )

    reward = np.full(len(rows), np.nan)
    if roles.reward:
        column = without_gap_words(roles.reward)
        reward = column.spread(amounts(column), np.nan)[rows]
    if panel:
        terminated = terminated | (closed & np.roll(_closes(terminated, acted, last, reward), -1))
    if late_reward:
        reward = np.where(linked, np.roll(reward, -1), np.nan)
        origin.note("Moved each reward one row up, to the decision that earned it.")
    elif roles.reward:
        _check_on_time(roles.reward, reward[first], reward[~acted])

    kept = acted & (linked | terminated) if panel else acted
    lost = acted & ~kept
    closing = ~acted & np.roll(linked & acted, 1) & (last | ended | np.roll(ended, 1))
    for count, sentence in (
        (~acted & ~closing, "No transition from {} without an action."),
        (lost & (last | truncated), "No transition from {} where the record stops."),
        (lost & ~(last | truncated), "No transition from {} before a skipped step."),
        (
            kept & ~linked & ~(first & last) & panel,
            "The next state is unknown in {} that terminated.",
        ),
        (kept & np.isnan(reward) & bool(roles.reward), "The reward is empty in {}."),
    ):
        origin.count(count.sum(), "row", sentence)

    step, clock = count_steps(numbered, order.time, order.unit, first, order.linked)
    taken = slice(None) if kept.all() else kept
    return Transitions(
        rows=rows[taken],
        next_rows=np.where(linked, np.roll(rows, -1), ROW(MISSING))[taken]
        if panel
        else rows[taken],
        reward=reward[taken],
        terminated=terminated[taken],
        episode=(np.cumsum(first) - 1)[taken],
        step=step[taken],
        openings=rows[first],
        closings=rows[last],
        clock=clock,
    )


def _closes(terminated: Bools, acted: Bools, last: Bools, reward: Floats) -> Bools:
    """The closing rows that carry the flag of the decision above them.

    Where flags are mostly on decisions, a flagged row that has a reward, or another row below it,
    is a decision whose action is empty.
    """
    idle = terminated & ~acted
    if (terminated & acted).sum() > idle.sum():
        return idle & last & np.isnan(reward)
    return idle


def _check_on_time(column: Column, opening: Floats, idle: Floats) -> None:
    """Rewards in the rows without an action, and none in the opening ones, were recorded late."""
    hint = "If each reward belongs to the decision one row above it, pass --late-reward."
    if len(opening) > 1 and np.isnan(opening).all() and np.isfinite(idle).any():
        raise InputError(
            f"{column.origin.name}: {column.name!r} is empty in every episode's first row, but "
            f"filled in rows without an action. {hint} If not, empty those cells."
        )
    unused = (np.abs(idle) > 0).sum()
    column.origin.count(unused, "row", f"Did not use the reward in {{}} without an action. {hint}")


def _order(roles: Roles, size: int) -> _Order:
    episode, unplaced = _episodes(roles.episode, size)
    if roles.step is None:
        return _sorted(roles, episode, None, unplaced)
    step = without_gap_words(roles.step)
    if not len(step.values):
        step.require_filled("Fill in the steps, or pass --step none to keep the file's order.")
    orders = [_sorted(roles, episode, step.spread(c, np.nan), unplaced) for c in clocks(step)]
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


def _sorted(roles: Roles, episode: Ints, time: Floats | None, unplaced: Bools) -> _Order:
    origin, panel = roles.action[0].origin, not roles.next_state
    if time is not None:
        unplaced = unplaced | np.isnan(time)
        if roles.episode is None and not panel and not pd.Index(time[~unplaced]).is_unique:
            # The steps of several episodes: each starts where they fall back, unless shuffled.
            gaps = np.diff(time, append=np.nan)
            if (time[1:][gaps[:-1] <= 0] == np.nanmin(time)).mean() > 0.9:
                episode = np.cumsum(np.roll(gaps <= 0, 1), dtype=ROW)
            one = stride(np.diff(np.unique(time[~unplaced]))) or 1
            return _Order(np.arange(len(time), dtype=ROW), episode, gaps == one, time, one)
        time = np.where(unplaced, np.nan, time) if unplaced.any() else time
    rows = _sorting(episode, time)
    episode, unplaced = episode[rows], unplaced[rows]
    linked = np.append((episode[1:] == episode[:-1]) & ~unplaced[1:] & ~unplaced[:-1], False)
    unit: float | None = None
    if time is not None and roles.step:
        time = time[rows]
        gaps = np.diff(time, append=np.nan)
        _refuse_ties(roles, rows, linked & (gaps == 0))
        linked &= gaps > 0
        unit = stride(gaps[linked])
        if unit is None:
            origin.note(f"{roles.step.name!r} rises unevenly, so it only orders the rows.")
        else:
            linked &= gaps < 1.5 * unit
    kept = ~unplaced if panel and unplaced.any() else slice(None)
    sentence = "Left out {} without an episode or step."
    if not panel:
        sentence = "Kept {} without an episode or step, linked to no other."
    origin.count(unplaced.sum(), "row", sentence)
    time = time[kept] if time is not None and unit else None
    return _Order(rows[kept], episode[kept], linked[kept], time, unit or 1)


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


def _refuse_ties(roles: Roles, rows: Ints, tied: Bools) -> None:
    """Two rows at one step leave a panel's order open. Transitions stand by themselves."""
    origin = roles.action[0].origin
    if roles.next_state:
        origin.count(tied.sum(), "row", "Kept {} with the same episode and step as another.")
    elif tied.any() and roles.step:
        place = int(np.argmax(tied))
        one, other = rows[place], rows[place + 1]
        whose = f" in episode {roles.episode.cell(one)!r}" if roles.episode else ""
        raise InputError(
            f"{origin.name}, rows {origin.rows[one]} and {origin.rows[other]} both have "
            f"{roles.step.name} {roles.step.cell(one)!r}{whose}. Remove one, name the right "
            "columns with --episode and --step, or pass --step none to keep the file's order."
        )
