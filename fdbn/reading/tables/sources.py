"""From a path, a DataFrame or an Arrow table to a `Table`."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from fdbn.errors import InputError
from fdbn.reading.tables.files import read_file
from fdbn.reading.tables.folders import read_archive, read_folder
from fdbn.reading.tables.frames import from_arrow, from_frame
from fdbn.reading.tables.table import Table, tidy
from fdbn.reading.tables.workbooks import WORKBOOKS, read_workbook

Source: TypeAlias = str | PathLike[str] | pd.DataFrame | pa.Table
_DAMAGE = (
    *(OSError, EOFError, UnicodeError, csv.Error, pa.ArrowException),
    *(lzma.LZMAError, zlib.error, zipfile.BadZipFile),
)


def load_table(
    source: Source, what: str, expected: Collection[str], aligned: bool = False
) -> Table:
    """Read a table whose header is likely to hold some of the `expected` names.

    `what` names a DataFrame in messages. With `aligned`, a DataFrame keeps even its empty rows.
    """
    if isinstance(source, pd.DataFrame):
        table = tidy(*from_frame(source, what), keep_rows=aligned)
    elif hasattr(source, "__arrow_c_stream__"):  # Polars and DuckDB have it too.
        table = tidy(*from_arrow(pa.table(source), what), keep_rows=aligned)
    elif isinstance(source, str | PathLike):
        try:
            table = _from_path(Path(source).expanduser(), expected)
        except _DAMAGE as error:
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


def _from_path(path: Path, expected: Collection[str]) -> Table:
    book, _, sheet = str(path).rpartition("#")
    if book.lower().endswith(WORKBOOKS) and Path(book).exists():
        return tidy(*read_workbook(Path(book), sheet, expected))
    if not path.exists():
        raise InputError(f"There is no file {path}. Check its name and folder.")
    if path.is_dir():
        return read_folder(path, expected)
    if path.suffix.lower() == ".zip":
        return read_archive(path, expected)
    return read_file(str(path), path, expected)
