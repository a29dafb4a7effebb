"""Questions about columns that may not mean what the reader would take them for.

Each is asked only while the flag that answers it is not given.
"""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fdbn.errors import InputError, listing, typed
from fdbn.reading.guessing.cells import FEW_VALUES, LEVEL, SAMPLE, levels
from fdbn.reading.log.course import Course, cells
from fdbn.reading.log.options import ReadingOptions
from fdbn.reading.log.roles import Roles
from fdbn.reading.log.wide import stems_of
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.names import fold, has_any_word, has_word
from fdbn.reading.tables.numbers import flags, parse
from fdbn.reading.tables.table import Table
from fdbn.space import MISSING

# With this share of its decisions empty, the action column may leave out the usual action.
EMPTY_ACTIONS = 0.2
# The fewest rows that must repeat the reward above them, for it to be taken as a copy.
REPEATS = 30
_COSTS = "costs?|loss(es)?|penalt(y|ies)|expenses?"
_HARMS = f"{_COSTS}|regret|downtime|deaths?|died|dead|mortality|churn(ed)?|failures?"
_GAINS = "net|neg(ative)?|minus|profit|reward|saved|savings?|avoided|reduction|not?|weight"
_COUNTS = "n|counts?|cnt|freq|frequency|nobs|nrows|ntransitions|num|cases|times|occurrences"


def check_layout(table: Table, roles: Roles, options: ReadingOptions) -> None:
    """Refuse a table whose rows may not be steps: whole episodes, counts, or strangers."""
    name = table.origin.name
    alone = roles.episode is None or len(roles.episode.values) == len(table)
    if alone and roles.panel and roles.step is None and options.wide is None:
        for stem, visits in stems_of(table.columns).items():
            acting = [column for column in visits.values() if column in roles.action]
            later = acting and visits[max(visits)] not in acting
            if len(acting) > 1 or (acting and later and not roles.chosen):
                raise InputError(
                    f"{name}: {listing(c.name for c in visits.values())} look like one decision "
                    f"at several visits. If each row is a whole episode, pass --wide --action "
                    f"{typed(stem)}. If not, pass --no-wide."
                )
    if alone and options.count is None and not options.wide:
        for column in (*roles.unused, *roles.state.values()):
            if column.name not in roles.next_state and _is_count(column, table, roles):
                raise InputError(
                    f"{name}: no two rows are alike, and {column.name!r} may say how often each "
                    f"occurred. If so, pass --count {typed(column.name)}. "
                    "If not, pass --count none."
                )
    unplaced = roles.panel and roles.episode is None and options.episode is None
    if unplaced and not (roles.terminated and flags(roles.terminated).all()):
        raise table.lacks(
            "episode",
            "Name the column that says whose row it is with --episode. If each row is another "
            "unit with one decision, pass --episode each, or with several, --wide. If a "
            "column holds the next state, name it as in --next s=sp. Only if all rows are "
            "one run in order of time, pass --episode none.",
        )


def _is_count(column: Column, table: Table, roles: Roles) -> bool:
    named = has_word(fold(column.name), _COUNTS)
    if roles.chosen and (not named or column in roles.state.values()):
        return False
    if not named and not (has_word(column.name, f"{_COUNTS}|weights?") or not roles.panel):
        return False
    values = parse(column)
    if len(values) < 2 or not ((values >= 0) & (values == values.round())).all():
        return False
    others = [c for c in table.columns if c not in (column, roles.episode) and not c.is_saved_index]
    # Rows of measurements differ in any case.
    if any(
        len(c.values) > max(FEW_VALUES, len(table) / 2) for c in others if c is not roles.reward
    ):
        return False
    if not named and (roles.step or len(values) == len(table) or values.max() < 3):
        return False
    return not pd.DataFrame({i: c.codes for i, c in enumerate(others)}).duplicated().any()


def reward_questions(
    roles: Roles, options: ReadingOptions, course: Course, listed: Collection[str]
) -> Iterator[str]:
    paid = roles.reward or roles.outcome
    if options.cost is None:
        for column in filter(None, (roles.reward, roles.outcome)):
            harmful = has_any_word(column.name, _HARMS) and not has_any_word(column.name, _GAINS)
            if harmful and np.nansum(cells(column, course.order.rows)) > 0:
                yield (
                    f"a policy seeks the largest reward, and {column.name!r} sounds like "
                    f"something to avoid. If so, pass --cost {typed(column.name)} in place of "
                    "--reward. If more is better, add --cost none."
                )
        for name, column in () if roles.chosen else roles.state.items():
            costly = has_word(fold(name) if paid else name, _COSTS)
            if (
                costly
                and name not in (*roles.next_state, *listed)
                and np.isfinite(parse(column)).any()
            ):
                yield (
                    f"{name!r} has no role. If it is what each decision cost, pass --cost "
                    f"{typed(name)}. If it was known before the decision, pass --cost none."
                )
    written = roles.reward or roles.cost
    if written and options.outcome is None and _is_copied(course):
        yield (
            f"{written.name!r} is the same in all rows of an episode. To pay it once, at the end, "
            f"add --outcome {typed(written.name)}. "
            "If it is earned at every step, add --outcome none."
        )
    if written and options.late_reward is None and _is_late(course):
        yield (
            f"{written.name!r} is empty or 0 in every episode's first row. If each reward belongs "
            "to the decision one row above it, pass --late-reward. If not, pass --no-late-reward."
        )


def _is_copied(course: Course) -> bool:
    known = course.acted & ~np.isnan(course.written)
    reward = course.written[known]
    inside = np.diff(course.run[known]) == 0
    repeats = reward[1:][inside]
    if len(repeats) < REPEATS or (repeats != reward[:-1][inside]).any():
        return False
    return bool((repeats != np.median(repeats)).sum() >= REPEATS / 3)


def _is_late(course: Course) -> bool:
    reward, opens = course.written, course.fresh & course.acted
    inner = reward[course.acted & ~course.fresh & ~course.final]
    inner = inner if len(inner) else reward[course.acted & ~course.fresh][: course.closing.sum()]
    if not (np.abs(inner) > 0).any() or (np.abs(reward[opens]) > 0).any():
        return False
    if np.isnan(reward[opens]).all():
        return bool(np.isnan(inner).mean() ** opens.sum() < LEVEL and opens.sum() > 1)
    # A first reward of 0 may come of a fixed start, so it takes rewards in closing rows too.
    unusual = (~(np.abs(inner) > 0)).mean() ** opens.sum() < LEVEL and opens.sum() >= 5
    return bool(unusual and (np.abs(reward[course.closing]) > 0).any())


def action_questions(options: ReadingOptions, course: Course, action: Column) -> Iterator[str]:
    # A last row with nothing but a state is no decision.
    unmarked = ~course.acted & (course.closing | np.roll(course.fresh, -1))
    single = course.fresh & np.roll(course.fresh, -1) & ~np.isnan(course.written)
    empty = (~course.acted & (~unmarked | single)).sum()
    if options.empty_action is None and empty >= max(
        10, EMPTY_ACTIONS * (empty + course.acted.sum())
    ):
        yield (
            f"{action.name!r} is empty in {empty:,} rows that do not close an episode. If that "
            "stands for an action, give it a name, as in --empty-action wait. To leave those rows "
            "out, pass --empty-action unknown."
        )


def sways_action(column: Column, course: Course, action: Column) -> bool:
    """Whether the action goes with a column's value, so that leaving it out could confound."""
    rows = course.order.rows[course.acted][:SAMPLE]
    level, taken = levels(column, rows)[0], action.codes[rows]
    known = level != MISSING
    if not known.any():
        return False
    seen = pd.crosstab(level[known], taken[known]).to_numpy()
    due = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / seen.sum()
    freedom = (seen.shape[0] - 1) * (seen.shape[1] - 1)
    return bool(freedom and chdtrc(freedom, ((seen - due) ** 2 / due).sum()) < LEVEL)
