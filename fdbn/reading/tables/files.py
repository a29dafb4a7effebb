"""One file, read by the library that its name calls for."""

import io
import json
import lzma
import re
import struct
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from fdbn import limits
from fdbn.common.progress import track
from fdbn.errors import InputError
from fdbn.reading.tables.frames import from_arrow, from_frame, from_parquet
from fdbn.reading.tables.table import Table, not_a_table, tidy
from fdbn.reading.tables.workbooks import WORKBOOKS, read_workbook


def _json(stream: IO[bytes]) -> pd.DataFrame:
    """A list of records, or a column for each key."""
    content = json.load(stream)
    return _records(content) if isinstance(content, list) else pd.DataFrame(content)


def _json_lines(stream: IO[bytes]) -> pd.DataFrame:
    # Arrow's reader is faster, but refuses the NaN that Python writes.
    records = []
    for number, line in enumerate(track(stream, "Reading"), 1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number} is not one record. {error.msg}.") from error
    return _records(records)


def _records(records: list[Any]) -> pd.DataFrame:
    if not all(isinstance(record, dict) for record in records):
        raise ValueError('each record must be an object, such as {"action": "wait"}.')
    nested = any(isinstance(cell, dict) for record in records[:1] for cell in record.values())
    return pd.json_normalize(records) if nested else pd.DataFrame(records)


def _transport(stream: IO[bytes]) -> pd.DataFrame:
    # pandas reads this format's 0 as its smallest number.
    return pd.read_sas(stream, format="xport", encoding="latin-1").replace(2.0**-260, 0.0)


_FRAMES: dict[str, tuple[str, Callable[[Any], Any]]] = {
    ".json": ("JSON", _json),
    **dict.fromkeys((".jsonl", ".ndjson"), ("JSON Lines", _json_lines)),
    ".dta": ("Stata", pd.read_stata),
    ".sas7bdat": ("SAS", partial(pd.read_sas, format="sas7bdat", encoding="infer")),
    ".xpt": ("SAS transport", _transport),
}
_REFUSED = {
    "a Python pickle, which could run code": ".pkl .pickle .joblib .pt",
    "an R data file": ".rds .rda .rdata",
    "an SPSS file": ".sav .zsav .por",
    "a file of arrays": ".npy .npz .h5 .hdf5 .mat .nc",
    "a database": ".db .sqlite .sqlite3 .duckdb .mdb .accdb",
    "an archive": ".tar .tgz .7z .rar .zip",
    "a document": ".pdf .doc .docx .html .xml .yaml .yml .toml .md .numbers",
}
_PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": None}


def kind_of(name: str) -> str:
    """A file's ending, under that of its compression."""
    path = PurePath(name.lower())
    return path.with_suffix("").suffix if path.suffix in _PACKINGS else path.suffix


def held(stream: IO[bytes], name: str) -> pa.Buffer:
    """All that is in a stream which cannot be read twice, or piece by piece."""
    whole = bytearray()
    while block := stream.read(2**24):
        whole += block
        limits.require(len(whole), limits.HELD_BYTES, f"bytes in {name}", "Use CSV or Parquet.")
    return pa.py_buffer(whole)


def read_file(name: str, source: Path | pa.Buffer, expected: Collection[str]) -> Table:
    kind, packing = kind_of(name), PurePath(name.lower()).suffix
    for what, endings in _REFUSED.items():
        if kind in endings.split():
            raise not_a_table(name, what)
    if isinstance(source, Path) and not source.is_file():
        with source.open("rb") as pipe:
            source = held(pipe, name)
    if packing == ".xz":
        with lzma.open(pa.input_stream(source)) as stream:
            source = held(stream, name)
    elif packing in _PACKINGS and not isinstance(source, Path):
        source = held(pa.input_stream(source, _PACKINGS[packing]), name)

    if kind in WORKBOOKS and isinstance(source, Path):
        return tidy(*read_workbook(source, None, expected))
    with pa.input_stream(source) as stream:
        magic = stream.read(2**16)
    if kind in (".parquet", ".pq") or magic.startswith(b"PAR1"):
        return tidy(*from_parquet(source, name))
    if kind in (".feather", ".arrow", ".ipc") or magic.startswith(b"ARROW1"):
        from pyarrow.feather import read_table

        return tidy(*from_arrow(read_table(pa.input_stream(source)), name, "Feather"))
    if re.match(rb'\s*\{\s*".*\}\s*\n\s*\{', magic):
        kind = ".jsonl"
    if kind in _FRAMES:
        return _from_library(name, held(pa.input_stream(source), name), *_FRAMES[kind])
    from fdbn.reading.tables.delimited import read_delimited

    return tidy(*read_delimited(name, source, expected))


def _from_library(name: str, content: pa.Buffer, form: str, read: Callable[[Any], Any]) -> Table:
    try:
        frame = read(io.BytesIO(content))
    except (
        ValueError,
        TypeError,
        LookupError,
        StopIteration,
        RecursionError,
        struct.error,
    ) as error:
        raise InputError(f"Cannot read {name} as {form}: {str(error)[:200]}") from error
    origin, columns = from_frame(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name)
    origin.form = form
    return tidy(origin, columns)
