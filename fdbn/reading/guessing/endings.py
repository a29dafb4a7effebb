"""What the rows show about how episodes end, and about the steps that they skip."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.errors import listing
from fdbn.reading.guessing.cells import LEVEL, SAMPLE, keys, levels
from fdbn.reading.log.course import Course
from fdbn.reading.log.options import ReadingOptions
from fdbn.reading.log.roles import Roles
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import ANY_GAP_WORD, parse
from fdbn.space import MISSING

# How many times likelier a stop must be in some state to be asked about: a little is the rule in
# real panels. Where closing rows show the record to be kept with care, it must be twice this.
STATE_RATIO = 2.0
# Dropping this share of the decisions, but none of the endings, distorts the chance of an ending.
SKIPPED = 0.2
_UNSEEN = f"{ANY_GAP_WORD}|(?i:(right.)?censor.*|lost.to.*|ltfu|unknown|ongoing|end.of.study)"
_ENDS = (
    "Pass --ends terminated if nothing follows where an episode stops, or --ends cut-off if it "
    "went on unrecorded."
)


def end_states(roles: Roles, course: Course) -> tuple[Bools, list[str]]:
    """The decisions that arrive where no decision is ever made, and those places in words."""
    rows, ending = course.order.rows, np.zeros_like(course.acted)
    names: list[str] = []
    if roles.episode or roles.panel:
        open_ended = course.stops & ~_by_the_clock(course)
        chance = (open_ended | course.terminated).sum() / max(course.acted.sum(), 1)
    else:  # With no episodes, all that shows is that the state is never left.
        open_ended, chance = course.acted & (roles.terminated is None), 0.5
    if roles.panel:
        open_ended = open_ended & np.roll(course.closing, -1)
    if not open_ended.any():
        return ending, names
    arrivals = np.roll(rows, -1)[open_ended] if roles.panel else rows[open_ended]
    pairs = {
        name: (keys(column, rows[course.acted]), keys(later, arrivals), later)
        for name, column in roles.state.items()
        if (later := column if roles.panel else roles.next_state.get(name))
        and len(column.values) < course.acted.sum() / 2
    }
    tests = 1 + sum(len(later.values) for _, _, later in pairs.values())
    fewest = np.log(LEVEL / tests) / np.log(min(chance, 0.9))
    found, unseen = np.zeros((2, len(arrivals)), dtype=bool)
    for name, (left, reached, later) in pairs.items():
        ends = _never_left(left, reached, fewest) & ~np.isnan(left).all()
        unseen |= later.spread(later.matches(_UNSEEN), False)[arrivals]
        ends &= ~unseen
        found |= ends
        names += [f"{name}={later.values[code]}" for code in np.unique(later.codes[arrivals[ends]])]
    if not found.any() and len(pairs) > 1 and len(rows) <= SAMPLE:
        whole = [pd.DataFrame({n: pair[side] for n, pair in pairs.items()}) for side in (0, 1)]
        left, reached = (pd.util.hash_pandas_object(f, index=False).to_numpy() for f in whole)
        found = (
            _never_left(left, reached, fewest) & whole[1].notna().all(axis=1).to_numpy() & ~unseen
        )
        for row in arrivals[found][np.unique(reached[found], return_index=True)[1]]:
            names.append(" and ".join(f"{n}={pair[2].cell(row)}" for n, pair in pairs.items()))
    ending[open_ended] = found
    return ending, names


def _never_left(left: Floats, reached: Floats, fewest: float) -> Bools:
    counts = pd.Series(reached).value_counts()
    often = counts.index[counts >= fewest]
    return np.isin(reached, often.difference(pd.unique(left)))


def ending_questions(
    roles: Roles, options: ReadingOptions, course: Course, action: Column, rewarded: bool
) -> Iterator[str]:
    if options.ends is None and rewarded and course.stops.any():
        if not options.late_reward and (outcome := _outcome_at_stops(roles, course, action)):
            yield outcome
        elif cause := _what_stops_follow(roles, course, action):
            yield f"episodes just stop, with no flag, and {cause}. {_ENDS}"
    if options.gaps is None and roles.panel and roles.step:
        inner = course.acted & ~course.final
        skips = inner & ~course.linked
        cause = None
        if skips.sum() > max(SKIPPED * inner.sum(), 20) and course.terminated.sum() >= 10:
            cause = "leaving them out would overstate how often episodes end"
        elif skips.any():
            rows, later = course.order.rows[inner], np.roll(course.order.rows, -1)[inner]
            suspects = [(action, rows, STATE_RATIO)]
            suspects += [(column, later, 2 * STATE_RATIO) for column in roles.state.values()]
            cause = _follows(skips[inner], course.ages[inner], suspects)
            cause = cause if skips.sum() > SKIPPED / 4 * inner.sum() else None
        if cause:
            yield (
                f"{skips.sum():,} of {inner.sum():,} rows come before a gap in "
                f"{roles.step.name!r}, and {cause}. Pass --gaps hold if the state and the action "
                "hold until the next row, --gaps ignore if each row is one step, or --gaps drop "
                "to leave those rows out."
            )


def _by_the_clock(course: Course) -> Bools:
    """The decisions at the greatest length of an episode, or at the log's last time."""
    ages, time = course.ages, course.order.time
    latest = ages == ages[course.acted].max(initial=0)
    if time is not None:
        latest |= time == np.fmax.reduce(time[course.acted], initial=-np.inf)
    return latest


def _what_stops_follow(roles: Roles, course: Course, action: Column) -> str | None:
    at_risk = course.acted & ~course.terminated & ~course.truncated & ~_by_the_clock(course)
    at_risk[SAMPLE:] = False
    stops, rows = course.stops[at_risk], course.order.rows[at_risk]
    if not stops.any():
        return None
    closed = np.roll(course.closing, -1)[at_risk][stops].all()
    latest = np.roll(course.order.rows, -1)[at_risk] if closed and roles.panel else rows
    suspects = [(action, rows, 1.0)] + [
        (roles.next_state.get(name, column), latest, STATE_RATIO * (2 if closed else 1))
        for name, column in roles.state.items()
        if _can_be_steered(column, course)
    ]
    return _follows(stops, course.ages[at_risk], suspects)


def _can_be_steered(column: Column, course: Course) -> bool:
    """False for a trait or a calendar, in which each value has only one successor."""
    links = np.flatnonzero(course.linked[:SAMPLE])
    now, then = (column.codes[course.order.rows[links + i]] for i in (0, 1))
    known = (now != MISSING) & (then != MISSING)
    successor = np.zeros(len(column.values), dtype=then.dtype)
    successor[now[known]] = then[known]
    return bool((successor[now[known]] != then[known]).any() or 2 * len(successor) > known.sum())


def _follows(event: Bools, ages: Ints, suspects: list[tuple[Column, Ints, float]]) -> str | None:
    """The value, if any, with which an event is plainly more common than in rows of that age."""
    usual = (np.bincount(ages, event) / np.bincount(ages).clip(1))[ages]
    for column, rows, ratio in suspects:
        level, labels = levels(column, rows)
        known = level != MISSING
        seen, due, size = (np.bincount(level[known], w) for w in (event[known], usual[known], None))
        total = int(seen.sum())
        if not total:
            continue
        share = (due / due.sum()).clip(0, 1)
        more, less = seen * (1 - share), (total - seen) * share
        chance = np.minimum(
            np.where(more > ratio * less, bdtrc(seen - 1, total, share), 1),
            np.where(less > ratio * more, bdtr(seen, total, share), 1),
        )
        if chance.min() < LEVEL / len(chance) / (1 if column is suspects[0][0] else len(suspects)):
            worst = int(np.argmin(chance))
            others = (total - seen[worst]) / (size.sum() - size[worst])
            return (
                f"that happens in {seen[worst] / size[worst]:.1%} of the rows with "
                f"{column.name} {labels[worst]} and in {others:.1%} of the others"
            )
    return None


def _outcome_at_stops(roles: Roles, course: Course, action: Column) -> str | None:
    """A question, if the last rows of episodes that just stop pay what other rows do not."""
    reward, known = course.written, ~np.isnan(course.written)
    last = known & (course.stops | (course.closing & (course.total(course.stops) > 0)))
    inner = known & course.acted & ~course.final
    if not (reward[last & course.closing] != 0).any():
        last &= ~course.closing
    if not (reward[last] != 0).any():
        return None
    if inner.any():
        rows = np.flatnonzero(last | inner)[: SAMPLE // 10]
        if not _stand_out(reward[rows], last[rows], reward[rows]):
            return None
        # Rewards may only have drifted, with the state or with time.
        columns = [action, *roles.state.values()]
        design = _design(columns, course.order.rows[rows], course.ages[rows])
        if not _stand_out(_unexplained(reward[rows], design, last[rows]), last[rows], reward[rows]):
            return None
    elif not (course.acted & ~course.final).any() and not (last & course.closing).any():
        return None  # Transitions that stand alone.
    names = listing(repr(column.name) for column in (roles.reward, roles.cost) if column)
    late = " If each reward belongs to the row above it, pass --late-reward."
    return (
        f"episodes just stop, with no flag, and {names} in their last rows is unlike the rest, as "
        f"an outcome is. {_ENDS}{late * bool((last & course.closing).any())}"
    )


def _stand_out(values: Floats, last: Bools, rewards: Floats) -> bool:
    """Whether the `last` values lie beyond the others, by much for the scale of the `rewards`."""
    ends, others = values[last], values[~last]
    if not len(ends) or not len(others):
        return False
    shifts, scale = ends - others.mean(), rewards[~last].std() + 1e-9 * np.abs(rewards).max()
    low, high = np.quantile(others, (0.005, 0.995), method="nearest")
    beyond = (values < low - scale / 10) | (values > high + scale / 10)
    usual = (beyond[~last].sum() + 1) / (len(others) + 2)
    if bdtrc(beyond[last].sum() - 1, len(ends), usual) < LEVEL / 100:
        return bool((shifts**2).mean() > others.var() + scale**2 / 2)
    error = np.sqrt(max(ends.var(), others.var()) / len(ends) + others.var() / len(others))
    return bool(abs(shifts.mean()) > max(5 * error, scale / 2) and len(ends) >= 10)


def _unexplained(values: Floats, design: Floats, last: Bools) -> Floats:
    """What is left of `values` by a line that is fitted to all rows but the `last`."""
    values, ends = values - values[~last].mean(), design[:, last]
    gram, moments = design @ design.T - ends @ ends.T, design @ (values * ~last)
    return values - np.linalg.lstsq(gram, moments, rcond=1e-11)[0] @ design


def _design(columns: list[Column], rows: Ints, ages: Ints) -> Floats:
    """A constant, the ages, the numbers and an indicator for each label, as (feature, row)."""
    parts = [(np.arange(ages.max() + 1.0)[None], ages)]
    for column in columns[:200]:
        level, labels = levels(column, rows)
        # Of two labels, each one's indicator mirrors the other's.
        parts.append((np.eye(1 if len(labels) == 2 else len(labels), len(labels)), level))
        if len(labels) < len(column.values) and np.isfinite(numbers := parse(column)).all():
            parts.append((numbers[None], column.codes[rows]))
    design, start = np.ones((1 + sum(len(table) for table, _ in parts), len(rows))), 1
    for table, codes in parts:
        codes = codes.astype(np.intp) + 1
        _standardized(table, codes).take(codes, 1, design[start : start + len(table)], "clip")
        start += len(table)
    return design


def _standardized(table: Floats, codes: Ints) -> Floats:
    """Features (feature, value) with mean 0 and spread 1, after an average one for empty cells."""
    counts = np.bincount(codes, minlength=table.shape[1] + 1)[1:]
    shares = counts / max(counts.sum(), 1)
    table = table - (table @ shares)[:, None]
    table /= np.sqrt(table**2 @ shares).clip(1e-9)[:, None]
    return np.column_stack([np.zeros(len(table)), table])
