"""Telling labels, integer codes, measurements and identifiers apart.

Doubt is settled for numbers: many whole numbers are codes only if their name or moves say so.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.errors import InputError, typed
from fdbn.reading.guessing.cells import FEW_VALUES, SAMPLE
from fdbn.reading.log.course import Course
from fdbn.reading.log.sequence import Transitions
from fdbn.reading.log.steps import clocks
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.names import fold, has_word
from fdbn.reading.tables.numbers import ANY_GAP_WORD, parse, without_unit
from fdbn.space import MISSING

_CODE_WORDS = "state|s|obs|observation|code|id|index|zip|postcode|zone|node|cell|type|category"
_ID_WORDS = "u?id|[ug]uid|key|name|e?mail|serial"
_REMARKS = "notes?|comments?|remarks?|description"
_PROPENSITIES = ("actionprob", "actionprobability", "behaviorprob")
_STEPS = "visit|stage|round|bloc|wave|cycle|turn|session|hour|seq|order"
_UNITS = "id|unit|patient|subject|user|customer|machine|person|stay|run|case"
_TIMES = ("t", "time", "timestep", "timestamp", "date", "period", "day", "week", "month", "year")


@dataclass(frozen=True)
class Numeric:
    """A variable's columns `now` and `later`, with the number that each value stands for."""

    now: Column
    later: Column
    now_numbers: Floats
    later_numbers: Floats

    def moves(self, transitions: Transitions) -> tuple[Floats, Floats]:
        """The numbers before and after a sample of the transitions that change them."""
        some = slice(None, None, len(transitions.rows) // SAMPLE + 1)
        rows, next_rows = transitions.rows[some], transitions.next_rows[some]
        before = np.append(self.now_numbers, np.nan)[self.now.codes[rows]]
        after = np.append(self.later_numbers, np.nan)[self.later.codes[next_rows]]
        changed = (np.abs(after - before) > 0) & (next_rows != MISSING)
        return before[changed], after[changed]


def mostly_numbers(column: Column) -> bool:
    """Whether a column is one of many numbers, perhaps with a few slips or words for no value."""
    if len(column.values) <= FEW_VALUES or column.categorical:
        return False
    if not column.is_text:
        return column.values.dtype.kind in "iuf"
    if column.matches(r"0\d+").any():
        return False
    digits = "0-9.,'’ \u00a0\u2009\u202f"
    numeric = without_unit(column).matches(
        rf"[(+−-]?[{digits}]+([eE][+-]?\d+)?[%)-]?|{ANY_GAP_WORD}"
    )
    return numeric.mean() > 0.9 and np.isfinite(parse(column)).mean() > 0.8


def is_measurement(variable: Numeric, transitions: Transitions) -> bool:
    """Whether many numbers measure something, so that near ones mean nearly the same."""
    column = variable.now
    known = np.isfinite(variable.now_numbers)
    values = variable.now_numbers[known]
    # "3,4" is as likely a place on a grid, unless the file is known to have decimal commas.
    pairs = column.origin.decimal != "," and column.matches(r"\d+,\d\d?").all()
    if (values != values.round()).any() and not pairs:
        return True
    if has_word(column.name, _CODE_WORDS):
        return False
    before, after = variable.moves(transitions)
    unit = np.gcd.reduce((values - values.min()).clip(max=2**62).astype(np.int64))
    # A fixed list of long numbers that come again and again, as postcodes do.
    scattered = (
        len(values) < np.ptp(values) / unit / 10 and 1000 <= values.min() > values.max() / 10
    )
    if pairs or (scattered and len(before) + len(transitions.openings) > 5 * len(values)):
        return False
    return len(before) < 50 or not _moves_like_codes(before / unit, after / unit)


def _moves_like_codes(before: Floats, after: Floats) -> bool:
    """Whether each value has a few successors, which are not simply the values near it."""
    old, new = (pd.factorize(values, sort=True)[0] for values in (before, after))
    counts = [np.bincount(codes) for codes in (old, new, pd.factorize(old * len(new) + new)[0])]
    starts, ends, both = (float(count @ (count - 1)) for count in counts)
    if both < 10 or both / starts < max(0.05, 4 * ends / len(old) ** 2):
        return False
    jumps = pd.Series(after - before).value_counts(normalize=True)
    common = set(jumps.index[jumps > 0.02])
    # On a grid, a step up or down jumps over a whole row, and no step is a little shorter.
    grid = any(row > 3 and -row in common and not {row - 1, 1 - row} & common for row in common)
    return (grid and len(jumps) < 30) or _correlation(old, new) < 0.3


def _correlation(before: Ints, after: Ints) -> float:
    if np.ptp(before) == 0 or np.ptp(after) == 0:
        return 0.0

    def ranks(codes: Ints) -> Floats:
        counts = np.bincount(codes)
        return (counts.cumsum() - counts / 2)[codes]

    return float(np.corrcoef(ranks(before), ranks(after))[0, 1])


def why_not_state(column: Column, transitions: Transitions) -> str | None:
    """For a column that the user did not name: why it is plainly no state variable, if so."""
    values = len(column.values)
    if not values:
        return "is empty"
    if column.is_saved_index:
        return "is a saved index"
    if has_word(column.name, _REMARKS) and column.is_text and not np.isfinite(parse(column)).all():
        return "holds remarks"
    if fold(column.name) in _PROPENSITIES:
        return "holds the chance of the action"
    if column.holds_dates:
        return "holds dates"
    if values < 10 or fold(column.name) == "state":
        return None
    numbers, cells = parse(column), column.counts.sum()
    whole = bool((numbers == numbers.round()).all())
    words = np.isnan(numbers).mean() > 0.5
    if values == cells and (words or (whole and np.ptp(numbers) < 1.5 * values)):
        return "is different in every row, like an identifier"
    if words and values > FEW_VALUES and 2 * values > cells:
        return "looks like free text or an identifier"
    serial = whole and (has_word(column.name, _ID_WORDS) or np.ptp(np.diff(np.sort(numbers))) == 0)
    if (words or serial) and _one_per_episode(column, transitions):
        return "is different in every episode, like an identifier"
    return None


def refuse_clock(column: Column, transitions: Transitions, panel: bool) -> None:
    """Ask about a column that may be the step, in a log that names none."""
    timely = fold(column.name) in _TIMES or column.holds_dates
    episodes, codes = _pairs(column, transitions, SAMPLE if timely else 2000)
    distinct = _distinct_pairs(episodes, codes) == len(codes) > 2 * len(pd.unique(episodes))
    disordered = False
    if distinct or (column.holds_dates and panel):
        with suppress(InputError):
            times = (time[codes] for time in clocks(column))
            disordered = all(_disordered(episodes, time, timely, column.name) for time in times)
    if disordered or (distinct and timely and panel):
        raise InputError(
            f"{column.origin.name}: column {column.name!r} looks like time. Pass --step "
            f"{typed(column.name)} if it orders the rows, or --step none to keep the file's order."
        )


def _disordered(episodes: Ints, time: Floats, timely: bool, name: str) -> bool:
    """Whether times fall within an episode, in a column that is surely time or counts rows."""
    moves = np.diff(time)[np.diff(episodes) == 0]
    if timely or not (moves < 0).any():
        return bool((moves < 0).any())
    spans = pd.Series(time).groupby(episodes).agg(["min", "max", "size"])
    counts_rows = (time == time.round()).all() and spans.eval("max - min <= size").all()
    # The time left falls too, but steadily.
    return bool(counts_rows and len(moves) >= 20 and ((moves > 0).any() or has_word(name, _STEPS)))


def refuse_units(column: Column, transitions: Transitions) -> None:
    """Ask about a column whose values each have one block of rows, in what was called one run."""
    codes = column.codes[transitions.rows[:SAMPLE]]
    blocks = np.count_nonzero(np.diff(codes)) + 1
    named = has_word(column.name, _UNITS) or not np.isfinite(parse(column)).any()
    if named and 5 <= blocks == len(pd.unique(codes)) < len(codes) / 2:
        raise _ask(column, f"whose row it is. Pass --episode {typed(column.name)}, or else")


def closing_words(action: Column, course: Course, listed: Collection[str]) -> Bools:
    """The words such as None that are no action, but mark the closing rows of a panel."""
    words = action.matches(ANY_GAP_WORD) & ~np.isin(action.texts, list(listed))
    codes, last = action.codes[course.order.rows], np.roll(course.first, -1)
    for code in np.flatnonzero(words):
        rows = codes == code
        unpaid = np.isnan(course.written[rows]).all() and not np.isnan(course.written).all()
        after_decisions = (rows & course.first).sum() <= rows.sum() / 10
        everywhere = rows.sum() >= 0.9 * last.sum()
        words[code] = last[rows].all() and (unpaid or (after_decisions and everywhere))
    return words


def is_dose(column: Column) -> bool:
    """Whether an action is an amount of which most values are taken only a few times."""
    if not mostly_numbers(column) or np.median(column.counts) >= 10:
        return False
    return not np.isin(parse(column), np.arange(2 * len(column.values))).all()  # Or else codes.


def is_trait(column: Column) -> bool:
    """Whether a column that is fixed in each episode may tell them apart, and is no identifier."""
    return len(column.values) > 1 and not _may_be_identifier(column)


def _may_be_identifier(column: Column) -> bool:
    values = len(column.values)
    named = has_word(column.name, _ID_WORDS)
    return named and (values > FEW_VALUES or values == column.counts.sum() > 2)


def is_packed(column: Column) -> bool:
    """Whether every value is a tuple or a list, as Python prints them."""
    return len(column.values) > 1 and bool(column.matches(r"[(\[].*[^ ][, ] *[^ ].*[)\]]").all())


def refuse_doubtful(column: Column) -> None:
    """Ask about a panel's column that may be an identifier or free text."""
    values = len(column.values)
    if column.categorical:
        return
    if values > 5 and column.matches(r"(\S+\s+){5,}\S+").mean() > 0.5:
        raise _ask(column, "free text. Remove it, or")
    if _may_be_identifier(column):
        raise _ask(column, "an identifier. Remove it, or")


def _ask(column: Column, what: str) -> InputError:
    return InputError(
        f"{column.origin.name}: column {column.name!r} ({len(column.values):,} values, such as "
        f"{str(column.values[0])[:40]!r}) looks like {what} list the state variables with --state."
    )


def _pairs(column: Column, transitions: Transitions, rows: int = SAMPLE) -> tuple[Ints, Ints]:
    """The episode and the value in each of the first transitions that have one."""
    codes = column.codes[transitions.rows[:rows]]
    return transitions.episode[:rows][codes != MISSING], codes[codes != MISSING]


def _distinct_pairs(episodes: Ints, codes: Ints) -> int:
    return len(pd.unique(episodes.astype(np.int64) << 32 | codes))


def _one_per_episode(column: Column, transitions: Transitions) -> bool:
    if len(column.values) < 20:
        return False
    episodes, codes = _pairs(column, transitions)
    count = len(pd.unique(episodes))
    return len(codes) > count == len(pd.unique(codes)) == _distinct_pairs(episodes, codes) >= 20
