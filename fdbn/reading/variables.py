"""From columns to a variable's labels, and from its cells to codes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Ints
from fdbn.errors import listing, typed
from fdbn.labels import label_key, label_order, truth
from fdbn.reading.tables.column import Column, small
from fdbn.reading.tables.names import fold
from fdbn.reading.tables.numbers import GAP_WORDS, parse, without_words
from fdbn.space import CODE, MISSING, Variable


@dataclass
class Listing:
    """What the baseline and reward tables say of one variable: `columns`, or a whole `variable`."""

    columns: list[Column] = field(default_factory=list)
    variable: Variable | None = None

    @property
    def labels(self) -> set[str]:
        texts = [text for column in self.columns for text in labels_of(column)]
        return {*texts, *(self.variable.labels if self.variable else ())}


def labels_of(column: Column) -> list[str]:
    """A column's values as labels, in which a decimal comma is a point."""
    if column.origin.decimal == ",":
        decimal = column.matches(r"[+−-]?\d+,\d+")
        pairs = list(zip(column.texts, decimal, strict=True))
        # One export writes a number in one way, so 1,1 beside 1,10 are places on a grid.
        if (
            len({label_key(text.replace(",", ".")) for text, swap in pairs if swap})
            == decimal.sum()
        ):
            return [text.replace(",", ".") if swap else text for text, swap in pairs]
    return column.texts


def require_few(column: Column, limit: int, what: str, fix: str) -> None:
    where = f"{what} in column {column.name!r} of {column.origin.name}"
    limits.require(len(column.values), limit, where, fix)


def gap_words_in(columns: Sequence[Column]) -> set[str]:
    """The words, such as NA, that stand among the numbers in some of `columns`."""
    words: set[str] = set()
    for column in columns:
        found = column.matches(GAP_WORDS)
        if found.any() and (found | column.matches(_NUMBER_OR_FLAG)).all():
            words.update(column.values[found])
    return words


_NUMBER_OR_FLAG = r"[+−-]?[\d.,]+([eE][+-]?\d+)?|(?i:true|false)"


def without_gaps(column: Column, words: Collection[str], listed: Collection[str]) -> Column:
    """A log's column of labels, without those of its values that mean an empty cell.

    `NA` may be North America. It is a gap only if it is among the `words` that this file puts
    among numbers, and is not `listed` as a value by another table.
    """
    found = column.matches(GAP_WORDS)
    for place in np.flatnonzero(found):
        word = column.values[place]
        gap = word in words or re.fullmatch("#.*|<NA>|NaN", word) is not None
        found[place] = gap and word not in listed and not column.categorical
        if not found[place] and word not in listed and len(word) > 1:
            column.origin.note(
                f"Took {word!r} as a value of {column.name!r}. "
                f"Pass --missing {typed(word)} if it means an empty cell."
            )
    return without_words(column, found)


def unite(
    name: str, logged: Sequence[Column], listed: Sequence[Column], known: Sequence[str] = ()
) -> Variable:
    """The variable that has the `known` labels, in their order, and those in the columns.

    A label is shown as `known` has it, or else in the log's shortest spelling. A number takes its
    shortest in any table, as a program may have saved the log's 1 as 1.0.
    """
    spellings: list[str] = []
    for columns in (logged, listed):
        for column in columns:
            fix = "Bin it with --bins, or leave it out with --state."
            require_few(column, limits.VALUES, "distinct values", fix)
        texts = {text for column in columns for text in labels_of(column)}
        spellings += sorted(texts, key=lambda text: (len(text), text))
    shortest: dict[str, str] = {}
    for text in sorted(spellings, key=len):
        shortest.setdefault(label_key(text), text)
    spellings = [*known, *(shortest[label_key(text)] for text in spellings)]
    # TRUE beside 1 is one value, but only in a variable that is nothing but true or false.
    two_valued = {truth(text) for text in spellings} == {True, False}
    key = truth if two_valued else label_key
    shown = {key(text): text for text in reversed(spellings)}
    limits.require(len(shown), limits.VALUES, f"values of {name!r}", "Merge some, or bin them.")
    categories = [t for column in logged if column.categorical for t in labels_of(column)]
    fixed = dict.fromkeys(key(text) for text in (*known, *categories))
    rest = sorted((text for k, text in shown.items() if k not in fixed), key=label_order)
    return Variable(name, (*(shown[k] for k in fixed), *rest))


def refuse_slips(logged: Sequence[Column], listed: Collection[str]) -> None:
    """A rare `Normal` or `normal.` beside a common `normal` is a slip, but we do not guess."""
    alike: dict[tuple[str, bool], Counter[str]] = {}  # BBB- is a rating of its own.
    for column in logged:
        for text in column.texts if column.is_text and not column.categorical else ():
            if len(text) > 2 and text[0].isalpha():
                alike.setdefault((fold(text.rstrip(".")), text.endswith("-")), Counter())[
                    label_key(text)
                ] = 0
    for counts in (counts for counts in alike.values() if len(counts) > 1):
        for column in logged:
            for text, count in zip(column.texts, column.counts, strict=True):
                if label_key(text) in counts:
                    counts[label_key(text)] += count
        (usual, often), *_, (rare, seldom) = counts.most_common()
        if rare in listed:
            continue
        for column in logged:
            slips = np.array([label_key(text) == rare for text in column.texts], dtype=bool)
            if slips.any() and 10 * seldom <= often:
                raise column.fault(
                    slips,
                    f"is nearly {usual!r}, which other rows have. "
                    "Spell them alike or, if they differ, give them plainly different names.",
                )
        logged[0].origin.note(
            f"Took {usual!r} and {rare!r} as different values of {logged[0].name!r}."
        )


def note_words(column: Column, listed: Collection[str]) -> None:
    """A rare word among numbers may be a slip, or a value such as `3+`."""
    words = column.matches(r".*[^\d.,eE+−-].*") & (column.counts == 1) if column.is_text else []
    for place in np.flatnonzero(words) if np.sum(words) == 1 else ():
        word = column.texts[place]
        if word not in listed and column.matches(_NUMBER_OR_FLAG).sum() == len(words) - 1 > 1:
            column.origin.note(f"Took {word!r}, once among numbers, as a value of {column.name!r}.")


def lookup(column: Column, variable: Variable) -> Ints:
    """The variable's code for each of a column's values, or `MISSING` if it has none."""
    if variable.edges is None:
        return np.array([variable.find(text) for text in labels_of(column)], dtype=CODE)
    numbers = parse(column)
    if len(variable.edges) < 20:  # Several times faster than a search, which mispredicts.
        codes = np.less.outer(variable.edges, numbers).sum(axis=0, dtype=CODE)
    else:
        codes = np.searchsorted(variable.edges, numbers).astype(CODE)
    for place in np.flatnonzero(~np.isfinite(numbers)):
        codes[place] = variable.find(column.values[place])
    return codes


def encode(column: Column, variable: Variable) -> Ints:
    """The code of each cell, `MISSING` if it is empty. A value that has none is an error."""
    codes = lookup(column, variable)
    if (codes == MISSING).any():
        raise column.fault(codes == MISSING, not_a_value(variable))
    return column.spread(small(codes, variable.size), MISSING)


def not_a_value(variable: Variable) -> str:
    if variable.edges is None:
        return f"is not a known value of {variable.name!r}. Use one of: {listing(variable.labels)}."
    return f"is neither a number nor a bin of {variable.name!r}: {listing(variable.labels)}."
