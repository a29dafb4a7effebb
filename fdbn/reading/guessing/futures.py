"""Columns that hold what was not yet known at the decision: next values, and outcomes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints
from fdbn.errors import InputError, typed
from fdbn.reading.guessing.cells import FEW_VALUES, SAMPLE, is_fixed, keys
from fdbn.reading.log.course import Course
from fdbn.reading.log.order import Order
from fdbn.reading.log.roles import Roles
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.names import fold, has_any_word
from fdbn.reading.tables.numbers import parse

# The share of changes that the next row must repeat: with episodes, and without.
COPIED, COPIED_IN_ONE_RUN = 0.99, 0.7
# The fewest changes, or episodes, from which to tell.
FEWEST = 10
# The share of the last rewards' variance that a copy of the outcome explains, or one named so.
EXPLAINED, EXPLAINED_IF_NAMED = 0.9, 0.1
_PAST = r"prev(ious)?|prior|past|last|lag(ged)?\d*|before|old|history|hist|baseline"
_LATER = ("new{}", "{}new", "{}'", "{}prime", "{}after", "post{}", "{}post")
_KNOWN = f"{_PAST}|risk|score|rate|prob|expected|predicted"
_OUTCOMES = (
    "died|dead|death|deceased|mortality|mort|survived|survival|expired?|outcome|churned|converted|"
    "readmitted|readmission|defaulted|los"
)


def with_next_columns(roles: Roles, order: Order) -> Roles:
    """The roles, where a column turns out to hold the next row's value of another."""
    loose = [column for name, column in roles.state.items() if name not in roles.next_state]
    links = np.flatnonzero(order.linked[:2000])
    if len(loose) > 1 and len(links) >= FEWEST:
        roles = _with_copies(roles, order, loose, links)
    names = {fold(name): name for name in roles.state if name not in roles.next_state}
    for key, name in () if roles.chosen else names.items():
        for later in filter(None, (names.get(form.format(key)) for form in _LATER)):
            raise InputError(
                f"{roles.action[0].origin.name}: {later!r} sounds like the next value of {name!r}. "
                f"If so, pass --next {typed(name)}={typed(later)}. "
                "If it was known before, pass --next none."
            )
    return roles


def _with_copies(roles: Roles, order: Order, loose: list[Column], links: Ints) -> Roles:
    now, then = (np.array([keys(c, order.rows[links + i]) for c in loose]) for i in (0, 1))
    pairs, sure = {}, True
    for place, column in enumerate(loose):
        # The first rows rule out most pairs at little cost.
        clashes = (np.abs(now[:, :40] - then[place, :40]) > 0).mean(axis=1)
        for other in np.flatnonzero(clashes <= (0.05 if roles.episode else 0.4)):
            changes = (np.abs(now[other] - now[place]) > 0) & ~np.isnan(then[place])
            if changes.sum() < FEWEST:
                continue
            share = min(
                (now[other] == then[place])[changes].mean(),
                1 - (np.abs(now[other] - then[place]) > 0).mean(),
            )
            if share >= (COPIED if roles.episode else COPIED_IN_ONE_RUN):
                pairs[column.name], sure = loose[other], sure and share >= COPIED
    paired = {*pairs, *(column.name for column in pairs.values())}
    moving = {c.name for c, a, b in zip(loose, now, then, strict=True) if (np.abs(a - b) > 0).any()}
    lags = [name for name, later in pairs.items() if _is_lag(name, later.name)]
    whole = moving <= paired and len(paired) == 2 * len(pairs)
    if len(lags) == len(pairs) and not (pairs and whole and roles.panel):
        return roles
    flags = " ".join(f"--next {typed(name)}={typed(later.name)}" for name, later in pairs.items())
    if lags or roles.chosen or not (whole and sure):
        name, later = next(iter(pairs.items()))
        raise InputError(
            f"{later.origin.name}: {later.name!r} holds the next row's {name!r}. If it was not yet "
            f"known at the decision, pass {flags}. If it was, pass --next none."
        )
    loose[0].origin.note(f"Found next values under other names, and read them as {flags}.")
    state = {name: column for name, column in roles.state.items() if column not in pairs.values()}
    return replace(roles, state=state, next_state=roles.next_state | pairs)


def _is_lag(older: str, newer: str) -> bool:
    """Whether the names are like `prev_x` and `x`, or `x_lag2` and `x_lag1`."""
    if fold(newer) in fold(older):
        return True
    return has_any_word(older, _PAST) and has_any_word(newer, _PAST) and not newer.endswith("0")


def outcome_questions(
    columns: Sequence[Column], state: Sequence[str], course: Course
) -> Iterator[str]:
    """Ask about columns that are fixed in an episode, and tell how it will end."""
    several = (course.final & ~course.fresh)[:SAMPLE].sum() >= 2 * FEWEST
    for column in columns:
        named = has_any_word(column.name, _OUTCOMES) and not has_any_word(column.name, _KNOWN)
        suspect = (named or several) and len(column.values) > 1 and is_fixed(column, course)
        if suspect and (_tells_end(column, course) or (named and _goes_with_end(column, course))):
            others = typed(",".join(name for name in state if name != column.name))
            yield (
                f"{column.name!r} is the same all through an episode, and seems to tell how it "
                "ends. A policy cannot use what was not known at the decision. List the variables "
                f"with --state, as in --state {others}, and add it only if it was known."
            )


def _goes_with_end(column: Column, course: Course) -> bool:
    """Whether the column says anything of the ending, or there are no rewards to tell by."""
    finals = np.flatnonzero(course.final[:SAMPLE])
    endings = (course.terminated * 1.0, course.last_reward)
    shares = [_explained(column, course.order.rows[finals], x[finals]) for x in endings]
    chance = 10 / len(finals)
    return max(shares) > max(chance, EXPLAINED_IF_NAMED) or bool(np.isnan(course.written).all())


def _tells_end(column: Column, course: Course) -> bool:
    rows, size = course.order.rows, min(SAMPLE, len(course.run))
    finals = np.flatnonzero((course.final & ~course.fresh)[:size])
    inner = np.flatnonzero((course.acted & ~course.final)[:size])
    reward = np.nan_to_num(course.written)
    if _explained(column, rows[finals], course.terminated[finals] * 1.0) > EXPLAINED:
        return True
    if len(column.values) > FEWEST:  # It may be the length of the stay, or the sum of the rewards.
        sums = (course.total(course.acted), course.total(reward))
        if max(_explained(column, rows[finals], x[finals], linear=True) for x in sums) > 0.999:
            return _explained(column, rows[inner], reward[inner], linear=True) < EXPLAINED / 2
    return (
        _explained(column, rows[finals], course.last_reward[finals]) > EXPLAINED
        and _explained(column, rows[inner], reward[inner]) < EXPLAINED / 2
    )


def _explained(column: Column, rows: Ints, values: Floats, linear: bool = False) -> float:
    """The share of the values' variance that the column accounts for."""
    codes = column.codes[rows].astype(np.intp) + 1
    if len(values) < FEWEST or (values != np.median(values)).sum() < FEWEST / 2:
        return 0.0
    if linear or len(column.values) > min(FEW_VALUES, len(rows) / 5):
        numbers = pd.Series(np.append(np.nan, parse(column))[codes])
        return float(numbers.corr(pd.Series(values)) ** 2) if numbers.nunique() > 2 else 0.0
    means = np.bincount(codes, values) / np.bincount(codes).clip(1)
    return float(means[codes].var() / values.var())
