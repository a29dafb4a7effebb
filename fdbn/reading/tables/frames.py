"""Tables that are in memory already, or in a typed file: DataFrames, Arrow and Parquet."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from fdbn.reading.tables.column import Column, Origin, series
from fdbn.reading.tables.table import require_size


def from_frame(frame: pd.DataFrame, what: str) -> tuple[Origin, list[Column]]:
    require_size(what, *frame.shape)
    origin, index = Origin(what, frame.index), []
    for level, name in enumerate(frame.index.names):
        cells = frame.index.get_level_values(level)
        cells = cells.to_timestamp() if isinstance(cells, pd.PeriodIndex) else cells
        timely = cells.dtype.kind in "Mm"
        if name not in frame.columns and (name is not None or timely):
            index.append(("" if name is None else name, pd.Series(cells)))
            origin.timeline = str(name) if timely and name is not None else origin.timeline
    return origin, [Column.of(str(name), part, origin) for name, part in [*index, *frame.items()]]


def from_arrow(table: pa.Table, what: str, form: str = "Arrow") -> tuple[Origin, list[Column]]:
    """A record such as `obs` gives the columns `obs.x` and `obs.y`."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    origin = _origin(what, len(table), table.schema, form)
    columns = zip(table.column_names, table.columns, strict=True)
    return origin, [Column.of(name, series(cells), origin) for name, cells in columns]


def from_parquet(source: Path | pa.Buffer, what: str) -> tuple[Origin, list[Column]]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(source) as file:
        origin = _origin(what, file.metadata.num_rows, file.schema_arrow, "Parquet")
        # A column at a time, as the whole table is eight times the size of its codes.
        parts = (file.read([name]).select([name]) for name in file.schema_arrow.names)
        flat = (part.flatten() for part in parts)
        return origin, [
            Column.of(name, series(part[name]), origin)
            for part in flat
            for name in part.column_names
        ]


def _origin(what: str, rows: int, schema: pa.Schema, form: str) -> Origin:
    require_size(what, rows, len(schema))
    origin = Origin(what, pd.RangeIndex(1, rows + 1), form)
    for name in (schema.pandas_metadata or {}).get("index_columns", ()):
        named = name in schema.names and not name.startswith("__")
        if named and pa.types.is_temporal(schema.field(name).type):
            origin.timeline = name
    return origin
