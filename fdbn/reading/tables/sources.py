"""From a path or a DataFrame to a `Table`."""

import csv
import datetime
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from fdbn import limits
from fdbn.errors import InputError, listing, unknown
from fdbn.reading.tables.column import Column, Origin
from fdbn.reading.tables.table import (
    HEADER_SEARCH,
    Table,
    find_header,
    note_heading,
    require_size,
    tidy,
)

Source: TypeAlias = str | PathLike[str] | pd.DataFrame
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def load_table(
    source: Source, what: str, expected: Collection[str], aligned: bool = False
) -> Table:
    """Read a table whose header is likely to hold some of the `expected` names.

    `what` names a DataFrame in messages. With `aligned`, a DataFrame keeps even its empty rows.
    """
    if isinstance(source, pd.DataFrame):
        table = tidy(*_from_frame(source, what), keep_rows=aligned)
    elif isinstance(source, str | PathLike):
        try:
            table = tidy(*_from_file(Path(source).expanduser(), expected))
        except (OSError, UnicodeError, csv.Error, pa.ArrowException) as error:
            cause = str(error).strip().rstrip(".")[:200]
            raise InputError(
                f"Cannot read {source}: {cause}. Save it again as CSV in UTF-8, Excel or Parquet."
            ) from error
    else:
        raise InputError(f"Give {what} as a path or a DataFrame, not a {type(source).__name__}.")
    pa.default_memory_pool().release_unused()
    if not len(table) and not aligned:
        raise InputError(f"{table.origin.name} is empty: it has no rows below its header.")
    return table


def _from_file(path: Path, expected: Collection[str]) -> tuple[Origin, list[Column]]:
    book, _, sheet = str(path).rpartition("#")
    if book.lower().endswith(_WORKBOOKS) and Path(book).exists():
        return _from_workbook(Path(book), sheet, expected)
    if not path.exists():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return _from_parquet(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the table's file.")
    if path.suffix.lower() in _WORKBOOKS:
        return _from_workbook(path, None, expected)
    from fdbn.reading.tables.delimited import read_delimited

    return read_delimited(path, expected)


def _from_frame(frame: pd.DataFrame, what: str) -> tuple[Origin, list[Column]]:
    require_size(what, *frame.shape)
    origin = Origin(what, frame.index)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    cells = [(name, pd.Series(frame.index.get_level_values(name))) for name in levels]
    return origin, [Column.of(str(name), part, origin) for name, part in [*cells, *frame.items()]]


def _from_parquet(path: Path) -> tuple[Origin, list[Column]]:
    import pyarrow.dataset

    data = pyarrow.dataset.dataset(path, partitioning="hive")
    rows, names = data.count_rows(), data.schema.names
    require_size(str(path), rows, len(names))
    origin = Origin(str(path), pd.RangeIndex(1, rows + 1), "Parquet")
    # A column at a time, as the whole table is eight times the size of its codes.
    cells = (data.to_table(columns={"cells": pyarrow.dataset.field(n)}).column(0) for n in names)
    return origin, [Column.of(n, _series(c), origin) for n, c in zip(names, cells, strict=True)]


def _series(cells: pa.ChunkedArray) -> pd.Series:
    # As floats, long identifiers would lose their last digits.
    return cells.to_pandas(
        types_mapper={pa.int64(): pd.Int64Dtype()}.get if cells.null_count else None
    )


def _from_workbook(
    path: Path, sheet: str | None, expected: Collection[str]
) -> tuple[Origin, list[Column]]:
    from python_calamine import CalamineError, CalamineWorkbook

    fix = "Save the sheet as CSV."
    limits.require(path.stat().st_size, limits.WORKBOOK_BYTES, f"bytes in the workbook {path}", fix)
    try:
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown(f"sheet of {path}:", sheet, book.sheet_names)
            sheets = {
                n: book.get_sheet_by_name(n, load_merged_cells=False)
                for n in ([sheet] if sheet else book.sheet_names)
            }
    except CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}. Save it again.") from error

    headers = {}
    for name, part in sheets.items():
        if part.height:
            require_size(str(path), part.height, part.width)
            top = part.to_python(skip_empty_area=False, nrows=HEADER_SEARCH)
            headers[name] = find_header([[_text(cell) for cell in row] for row in top], expected)
    if not headers:
        raise InputError(f"{path} is empty. It needs a header and at least one row.")
    likely = [name for name, (_, score) in headers.items() if score] or list(headers)
    if len(likely) > 1:
        raise InputError(
            f"{path} has several sheets that could be the table: {listing(likely)}. "
            f"Name one, as in '{path}#{likely[0]}'."
        )
    name, above = likely[0], headers[likely[0]][0]
    rows = sheets[name].to_python(skip_empty_area=False)[above:]
    numbers = pd.RangeIndex(above + 2, above + 1 + len(rows))
    origin = Origin(f"{path}#{name}" if len(sheets) > 1 else str(path), numbers, "workbook")
    note_heading(origin, above)
    columns = ([_text(cell) for cell in cells] for cells in zip(*rows, strict=True))
    return origin, [Column.of(c[0], pd.Series(c[1:], dtype="string"), origin) for c in columns]


def _text(cell: object) -> str:
    """A workbook's cell as it shows. Every number there is a float."""
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
