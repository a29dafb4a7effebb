"""A column of a table as its distinct values and one small code per cell.

All later work is done on the distinct values, so it costs little however long the table is.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fdbn.common.arrays import Bools, Ints
from fdbn.errors import InputError, listing
from fdbn.labels import label_key
from fdbn.space import MISSING

TEXT = pd.StringDtype("pyarrow")
_FEW = 200
_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"


@dataclass(eq=False)
class Origin:
    """What a table's columns share: its name, its rows' numbers, and notes on how it was read.

    `separator` is that of a text file, and `decimal` the mark that its numbers prove, if any.
    `gap_words` stood for no value among numbers. A table that was joined from several files has
    the file of each row in `parts`, and `timeline` names a DataFrame's index of times.
    """

    name: str
    rows: pd.Index
    form: str = "DataFrame"
    separator: str | None = None
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    gap_words: set[str] = field(default_factory=set)
    parts: pd.Categorical | None = None
    timeline: str | None = None

    def at(self, row: int) -> str:
        name = self.name if self.parts is None else f"{self.name}/{self.parts[row]}"
        return f"{name}, row {self.rows[row]}"

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def count(self, number: int | np.integer, noun: str, sentence: str) -> None:
        """Note a `sentence` in which `{}` stands for the number and noun, unless there are none."""
        if number:
            self.note(sentence.replace("{}", counted(number, noun), 1))


def counted(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def small(codes: Any, size: int) -> Ints:
    """`codes` of `size` values in the narrowest type that holds them."""
    return np.asarray(codes).astype(np.min_scalar_type(-size - 1), copy=False)


def series(cells: pa.Array | pa.ChunkedArray) -> pd.Series:
    # As floats, long identifiers would lose their last digits.
    whole = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
    return cells.to_pandas(
        types_mapper=whole.get if cells.null_count else None, date_as_object=False
    )


def _plain(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, Decimal):
        return label_key(format(cell, "f"))
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


def _narrow_range(cells: pd.Series) -> range | None:
    """The range of integers whose differences fit a byte, however their casts wrap."""
    if not (isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "i" and len(cells)):
        return None
    low, high = int(cells.to_numpy().min()), int(cells.to_numpy().max())
    return range(low, high + 1) if high - low < 127 else None


@dataclass(frozen=True, eq=False)
class Column:
    """`codes` index `values`, and are `MISSING` in empty cells. Every value occurs in some cell.

    `categorical` says that the values came as categories, whose order is to be kept.
    """

    name: str
    codes: Ints
    values: pd.Index
    origin: Origin
    categorical: bool = False

    @classmethod
    def of(cls, name: str, cells: pd.Series, origin: Origin) -> "Column":
        if isinstance(cells.dtype, pd.ArrowDtype):
            cells = series(pa.array(cells))
        categorical = isinstance(cells.dtype, pd.CategoricalDtype)
        if categorical:
            declared, cells = cells.cat.categories, cells.cat.remove_unused_categories()
            codes, values = cells.cat.codes, cells.cat.categories
            if unused := listing(map(str, declared.difference(values))):
                origin.note(f"Left out categories of {name!r} that no row has: {unused}.")
            values = values.map(_plain) if values.dtype == object else values
        elif span := _narrow_range(cells):  # Several times faster than hashing.
            whole = np.array(span)
            codes = cells.to_numpy().astype(np.int8) - whole[0].astype(np.int8)
            return cls(name, codes, pd.Index(whole), origin).take(slice(None))
        else:
            if cells.dtype == object:  # It may hold lists, or both True and 1, which hash alike.
                cells = cells.map(_plain, na_action="ignore")
            codes, values = pd.factorize(cells)
        return cls(name, small(codes, len(values)), values, origin, categorical).trimmed()

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind not in "biufMm"

    @cached_property
    def texts(self) -> list[str]:
        """The values as they would be written in a file."""
        if self.is_text:
            return self.arrow.to_pylist()
        if self.values.dtype.kind in "Mm":
            return self.values.astype(str).tolist()
        values = self.values.to_numpy()
        # Whole numbers become floats in pandas as soon as one cell is empty.
        if (
            values.dtype.kind == "f"
            and ((np.abs(values) < 2**53) & (values == values.round())).all()
        ):
            values = values.astype(np.int64)
        return [str(value) for value in values]

    @cached_property
    def counts(self) -> Ints:
        """The number of cells that hold each value."""
        return np.bincount(self.codes[self.codes != MISSING], minlength=len(self.values))

    @cached_property
    def arrow(self) -> pa.Array:
        """The values, for Arrow's string functions, which start ten times sooner than pandas's."""
        return pa.array(self.values)

    def matches(self, pattern: str) -> Bools:
        """The values that are text and match the whole of `pattern`."""
        if not self.is_text:
            return np.zeros(len(self.values), dtype=bool)
        if len(self.values) <= _FEW:  # Python keeps its compiled patterns, and Arrow does not.
            match = re.compile(pattern, re.ASCII).fullmatch
            return np.array([match(text) is not None for text in self.texts], dtype=bool)
        return np.asarray(pc.match_substring_regex(self.arrow, f"^(?:{pattern})$"))

    def spread(self, per_value: Any, empty: Any) -> Any:
        """One entry per cell, from one per value."""
        per_value = np.asarray(per_value)
        return np.append(per_value, np.array(empty, dtype=per_value.dtype)).take(self.codes)

    def respelled(self, values: pd.Index) -> "Column":
        """The column with new values, of which equal ones merge and null ones become empty."""
        codes, distinct = pd.factorize(values)
        cells = self.spread(small(codes, len(distinct)), MISSING)
        return replace(self, codes=cells, values=distinct)

    def emptied(self, values: Bools) -> "Column":
        """The column with the cells that hold some of its values made empty."""
        if not values.any():
            return self
        codes = small(np.where(values, MISSING, np.cumsum(~values) - 1), len(values))
        return replace(self, codes=self.spread(codes, MISSING), values=self.values[~values])

    def trimmed(self) -> "Column":
        """The column with no spaces around its text."""
        if not self.is_text:
            return self
        column = (
            self if self.values.dtype == TEXT else replace(self, values=self.values.astype(TEXT))
        )
        if not column.matches(f"(?s:|[{_PADDING}].*|.*[{_PADDING}])").any():
            return column
        bare = column.values.str.strip(_PADDING)
        return self.respelled(bare.where(bare != ""))

    @classmethod
    def stacked(cls, name: str, parts: Sequence["Column"], origin: Origin) -> "Column":
        """One column from several, end to end."""
        filled = [part for part in parts if len(part.values)] or parts[:1]
        kinds = {part.values.dtype.kind for part in filled}
        if len(kinds) == 1 or kinds <= set("iuf"):
            values = filled[0].values.append([part.values for part in filled[1:]])
        else:
            values = pd.Index([text for part in filled for text in part.texts], dtype=TEXT)
        starts = np.cumsum([0, *(len(part.values) for part in parts)])
        codes = [
            np.where(part.codes == MISSING, MISSING, part.codes + start).astype(np.int32)
            for part, start in zip(parts, starts, strict=False)
        ]
        categorical = all(part.categorical for part in filled)
        return cls(name, np.concatenate(codes), values, origin, categorical).respelled(values)

    def repeated(self, times: int) -> "Column":
        return replace(self, codes=np.repeat(self.codes, times))

    def take(self, rows: Bools | Ints | slice) -> "Column":
        codes = self.codes[rows]
        used = np.zeros(len(self.values) + 1, dtype=bool)
        used[codes[:1000]] = True
        if not used[:-1].all():  # Mostly, the first rows have every value.
            used[codes] = True
        return replace(self, codes=codes).emptied(~used[:-1])

    @property
    def is_saved_index(self) -> bool:
        """What `reset_index` in pandas leaves."""
        named = self.name.lower() in ("index", "level_0", "row")
        return named and len(self.values) == len(self.codes) > 2

    @property
    def holds_dates(self) -> bool:
        date = r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([ T].*)?"
        return len(self.values) > 0 and bool(
            self.values.dtype.kind in "Mm" or self.matches(date).all()
        )

    def cell(self, row: int) -> str:
        return "" if self.codes[row] == MISSING else str(self.values[self.codes[row]])

    def fault(self, values: Bools, problem: str) -> InputError:
        """The error for the first cell that holds one of `values`."""
        row = int(np.argmax(self.spread(values, False)))
        cell = self.cell(row)
        shown = cell if len(cell) <= 60 else cell[:57] + "..."
        return InputError(f"{self.origin.at(row)}, column {self.name!r}: {shown!r} {problem}")

    def require_filled(self, fix: str) -> None:
        empty = np.flatnonzero(self.codes == MISSING)
        if len(empty):
            where = f"{self.origin.at(empty[0])}, column {self.name!r}"
            raise InputError(f"{where}: the cell is empty. {fix}")
