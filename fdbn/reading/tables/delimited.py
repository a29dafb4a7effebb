"""CSV and TSV files. chardet names the encoding and CleverCSV the separator; Arrow parses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fdbn.common.arrays import Ints
from fdbn.common.progress import track
from fdbn.errors import InputError
from fdbn.reading.tables.column import TEXT, Column, Origin, counted, small
from fdbn.reading.tables.table import (
    HEADER_SEARCH,
    find_header,
    not_a_table,
    note_heading,
    require_size,
)
from fdbn.space import MISSING

# What spreadsheets save. A longer list makes chardet mistake French for Polish.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp932", "cp949", "gb18030"),
)
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_ENCODING_SAMPLE, _BLOCK = 2**25, 2**22
_EXTRA_SPACES = re.compile(r"^ +| +(?= |\r?$)", re.MULTILINE)
_FRACTION = re.compile(r"-?\d+\.(\d\d?|\d{4,})(e[+-]?\d+)?|-?0\.\d+")  # 1.250 may be 1250.
_GAPS = pa.array(["", "NA", "N/A", "NaN", "nan", "null", "NULL", "#N/A", "."])


def detect_encoding(text: bytes) -> str | None:
    """None for what is not text."""
    return chardet.detect(text, max_bytes=len(text) + 1, include_encodings=_ENCODINGS)["encoding"]


def read_delimited(
    name: str, source: Path | pa.Buffer, expected: Collection[str]
) -> tuple[Origin, list[Column]]:
    with pa.input_stream(source) as stream:
        head = stream.read(_ENCODING_SAMPLE)
    encoding = detect_encoding(head)
    if encoding is None:
        raise not_a_table(name, f"of the type {chardet.detect(head)['mime_type']}")
    if encoding == "ascii":  # So is the sample of a UTF-8 file whose first accent comes later.
        encoding = "utf-8"
    lines = list(islice(io.TextIOWrapper(io.BytesIO(head), encoding), HEADER_SEARCH))
    separator = _separator(name, lines, expected)
    if separator == " " and len({len(row) for row in csv.reader(lines, delimiter=" ")}) > 1:
        # Columns that are lined up with several spaces.
        with pa.input_stream(source) as stream:
            text = _EXTRA_SPACES.sub("", stream.read().decode(encoding))
        source, encoding = pa.py_buffer(text.encode()), "utf-8"
        lines = list(islice(io.StringIO(text), HEADER_SEARCH))

    form = f"text in {encoding}, separated by {_SEPARATORS.get(separator, 'spaces')}"
    origin = Origin(name, pd.RangeIndex(0), form, separator)
    if not encoding.lower().startswith("utf"):
        origin.note(f"Read the text as {encoding}. If labels look wrong, save the file as UTF-8.")
    names, above, sample = _header(lines, expected, origin)
    require_size(origin.name, 0, len(names))
    try:
        body = _Body(origin, len(names), above, _measured(sample, len(names)))
        body.read(source, encoding)
    except _NotNumbers:
        body = _Body(origin, len(names), above, set())
        body.read(source, encoding)
    return origin, [body.column(place, name) for place, name in enumerate(names)]


def _separator(name: str, lines: list[str], expected: Collection[str]) -> str:
    sample = "".join(lines[:30])[:20_000]
    if not "".join(lines).strip():
        raise InputError(f"{name} is empty. It needs a header and at least one row.")
    if re.match(r'\s*(\[\s*)?\{\s*"', sample):
        raise InputError(f"{name} holds JSON. End its name with .json.")
    if re.match(r"\s*<(\?xml|!doctype|html|table)", sample, re.IGNORECASE):
        raise not_a_table(name, "XML or HTML")
    marks = [mark for mark in _SEPARATORS if mark in sample]
    separator = marks[0] if len(marks) == 1 else _sniffed(sample) if marks else ","
    headers = (
        find_header(list(csv.reader(lines[:30], delimiter=mark)), expected)[1]
        for mark in (separator, " ")
    )
    return " " if separator not in lines[0] and not next(headers) and next(headers) else separator


def _sniffed(sample: str) -> str:
    import clevercsv

    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    except clevercsv.Error as error:
        raise csv.Error(error) from error
    return (dialect and dialect.delimiter) or ","


def _measured(sample: list[list[str]], width: int) -> set[int]:
    """The columns whose first cells are varied numbers with a decimal point."""
    columns = map(set, zip(*(row for row in sample if len(row) == width), strict=True))
    return {
        place
        for place, cells in enumerate(columns)
        if sum(_FRACTION.fullmatch(cell) is not None for cell in cells) > HEADER_SEARCH / 3
    }


class _NotNumbers(Exception):
    """A column that began with numbers has other text further down."""


def _header(
    lines: list[str], expected: Collection[str], origin: Origin
) -> tuple[list[str], int, list[list[str]]]:
    """The columns' names, the number of lines down to the header's last, and the first rows."""
    mark = origin.separator or ","
    reader = csv.reader(lines, delimiter=mark, skipinitialspace=mark != " ")
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
    place, _ = find_header(rows, expected)
    note_heading(origin, place)
    names, below = list(rows[place]), [row for row in rows[place + 1 :] if len(row) > 1]
    width = Counter(map(len, below)).most_common(1)[0][0] if below else len(names)
    if not any(name.strip() for name in names[width:]):
        names = names[:width]
    if not any(cell.strip() for row in below for cell in row[len(names) :]):
        names += [""] * (width - len(names))
    elif width == len(names) + 1 and [row[0] for row in below[:3]] == ["1", "2", "3"]:
        names.insert(0, "")  # R's row names have no heading.
    return names, ends[place], below


class _Body:
    """The rows below the header, gathered block by block as codes of each block's own values.

    The `measured` columns become floats at once, which is many times faster where few repeat.
    """

    def __init__(self, origin: Origin, width: int, above: int, measured: set[int]) -> None:
        self.origin, self.width, self.above, self.measured = origin, width, above, measured
        self.words: set[str] = set()
        self.codes: list[list[Ints]] = [[] for _ in range(width)]
        self.values: list[list[pa.Array]] = [[] for _ in range(width)]
        self.skipped: list[int] = []
        self.remarks: list[pyarrow.csv.InvalidRow] = []
        self.ragged: pyarrow.csv.InvalidRow | None = None

    def read(self, source: Path | pa.Buffer, encoding: str) -> None:
        rows = 0
        for batch in track(self._batches(source, encoding), "Reading"):
            rows += len(batch)
            require_size(self.origin.name, rows, self.width)
            for place, cells in enumerate(batch.columns):
                if place in self.measured:
                    self.values[place].append(self._numbers(cells))
                    continue
                # Arrow's memory, unlike many small NumPy arrays, goes back to the system later.
                narrow = pa.from_numpy_dtype(np.min_scalar_type(len(cells.dictionary)))
                self.codes[place].append(cells.indices.cast(narrow).to_numpy())
                self.values[place].append(cells.dictionary)
        numbers = pd.RangeIndex(self.above + 1, self.above + 1 + rows + len(self.skipped))
        self.origin.rows = numbers.difference(self.skipped) if self.skipped else numbers
        for remark in self.remarks:
            if rows and remark.number < self.origin.rows[-1] and not remark.text.startswith("#"):
                raise self._ragged_error(remark)
        self.origin.count(len(self.remarks), "line", "Left out {} of comment.")
        if self.measured:
            self.origin.decimal = "."
            self.origin.gap_words |= self.words - {""}

    def _numbers(self, cells: pa.Array) -> pa.Array:
        gaps = pc.is_in(cells, _GAPS)
        if gaps.true_count:
            self.words.update(cells.filter(gaps).unique().to_pylist())
            cells = pc.if_else(gaps, None, cells)
        try:
            return cells.cast(pa.float64())
        except pa.ArrowInvalid as error:
            raise _NotNumbers from error

    def _batches(self, source: Path | pa.Buffer, encoding: str) -> Iterator[pa.RecordBatch]:
        coded = pa.dictionary(pa.int32(), pa.string())
        types = {str(p): pa.string() if p in self.measured else coded for p in range(self.width)}
        try:
            yield from pyarrow.csv.open_csv(
                pa.input_stream(source),
                pyarrow.csv.ReadOptions(
                    use_threads=False,  # Only then does Arrow number the rows that it rejects.
                    block_size=_BLOCK,
                    skip_rows=self.above,
                    column_names=list(types),
                    encoding=encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.origin.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._odd_row,
                ),
                pyarrow.csv.ConvertOptions(column_types=types),
            )
        except pa.ArrowInvalid as error:
            if self.ragged:
                raise self._ragged_error(self.ragged) from error
            if not re.search("Empty CSV|Could not skip", str(error)):  # A header and no more.
                raise

    def _odd_row(self, row: pyarrow.csv.InvalidRow) -> str:
        blank = not row.text.strip(" \t,;|\0\x1a")
        if not (blank or row.actual_columns == 1 or row.text.startswith("#")):
            self.ragged = row
            return "error"
        self.skipped.append(row.number)
        self.remarks += [] if blank else [row]
        return "skip"

    def _ragged_error(self, row: pyarrow.csv.InvalidRow) -> InputError:
        return InputError(
            f"{self.origin.name}, row {row.number} has {counted(row.actual_columns, 'cell')}, but "
            f"the header has {self.width}: {row.text[:80]!r}. Give it one cell for each column, "
            f"and put a value that holds {self.origin.separator!r} between a pair of quotes."
        )

    def column(self, place: int, name: str) -> Column:
        """Join one column's blocks, and let go of them."""
        blocks, values = self.codes[place], self.values[place]
        self.codes[place], self.values[place] = [], []
        if place in self.measured:
            return Column.of(name, pa.chunked_array(values, pa.float64()).to_pandas(), self.origin)
        if len(blocks) == 1:
            distinct, codes = values[0], small(blocks[0], len(values[0]))
        else:
            joined = pa.chunked_array(values, pa.string()).combine_chunks().dictionary_encode()
            distinct = joined.dictionary
            lookup, starts = small(joined.indices, len(distinct)), np.cumsum([0, *map(len, values)])
            parts = [lookup[start:].take(b) for start, b in zip(starts, blocks, strict=False)]
            codes = np.concatenate(parts) if parts else np.full(0, MISSING)
        texts = pd.Index(pd.array(distinct, dtype=TEXT))
        column = Column(name, codes, texts, self.origin)
        if column.matches("(?s:.*[\r\n].*)").any():
            self._refuse_swallowed_rows(column)
        if column.matches(' +".*" *').any():  # Quotes after a space are text to Arrow.
            column = column.respelled(texts.str.replace('^ +"(.*)" *$', r"\1", regex=True))
        return column.trimmed()

    def _refuse_swallowed_rows(self, column: Column) -> None:
        mark = f"[{self.origin.separator}]"
        cell = f"[^{self.origin.separator}\r\n]*"
        row = f"({cell}{mark}){{{min(self.width - 1, 50)}}}"
        swallowed = column.matches(f"(?s:.*[\r\n]{row}.*[\r\n].*)")
        if swallowed.any():
            raise column.fault(swallowed, "runs over several rows. Close or remove its quote mark.")
