"""Which columns are the state, where their next values are, and which of them are numbers."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from fdbn import binning
from fdbn.common.arrays import Floats, Ints
from fdbn.errors import InputError, listing, typed
from fdbn.reading.guessing import columns as guess
from fdbn.reading.guessing.cells import FEW_VALUES, SAMPLE, is_fixed
from fdbn.reading.guessing.futures import outcome_questions
from fdbn.reading.guessing.questions import sways_action
from fdbn.reading.log.bins import Request
from fdbn.reading.log.course import Course
from fdbn.reading.log.options import ReadingOptions, is_none
from fdbn.reading.log.roles import Roles
from fdbn.reading.log.sequence import Transitions
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import numbers, parse, without_gap_words
from fdbn.reading.variables import Listing, note_words, refuse_slips, unite
from fdbn.space import MISSING, Variable


def state_columns(
    roles: Roles,
    options: ReadingOptions,
    course: Course,
    found: Transitions,
    action: Column,
    wanted: Collection[str],
) -> tuple[dict[str, list[Column]], list[str]]:
    """Each variable's column and, unless in a panel, that of its next value; and any questions.

    The `wanted` variables are named by other tables or flags, which leaves no doubt about them.
    """
    origin, unused = action.origin, [column.name for column in roles.unused]
    state: dict[str, list[Column]] = {}
    guessed, swaying = [], []
    for name, column in roles.state.items():
        later = roles.next_state.get(name)
        sure = roles.chosen or name in wanted
        if not (sure or later or roles.step or options.step is not None):
            guess.refuse_clock(column, found, roles.panel)
        if not sure and (reason := guess.why_not_state(column, found)):
            origin.note(f"Left {name!r} out of the state: it {reason}. See --state.")
            continue
        if not (later or roles.panel):
            # Without episodes, there is no telling whether a column is fixed in them.
            fixed = (roles.episode or course.first.sum() > 1) and is_fixed(column, course)
            if fixed and (sure or guess.is_trait(column)):
                origin.note(f"Took {name!r}, which has no next value, as fixed in an episode.")
                later = column
            elif sure:
                later = _from_next_row(column, roles, course)
            else:
                unused.append(name)
                swaying += [name] if sways_action(column, course, action) else []
                continue
        if not sure and name not in roles.next_state:
            guess.refuse_doubtful(column)
            if is_none(options.episode):
                guess.refuse_units(column, found)
        guessed += [] if sure else [column]
        state[name] = [column, later] if later else [column]
    if unused and not roles.chosen:
        origin.note(f"Did not use: {listing(map(repr, unused))}.")
    if not state:
        raise InputError(
            f"{origin.name} has no state variables. {' '.join(origin.notes)} "
            "Name their columns with --state."
        )
    doubts = list(outcome_questions(guessed, list(state), course))
    if swaying:
        doubts.append(
            f"the action goes with {listing(map(repr, swaying))}, which has no next_ column. "
            f"If that was known before the decision, pass --state "
            f"{typed(','.join([*state, *swaying]))}. If not, pass --state {typed(','.join(state))}."
        )
    return state, doubts


def _from_next_row(column: Column, roles: Roles, course: Course) -> Column:
    name, rows = column.name, course.order.rows
    if not (roles.episode or roles.step):
        raise InputError(
            f"{column.origin.name} has no column 'next_{name}', and no episodes in which to find "
            f"it. Add it, name the episodes with --episode, or pass --next "
            f"{typed(f'{name}={name}')} if it never changes."
        )
    codes = np.full_like(column.codes, MISSING)
    codes[rows[course.linked]] = column.codes[np.roll(rows, -1)[course.linked]]
    column.origin.note(f"Took the next value of {name!r} from the episode's next row.")
    return replace(column, codes=codes).take(slice(None))


def variable_of(
    name: str,
    columns: list[Column],
    listed: Listing,
    requests: dict[str, Request],
    found: Transitions,
) -> Variable:
    """The variable in some columns. If it is a number, their words for no value are emptied."""
    origin, labels = columns[0].origin, listed.labels
    if not any(len(column.values) for column in columns):
        columns[0].require_filled("The column has no values: leave it out with --state.")
    request = requests[name] if name in requests else _default_bins(name, columns, listed, found)
    if request is None:
        refuse_slips(columns, labels)
        note_words(columns[0], labels)
        if guess.is_packed(columns[0]):
            origin.note(
                f"Took {name!r}, with values such as {columns[0].values[0][:40]}, as one variable. "
                "To learn a network over its parts, split it into one column for each."
            )
        return unite(
            name, columns, listed.columns, listed.variable.labels if listed.variable else ()
        )

    columns[:] = [without_gap_words(column) for column in columns]
    how = "at the given edges"
    if isinstance(request, int):
        flag = f"--bins {typed(name)}=none"
        fix = f"{name!r} is a number: correct the cell or empty it, or pass {flag}."
        values = _sample(columns, [numbers(column, fix) for column in columns], found)
        how, request = "by quantiles", binning.quantile_edges(values, request)
    variable = binning.binned(name, request)
    if name in requests:
        origin.note(f"Binned {name!r} {how}: {listing(variable.labels, 20)}.")
    return variable


def _default_bins(name: str, columns: list[Column], listed: Listing, found: Transitions) -> Request:
    if labels := listed.labels:
        # A table of bins sets the edges for a log of raw numbers. Other values are codes.
        edges = listed.variable.edges if listed.variable else binning.edges_in(labels)
        raw = edges is not None and any(np.isfinite(parse(column)).any() for column in columns)
        return edges if raw else None
    now, later = columns[0], columns[-1]
    if not guess.mostly_numbers(now):
        many = len(now.values) > 4 * FEW_VALUES and not now.categorical
        if many and now.matches(r"[^\w(\[]?\d.*\D.*").mean() > 0.5:
            now.origin.note(
                f"Took the {len(now.values):,} values of {name!r}, such as {now.texts[0][:40]!r}, "
                "as labels with no order. If they measure something, write one number in a cell."
            )
        return None
    if guess.is_measurement(guess.Numeric(now, later, parse(now), parse(later)), found):
        return binning.DEFAULT_BINS
    now.origin.note(
        f"Kept all {len(now.values):,} values of {name!r}, which look like codes. "
        f"If near values mean nearly the same, pass --bins {typed(name)}={binning.DEFAULT_BINS}."
    )
    return None


def _sample(columns: list[Column], values: list[Floats], found: Transitions) -> Floats:
    """The numbers in the transitions' states and next states: the same in either form."""
    some: slice | Ints = slice(None)
    if len(found.rows) > SAMPLE:
        some = np.random.default_rng(0).integers(len(found.rows), size=SAMPLE)
    rows, next_rows = found.rows[some], found.next_rows[some]
    codes = columns[0].codes[rows], columns[-1].codes[next_rows[next_rows != MISSING]]
    return np.concatenate(
        [
            part[code[code != MISSING]]
            for part, code in zip((values[0], values[-1]), codes, strict=True)
        ]
    )
