"""Numbers and flags as people write them, and the words that stand for an empty cell."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fdbn import limits
from fdbn.common.arrays import Bools, Floats
from fdbn.labels import truth
from fdbn.reading.tables.column import TEXT, Column

# What programs write for no value. Among labels, the second kind is too likely to be one.
GAP_WORDS = (
    r"(?i:n/?a|n\.a\.|nan|nat|null|<na>|\\n|\.|\?|#(n/a|null!|value!|div/0!|ref!|num!|name\?))"
)
ANY_GAP_WORD = f"{GAP_WORDS}|(?i:none|missing|-|--|–|—)"

_CORRECT = "Correct it, or leave the cell empty."
_PLAIN = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def _pattern(point: str, group: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+"
    return rf"[+-]?(({whole})([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?"


_WRITTEN = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_SIGN = "[A-Z]{0,2}[$£€¥₹₩₽₺₪]"
# One letter with no space is more likely part of a code, a slip, or thousands.
_UNIT = re.compile(
    rf"[(+−-]?(?P<before>{_SIGN}|[A-Z]{{3}}(?= \S+[.,]\d\d\b))?[\s(+−-]*\d[\d\s.,'’]*?\s?"
    rf"(?P<after>{_SIGN}|(?:(?<=\s)|(?=\D\D))(?:°|[^\W\d_])+(?:/[^\W\d_]+\d?)*)?\)?"
)


def without_unit(column: Column) -> Column:
    """Text without the currency or unit that most of its numbers have, as `$5` or `80 kg`."""
    found = filter(None, map(_UNIT.fullmatch, column.arrow[:50].to_pylist()))
    units = Counter(match.groups("") for match in found)
    for (before, after), count in units.most_common(1):
        if (before or after) and 2 * count > units.total():
            space = "[ \u00a0\u202f]*"
            form = rf"^([(+−-]?){re.escape(before)}{space}(.*?){space}{re.escape(after)}(\)?)$"
            bare = pc.replace_substring_regex(column.arrow, form, r"\1\2\3")
            return replace(column, values=pd.Index(pd.array(bare, dtype=TEXT)))
    return column


def _floats(texts: pa.Array, pattern: str = _PLAIN) -> Floats:
    valid = pc.if_else(pc.match_substring_regex(texts, f"^({pattern})$"), texts, None)
    return np.array(pc.cast(valid, pa.float64()))


def _readings(values: pd.Index) -> dict[str, Floats]:
    """The numbers that text stands for under each decimal mark, and NaN where there is none."""
    texts = pc.utf8_normalize(pa.array(values), "NFKC")
    for old, new in (("^[−–]", "-"), (r"^\((.*)\)$", r"-\1"), ("^(.+)-$", r"-\1")):
        texts = pc.replace_substring_regex(texts, old, new)
    texts = pc.replace_substring_regex(texts, " ?%$", "e-2")
    readings = {}
    for mark, pattern in _WRITTEN.items():
        valid = pc.if_else(pc.match_substring_regex(texts, f"^({pattern})$"), texts, None)
        digits = pc.replace_substring_regex(valid, f"[^0-9eE+{mark}-]", "")
        readings[mark] = _floats(pc.replace_substring(digits, ",", "."))
    return readings


def _proven(readings: dict[str, Floats]) -> str | None:
    """The mark under which more of the values are numbers."""
    point, comma = (np.isfinite(readings[mark]).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def decimal_mark(columns: Iterable[Column]) -> str | None:
    """The decimal mark of a table, if some number proves one and none proves the other."""
    marks = set()
    for column in columns:
        sample = (
            replace(column, values=column.values[:1000]) if len(column.values) > 1000 else column
        )
        if sample.matches(r".*\d[.,]\d.*").any():
            readings = _readings(without_unit(sample).values)
            mark = _proven(readings)
            if mark == "," and not _means_decimals(column):
                continue
            if mark and np.isfinite(readings[mark]).mean() >= 0.5:
                marks.add(mark)
    return marks.pop() if len(marks) == 1 else None


def _means_decimals(column: Column) -> bool:
    """Whether "3,4" is a number and not a place on a grid. Semicolons are a sign that it is."""
    if column.origin.separator not in (",", None) or column.name.lower() == "reward":
        return True
    return bool(column.values[:1000].str.contains(r",0\d|\.\d{3},|,\d{4}").any())


def parse(column: Column) -> Floats:
    """Each of a column's values as a number, or NaN if it is none."""
    values, origin = column.values, column.origin
    if not column.is_text:
        numeric = values.dtype.kind in "biuf"
        return values.to_numpy(dtype=float) if numeric else np.full(len(values), np.nan)
    commas = origin.decimal == ","
    if not commas and column.matches(_PLAIN).all():
        return np.array(pc.cast(column.arrow, pa.float64()))
    bare = without_unit(column)
    readings = _readings(bare.values)
    differ = np.abs(readings["."] - readings[","]) > 0
    with_comma = differ & column.matches(".*,.*")
    mark = _proven(readings) or (origin.decimal if commas or with_comma.any() else ".")
    if mark is None and bare is not column:  # $1,250 is plain, and 1,250 mg can stay a label.
        return np.where(column.matches(r"\W*[$£¥₹].*").any(), readings["."], np.nan)
    if mark is None:
        raise column.fault(
            with_comma,
            "could have a decimal comma or a thousands separator. "
            "Save the file with decimal points and no thousands separators.",
        )
    return readings[mark]


def without_words(column: Column, words: Bools) -> Column:
    """The column with some of its values taken as empty cells, which is noted."""
    if words.any():
        for place in np.flatnonzero(words):
            sentence = f"Took {column.values[place]!r} as empty in {{}} of {column.name!r}."
            column.origin.count(column.counts[place], "cell", sentence)
    return column.emptied(words)


def without_gap_words(column: Column) -> Column:
    """For a column that cannot hold labels: every word that may mean no value is taken so."""
    return without_words(column, column.matches(ANY_GAP_WORD))


def without_given(column: Column, words: Iterable[str]) -> Column:
    """The column with the user's own words for no value, such as -99, taken as empty."""
    found = np.zeros(len(column.values), dtype=bool)
    for word in words:
        found |= column.matches(re.escape(word))
        if re.fullmatch(_PLAIN, word):
            plain = _floats(column.arrow) if column.is_text else parse(column)
            found |= plain == float(word)
    return without_words(column, found)


def numbers(column: Column, fix: str = _CORRECT) -> Floats:
    """A finite number for each value. Anything else is an error."""
    values = parse(column)
    if not np.isfinite(values).all():
        raise column.fault(~np.isfinite(values), f"is not a finite number. {fix}")
    return values


def amounts(column: Column, fix: str = _CORRECT) -> Floats:
    """A reward for each value: a number small enough that sums of its square stay finite."""
    values = numbers(column, fix)
    if (huge := np.abs(values) > limits.REWARD).any():
        raise column.fault(
            huge, f"is too large: the limit is {limits.REWARD:g}. Give rewards in a larger unit."
        )
    return values


def chances(column: Column) -> Floats:
    """The probability in each cell, of something that happened. NaN where a cell is empty."""
    column = without_gap_words(column)
    values = numbers(column)
    # Without a sign in the cells or the name, numbers above 1 are as likely to be weights.
    if re.search("%|percent|pct", column.name.lower()) and (values > 1).any():
        values = values / 100
    if (wrong := (values <= 0) | (values > 1 + 1e-9)).any():
        raise column.fault(
            wrong,
            "is not the chance of an action that was taken. Write a number above 0 and at most 1, "
            "or a percentage with its % sign. To do without the column, pass --propensity none.",
        )
    return column.spread(values.clip(max=1), np.nan)


def truths(column: Column) -> Floats:
    """Each value as 1 or 0, or NaN if it is no spelling of true or false."""
    if len(column.values) > 50:
        return np.full(len(column.values), np.nan)
    return np.array([truth(text, _FLAGS) for text in column.texts], dtype=float)


_FLAGS = {
    **dict.fromkeys(
        ("t", "y", "x", "wahr", "vrai", "verdadero", "vero", "waar", "ja", "oui"), True
    ),
    **dict.fromkeys(("f", "n", "falsch", "faux", "falso", "onwaar", "nein", "non"), False),
}


def flags(column: Column) -> Bools:
    """True or false for each cell. An empty one is false."""
    column = without_gap_words(column)
    values = truths(column)
    if np.isnan(values).any():
        values = np.where(np.isnan(values), parse(column), values)
    if (other := ~np.isin(values, (0, 1))).any():
        raise column.fault(other, "is neither true nor false. Write 1 or 0.")
    sentence = f"Took {{}} of {column.name!r} as false."
    column.origin.count((column.codes < 0).sum(), "empty cell", sentence)
    return column.spread(values == 1, False)
