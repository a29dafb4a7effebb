"""CSV and TSV files. CleverCSV, with its chardet, names the dialect and encoding; Arrow parses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import chardet
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fdbn.common.arrays import Ints
from fdbn.common.progress import track
from fdbn.errors import InputError
from fdbn.reading.tables.column import TEXT, Column, Origin, counted, small
from fdbn.reading.tables.table import HEADER_SEARCH, find_header, note_heading, require_size
from fdbn.space import MISSING

# What spreadsheets save. A longer list makes chardet mistake French for Polish.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp932", "cp949", "gb18030"),
)
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_ENCODING_SAMPLE, _BLOCK = 2**25, 2**22


def detect_encoding(text: bytes) -> str | None:
    return chardet.detect(
        text, max_bytes=_ENCODING_SAMPLE, include_encodings=_ENCODINGS, no_match_encoding=None
    )["encoding"]


def read_delimited(path: Path, expected: Collection[str]) -> tuple[Origin, list[Column]]:
    # A pipe can be read only once.
    source = path if path.is_file() else pa.py_buffer(path.read_bytes())
    with pa.input_stream(source) as stream:
        head = stream.read(_ENCODING_SAMPLE)
    encoding = detect_encoding(head)
    if encoding is None:
        raise InputError(f"{path} is not a table. Save it as CSV in UTF-8, Excel or Parquet.")
    encoding = encoding.replace("ascii", "utf-8")  # Its superset, which Arrow reads directly.
    text = io.TextIOWrapper(io.BytesIO(head), encoding, errors="replace")
    lines = list(islice(text, HEADER_SEARCH))
    if not "".join(lines).strip():
        raise InputError(f"{path} is empty. It needs a header and at least one row.")
    sample = "".join(lines[:30])[:20_000]
    try:
        dialect = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    except clevercsv.Error as error:
        raise csv.Error(error) from error
    separator = (dialect and dialect.delimiter) or ","

    form = f"text in {encoding}, separated by {_SEPARATORS[separator]}"
    origin = Origin(str(path), pd.RangeIndex(0), form, separator)
    if not encoding.lower().startswith("utf"):
        origin.note(f"Read the text as {encoding}. If labels look wrong, save the file as UTF-8.")
    names, header_lines = _header(lines, expected, origin)
    require_size(origin.name, 0, len(names))
    body = _Body(origin, len(names), header_lines)
    with pa.input_stream(source) as stream:
        body.read(stream, encoding)
    return origin, [body.column(place, name) for place, name in enumerate(names)]


def _header(lines: list[str], expected: Collection[str], origin: Origin) -> tuple[list[str], int]:
    """The columns' names, and the number of lines down to the header's last."""
    reader = csv.reader(lines, delimiter=origin.separator or ",", skipinitialspace=True)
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
    return names, ends[place]


class _Body:
    """The rows below the header, gathered block by block as codes of each block's own values."""

    def __init__(self, origin: Origin, width: int, above: int) -> None:
        self.origin, self.width, self.above = origin, width, above
        self.codes: list[list[Ints]] = [[] for _ in range(width)]
        self.values: list[list[pa.Array]] = [[] for _ in range(width)]
        self.skipped: list[int] = []
        self.remarks: list[pyarrow.csv.InvalidRow] = []
        self.ragged: pyarrow.csv.InvalidRow | None = None

    def read(self, stream: pa.NativeFile, encoding: str) -> None:
        rows = 0
        for batch in track(self._batches(stream, encoding), "Reading"):
            rows += len(batch)
            require_size(self.origin.name, rows, self.width)
            for place, cells in enumerate(batch.columns):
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

    def _batches(self, stream: pa.NativeFile, encoding: str) -> Iterator[pa.RecordBatch]:
        names = [str(place) for place in range(self.width)]
        try:
            yield from pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False,  # Only then does Arrow number the rows that it rejects.
                    block_size=_BLOCK,
                    skip_rows=self.above,
                    column_names=names,
                    encoding=encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.origin.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._odd_row,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
                ),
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
        joined = pa.chunked_array(values, pa.string()).combine_chunks().dictionary_encode()
        lookup = small(joined.indices.to_numpy(), len(joined.dictionary))
        starts = np.cumsum([0, *map(len, values)])
        parts = [lookup[start:][block] for start, block in zip(starts, blocks, strict=False)]
        codes = np.concatenate(parts) if parts else np.full(0, MISSING)
        texts = pd.Index(pd.array(joined.dictionary, dtype=TEXT))
        column = Column(name, codes, texts, self.origin)
        self._refuse_swallowed_rows(column)
        if column.matches(' +".*" *').any():  # Quotes after a space are text to Arrow.
            column = column.respelled(texts.str.replace('^ +"(.*)" *$', r"\1", regex=True))
        return column.trimmed()

    def _refuse_swallowed_rows(self, column: Column) -> None:
        mark = f"[{self.origin.separator}]"
        cell = f"[^{self.origin.separator}\r\n]*"
        row = f"({cell}{mark}){{{min(self.width - 1, 50)}}}"
        swallowed = column.matches(f"(?s).*[\r\n]{row}.*[\r\n].*")
        if swallowed.any():
            raise column.fault(swallowed, "runs over several rows. Close or remove its quote mark.")
