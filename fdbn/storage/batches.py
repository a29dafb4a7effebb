"""Writing a long table whose columns are already factorised, as `write_csv` would but sooner."""

from collections.abc import Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from fdbn.labels import escape
from fdbn.reading.tables.column import Column
from fdbn.reading.variables import labels_of

BLOCK = 100_000


def write_columns(columns: Sequence[Column], stream: IO[str]) -> None:
    """Each distinct value is written out once, and Arrow joins the rows."""
    stream.write(",".join(_cells([column.name for column in columns]).to_pylist()) + "\n")
    texts = [_texts(column) for column in columns]
    for start in range(0, len(columns[0].codes), BLOCK):
        blocks = (column.codes[start : start + BLOCK] for column in columns)
        cells = [t.take(pa.array(c, mask=c < 0)) for t, c in zip(texts, blocks, strict=True)]
        rows = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
        stream.write("\n".join(rows.to_pylist()) + "\n")


def _texts(column: Column) -> pa.Array:
    kind = column.values.dtype.kind
    if kind in "iu" or (kind == "f" and not (abs(column.values) >= 1e9).any()):
        return pc.cast(pa.array(column.values), pa.string())
    return _cells(labels_of(column))


def _cells(texts: Sequence[str]) -> pa.Array:
    cells = pa.array([text if text[:1].isalnum() else escape(text) for text in texts], pa.string())
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, '[",\r\n]'), quoted, cells)
