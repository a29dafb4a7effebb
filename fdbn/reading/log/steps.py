"""The step column: what orders an episode's rows, and shows where a step was skipped."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.log import Clock
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import parse

# The share of a step by which a gap may be off: months differ in length, and clocks drift.
JITTER = 0.15
_MONTH = r"(19|20)\d\d(0[1-9]|1[0-2])"
_PACKED_DATES = {_MONTH: "%Y%m", _MONTH + "[0-3]\\d": "%Y%m%d"}


def clocks(column: Column) -> list[Floats]:
    """Each value as a point in time. Dates such as 01/02/2024 give two readings."""
    values = column.values
    if values.dtype.kind == "M":
        return [_days(values)]
    if values.dtype.kind == "m":
        return [values.total_seconds().to_numpy()]
    numbers = parse(column)
    if np.isfinite(numbers).all():
        return [_unpacked(numbers)]
    if column.is_text:
        if readings := _dates(values):
            return [_days(dates) for dates in readings]
        if column.matches(r"\d+:\d\d(:\d\d(\.\d+)?)?").all():
            full = values.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
            return [pd.to_timedelta(full).total_seconds().to_numpy()]
        one_word = values.str.replace(r"\d+$", "", regex=True).nunique() == 1
        if one_word and column.matches(r"\D+\d{1,15}").all():  # week 1, week 2, ...
            return [values.str.replace(r"^\D+", "", regex=True).astype(float).to_numpy()]
        if column.categorical:
            return [np.arange(len(values), dtype=float)]
    other = ~np.isfinite(numbers)
    if other.all() and column.is_text:
        other = np.asarray(_parsed(values, _guess(values[0], False) or "ISO8601").isna())
    raise column.fault(
        other,
        "cannot order the rows. Write every step as a number or as a date such as 2024-01-31, "
        "or pass --step none to keep the file's order.",
    )


def _unpacked(numbers: Floats) -> Floats:
    """202412 is followed by 202501, so such numbers are dates if every one of them can be."""
    if 0 < len(numbers) < 10**5 and numbers.min() >= 190001 and numbers.max() < 21e6:
        texts = pd.Index(numbers.astype(str)).str.removesuffix(".0")
        for pattern, form in _PACKED_DATES.items():
            if texts.str.fullmatch(pattern).all() and _parsed(texts, form).notna().all():
                return _days(_parsed(texts, form))
    return numbers


def _guess(text: str, day_first: bool) -> str | None:
    with warnings.catch_warnings(action="ignore"):  # It warns when the other order fits.
        return guess_datetime_format(text, dayfirst=day_first)


def _parsed(texts: pd.Index, form: str) -> pd.DatetimeIndex:
    return pd.to_datetime(texts, format=form, errors="coerce", utc=True)


def _dates(texts: pd.Index) -> list[pd.DatetimeIndex]:
    """The readings under which all of `texts` are dates."""
    if texts.str.fullmatch(r"\d{4}[ -]?Q[1-4]").all():
        return [pd.PeriodIndex(texts.str.replace(" ", ""), freq="Q").to_timestamp()]
    first = texts[0]
    forms: list[str | None]
    if first[:4].isdigit():
        forms = ["ISO8601"]
    elif first.count(".") > 1:  # Only those who put the day first write dots.
        forms = [_guess(first, True), "%d.%m.%y"]
    else:
        forms = [_guess(first, False), _guess(first, True), "%m/%d/%y", "%d/%m/%y"]
        forms += ["%d-%b-%y", "%b-%y", "%b %Y", "%B %Y", "%d %B %Y", "%B %d, %Y"]
    readings = (_parsed(texts, form) for form in dict.fromkeys(forms) if form)
    return [dates for dates in readings if dates.notna().all()]


def _days(dates: pd.DatetimeIndex) -> Floats:
    """Days from the first date. If no date is at a weekend, Monday follows Friday."""
    days = ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy()
    gaps = np.diff(np.sort(days))
    if len(gaps) and (np.abs(gaps - 1) < 0.1).mean() > 0.4 and (dates.day_of_week < 5).all():
        weeks = (days.round() + dates.min().day_of_week) // 7
        return days - 2 * weeks
    return days


def numbering(
    column: Column | None, time: Floats | None, unit: float | None, first: Bools, span: Ints
) -> tuple[Ints, Clock]:
    """Each row's step: on the `column`'s own numbering if it has one, or else from the `first`."""
    if column and time is not None and unit and _is_numbering(column):
        start = float(np.nanmin(time))
        steps = (time - start) / unit
        whole = np.round(steps)
        if (np.abs(steps - whole) < 1e-6).all() and np.diff(whole)[~first[1:]].all():
            start, unit = (int(x) if x == int(x) else round(x, 12) for x in (start, unit))
            return whole.astype(np.int64), Clock(column.name, start, unit)
    count = np.cumsum(span, dtype=np.int64) - span
    return count - np.maximum.accumulate(np.where(first, count, 0)), Clock()


def _is_numbering(column: Column) -> bool:
    """Whether the steps are plain numbers. Large ones are dates, packed or in seconds."""
    numbers = parse(column)
    return bool(np.isfinite(numbers).mean() > 0.5 and np.nanmin(numbers) < 190001)


def stride(gaps: Floats) -> float | None:
    """The length of one step, from the positive `gaps` between rows. None if they are uneven."""
    if not len(gaps):
        return 1.0
    gaps = gaps[:: len(gaps) // 100_000 + 1]
    if gaps.min() == 1 and np.median(gaps) <= 3 and (gaps == gaps.round()).all():
        return 1.0
    short = np.quantile(gaps, 0.2, method="lower")
    unit = float(np.median(gaps[(gaps >= short) & (gaps < 1.5 * short)]))
    steps = gaps / unit
    even = np.abs(steps - steps.round().clip(1)) <= JITTER
    return unit if even.mean() >= 0.8 else None
