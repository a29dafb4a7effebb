"""A folder or a ZIP archive of tables with the same columns, read as one table."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from fdbn.common.progress import track
from fdbn.errors import InputError, listing
from fdbn.labels import label_order
from fdbn.reading.tables.column import Column, Origin, counted
from fdbn.reading.tables.files import held, kind_of, read_file
from fdbn.reading.tables.table import Table, require_size

Content = Callable[[str], Path | pa.Buffer]
_MANY_FILES, _JOINED_BYTES = 10, 2**27


def read_folder(path: Path, expected: Collection[str]) -> Table:
    names = (file.relative_to(path).as_posix() for file in path.rglob("*") if file.is_file())
    return _joined(str(path), names, lambda name: path / name, expected)


def read_archive(path: Path, expected: Collection[str]) -> Table:
    with zipfile.ZipFile(path) as archive:

        def content(name: str) -> pa.Buffer:
            try:
                return held(archive.open(name), f"{path}/{name}")
            except RuntimeError as error:  # A password, or a rare compression.
                raise InputError(f"Cannot read {path}: {error}. Unpack it first.") from error

        names = (entry.filename for entry in archive.infolist() if not entry.is_dir())
        return _joined(str(path), names, content, expected)


def _joined(
    folder: str, files: Iterable[str], content: Content, expected: Collection[str]
) -> Table:
    names, passed = _parts(folder, files)
    table = _as_one_text(folder, names, content, expected) or _one_by_one(
        folder, names, content, expected
    )
    if passed:
        table.origin.note(f"Passed over files of other types: {listing(passed)}.")
    return table


def _as_one_text(
    folder: str, names: list[str], content: Content, expected: Collection[str]
) -> Table | None:
    """Many small CSV files with one header line, parsed together, which is tens of times faster.

    None unless each of their lines is a row: it takes a file's own reading to tidy or to fault it.
    """
    if len(names) < _MANY_FILES or not all(re.fullmatch(r"(?i)[^=]*\.[ct]sv", n) for n in names):
        return None
    text, lines = bytearray(), []
    for name in names:
        with pa.input_stream(content(name)) as stream:
            if len(text) + stream.size() > _JOINED_BYTES:
                return None
            header, end, body = stream.read().partition(b"\n")
        text += b"" if text else header + end
        body = body.removesuffix(b"\n")
        total = re.search(rb"(?i)totals?\b|\bsum\b", body.rpartition(b"\n")[2])
        if total or not (body and text.startswith(header + end)):
            return None
        text += body + end
        lines.append(body.count(end) + 1)
    try:
        first = read_file(f"{folder}/{names[0]}", content(names[0]), expected)
        table = read_file(f"{folder}/{names[0]}", pa.py_buffer(text), expected)
    except (ValueError, csv.Error):  # Such as files in different encodings.
        return None
    if (len(first), len(table)) != (lines[0], sum(lines)) or "utf-8" not in table.origin.form:
        return None
    origin = table.origin
    origin.name, origin.form = folder, f"{counted(len(names), 'file')} of {origin.form}"
    origin.rows = pd.Index(np.concatenate([np.arange(count) + 2 for count in lines]))
    origin.parts = pd.Categorical(names, names).repeat(lines)
    return table


def _one_by_one(
    folder: str, names: list[str], content: Content, expected: Collection[str]
) -> Table:
    tables: list[Table] = []
    rows = 0
    for name in track(names, "Reading", len(names)):
        tables.append(_with_keys(read_file(f"{folder}/{name}", content(name), expected), name))
        rows += len(tables[-1])
        require_size(folder, rows, len(tables[0].columns))
        if odd := set(tables[0].names) ^ set(tables[-1].names):
            raise InputError(
                f"{folder} is read as one table, but {names[0]} and {name} differ in the columns "
                f"{listing(sorted(odd))}. Name the table's file, or give all the same columns."
            )
    return tables[0] if len(tables) == 1 else _stacked(folder, names, tables)


def _parts(folder: str, files: Iterable[str]) -> tuple[list[str], list[str]]:
    """The files of the commonest type, with part 2 before part 10, and the other files."""
    shown = [
        name
        for name in sorted(files, key=label_order)
        if not any(part[0] in "._" for part in PurePosixPath(name).parts)
        and not PurePosixPath(name).stem.lower().startswith(("readme", "licen"))
    ]
    if not shown:
        raise InputError(f"{folder} holds no table. Name the table's file.")
    kinds = {name: kind_of(name).rstrip("0123456789") for name in shown}
    usual = Counter(kinds.values()).most_common(1)[0][0]
    return [n for n in shown if kinds[n] == usual], [n for n in shown if kinds[n] != usual]


def _with_keys(table: Table, name: str) -> Table:
    """The table with a column for each folder such as `site=north`."""
    for folder in PurePosixPath(name).parts[:-1]:
        key, is_key, value = map(unquote, folder.partition("="))
        if is_key and key not in table.names:
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
            column = Column.of(key, pd.Series([cell], dtype="string"), table.origin)
            table.columns.append(column.repeated(len(table)))
    return table


def _stacked(folder: str, names: list[str], tables: list[Table]) -> Table:
    origins = [table.origin for table in tables]
    marks = {origin.decimal for origin in origins} - {None}
    if len(marks) > 1:
        raise InputError(f"Some files in {folder} have decimal commas, and some points. Use one.")
    origin = Origin(
        folder,
        origins[0].rows.append([other.rows for other in origins[1:]]),
        f"{counted(len(names), 'file')} of {origins[0].form}",
        origins[0].separator,
        next(iter(marks), None),
        gap_words=set().union(*(other.gap_words for other in origins)),
        parts=pd.Categorical(names, names).repeat([len(table) for table in tables]),
        timeline=origins[0].timeline,
    )
    for note, files in Counter(note for other in origins for note in other.notes).most_common(10):
        origin.note(f"In {counted(files, 'file')}: {note}")
    if len(set(tables[0].names)) < len(tables[0].names):
        raise tables[0].repeated(Counter(tables[0].names).most_common(1)[0][0])
    found = [dict(zip(table.names, table.columns, strict=True)) for table in tables]
    return Table(origin, [Column.stacked(n, [f[n] for f in found], origin) for n in found[0]])
