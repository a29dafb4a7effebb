"""Tables in which a row is not one step of an episode: counted rows, whole episodes and files."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fdbn.common.arrays import Ints
from fdbn.errors import InputError
from fdbn.reading.log.options import ReadingOptions, is_none
from fdbn.reading.log.roles import named_column
from fdbn.reading.log.wide import lengthened
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import numbers
from fdbn.reading.tables.table import Table, require_size

# What Spark, Dask and Arrow call the pieces of one table.
_PIECE = re.compile(r"(?i).*=.*/.*|(.*/)?(part|chunk|data_\d|[0-9a-f-]{32})[^a-z].*")


def in_steps(table: Table, options: ReadingOptions) -> tuple[Table, ReadingOptions]:
    """The table with a row for each step, and the options with which to read that."""
    if options.episode == "each" and "each" not in table.names:
        options = replace(options, episode="none", ends=options.ends or "terminated")
        options = _with_episodes(table, options, np.arange(len(table)), "(each row)")
    if options.count is not None and not is_none(options.count):
        options = _repeat(table, options, named_column(table, "count", options.count))
    if options.wide:
        return lengthened(table, options)
    parts = table.origin.parts
    unplaced = options.episode is None and not table.pick(["episode"])
    if unplaced and parts is not None and not all(map(_PIECE.fullmatch, parts.categories)):
        table.origin.note("Took each file as an episode. See --episode.")
        options = _with_episodes(table, options, parts.codes, "(each file)")
    return table, options


def _with_episodes(table: Table, options: ReadingOptions, keys: Ints, name: str) -> ReadingOptions:
    table.columns.append(Column.of(name, pd.Series(keys), table.origin))
    return replace(options, episode=name)


def _repeat(table: Table, options: ReadingOptions, column: Column) -> ReadingOptions:
    """Write out each row, or each episode, as often as it is counted."""
    fix = "Write how many times the row occurred."
    column.require_filled(fix)
    values = numbers(column, fix)
    if (wrong := (values < 0) | (values != values.round())).any():
        raise column.fault(wrong, f"is not a whole number from 0 up. {fix}")
    if not values.any():
        raise column.fault(values == 0, "is the count in every row, so nothing is left.")
    require_size(table.origin.name, int(values @ column.counts), len(table.columns))
    counts = column.spread(values, 0).astype(np.int64)
    table.columns.remove(column)
    keys = np.arange(len(table))
    name = "episode" if options.episode is None else options.episode
    for episode in () if is_none(name) else table.pick([name]).values():
        table.columns.remove(episode)
        keys = episode.codes.astype(np.int64)
        if pd.Series(counts).groupby(keys).nunique().max() > 1:
            raise InputError(
                f"{table.origin.name}: {column.name!r} differs between the rows of one episode. "
                "Give each episode one count, or pass --episode none if the rows stand alone."
            )
    rows = np.repeat(np.arange(len(table)), counts)
    copy = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    table.origin.note(f"{len(table):,} rows stand for {len(rows):,}, as {column.name!r} counts.")
    table.keep(rows)
    return _with_episodes(table, options, keys[rows] * counts.max() + copy, "(each count)")
