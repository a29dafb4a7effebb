"""Excel and OpenDocument workbooks."""

import datetime
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.errors import InputError, listing, unknown
from fdbn.reading.tables.column import Column, Origin
from fdbn.reading.tables.table import HEADER_SEARCH, find_header, note_heading, require_size

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_workbook(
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
    return origin, [_column(_text(c[0]), c[1:], origin) for c in zip(*rows, strict=True)]


def _column(name: str, cells: tuple[object, ...], origin: Origin) -> Column:
    """Only the distinct values are turned into text, unless TRUE could be taken for a 1."""
    keys = list(map(_text, cells)) if bool in map(type, cells) else cells
    codes, values = pd.factorize(np.fromiter(keys, object))
    texts = Column.of(name, pd.Series(map(_text, values), dtype="string"), origin)
    return replace(texts, codes=texts.codes[codes])


def _text(cell: object) -> str:
    """A workbook's cell as it shows. Every number there is a float."""
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
