"""What policy and reward tables share: rows that are looked up by some of their columns."""

from collections.abc import Iterable, Sequence

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.errors import InputError, listing
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.table import Table
from fdbn.reading.variables import encode
from fdbn.space import CODE, Variable
from fdbn.state_index import distinct


def stray(columns: Iterable[Column]) -> str:
    """A hint for a table that lacks a row: a value that is there once while others repeat."""
    for column in columns:
        if len(column.values) > 1 and column.counts.min() == 1 and np.median(column.counts) > 2:
            return f" Is this misspelt? {column.fault(column.counts == 1, 'is there only once.')}"
    return ""


def keyed_rows(
    table: Table,
    keys: Sequence[tuple[Column, Variable]],
    values: Floats,
    ignored: Sequence[Column],
) -> tuple[Ints, Floats]:
    """The distinct codes (row, key) with their `values` (row, column). Repeats must agree."""
    codes = np.empty((len(table), len(keys)), dtype=CODE)
    for place, (column, variable) in enumerate(keys):
        column.require_filled("Give a value in every row, or remove a column that does not matter.")
        codes[:, place] = encode(column, variable)
    unique, place_of, _ = distinct(codes, tuple(variable.size for _, variable in keys))
    first = np.empty(len(unique), dtype=np.int64)
    first[place_of[::-1]] = np.arange(len(table))[::-1]
    clashes = np.flatnonzero(~np.isclose(values, values[first[place_of]], 1e-9, 1e-12).all(axis=1))
    if len(clashes):
        row, rows = clashes[0], table.origin.rows
        what = ", ".join(
            f"{c.name}={v.labels[k]}" for (c, v), k in zip(keys, codes[row], strict=True)
        )
        fix = "Keep one of them."
        if ignored:
            names = listing(repr(column.name) for column in ignored)
            fix = f"If they differ by {names}, name that as the log does, and put it in the state."
        elif any(variable.edges for _, variable in keys):
            fix = "Give one row for each bin, or pass --bins with edges that keep them apart."
        raise InputError(
            f"{table.origin.name}, rows {rows[first[place_of[row]]]} and {rows[row]} disagree "
            f"about {what or 'every state'}. {fix}"
        )
    if ignored:
        table.origin.note(f"Did not use: {listing(repr(column.name) for column in ignored)}.")
    return unique, values[first]
