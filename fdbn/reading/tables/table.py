"""A table with a header, whatever it was read from."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Bools, Ints
from fdbn.errors import InputError, listing
from fdbn.labels import unescape
from fdbn.reading.tables.column import Column, Origin, counted
from fdbn.reading.tables.names import fold, next_names, pair_off
from fdbn.reading.tables.numbers import decimal_mark
from fdbn.space import MISSING

HEADER_SEARCH = 100
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|__null_dask_index__|\.\.\.\d+")


@dataclass(frozen=True, eq=False)
class Table:
    origin: Origin
    columns: list[Column]

    def __len__(self) -> int:
        return len(self.origin.rows)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def pick(self, wanted: Sequence[str], taken: Collection[Column] = ()) -> dict[str, Column]:
        """The columns that go by the `wanted` names, apart from those already `taken`."""
        used = [place for place, column in enumerate(self.columns) if column in taken]
        return {n: self.columns[p] for n, p in pair_off(wanted, self.names, used).items()}

    def pick_next(self, wanted: Sequence[str], taken: Collection[Column] = ()) -> dict[str, Column]:
        """For each of the `wanted` variables that has one, the column of its next value."""
        found = self.pick([other for name in wanted for other in next_names(name)], taken)
        return {n: found[other] for n in wanted for other in next_names(n)[::-1] if other in found}

    def others(self, taken: Collection[Column]) -> list[Column]:
        """The columns not `taken`, none of which may share a name with one that is."""
        rest = [column for column in self.columns if column not in taken]
        names = {column.name for column in taken}
        for column in rest:
            if column.name in names:
                raise self.repeated(column.name)
        return rest

    def repeated(self, name: str) -> InputError:
        return InputError(f"{self.origin.name} has two columns called {name!r}. Rename one.")

    def lacks(self, name: str, fix: str) -> InputError:
        """The error for a column that is not there."""
        return InputError(
            f"{self.origin.name} has no column {name!r}. "
            f"Its columns are: {listing(self.names, 100)}. {fix}"
        )

    def without(self, rows: Bools, noun: str) -> "Table":
        if not rows.any():
            return self
        self.origin.count(rows.sum(), noun, "Left out {}.")
        return self.keep(~rows)

    def keep(self, rows: Bools | Ints) -> "Table":
        origin = self.origin
        origin.rows = origin.rows[rows]
        origin.parts = None if origin.parts is None else origin.parts[rows]
        # One at a time and in place, so that a long table is never held twice.
        for place, column in enumerate(self.columns):
            self.columns[place] = column.take(rows)
        return self


def not_a_table(name: str, what: str) -> InputError:
    return InputError(
        f"{name} is {what}, and not a table that fdbn reads. Save it as CSV, Excel or Parquet."
    )


def require_size(name: str, rows: int, columns: int) -> None:
    limits.require(columns, limits.COLUMNS, f"columns in {name}", "Leave out those not needed.")
    fix = "Use a sample of the episodes."
    limits.require(rows, limits.ROWS, f"rows in {name}", fix)
    limits.require(rows * columns, limits.CELLS, f"cells in {name}", fix)


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, int]:
    """The header's place among a table's first `rows`, and how many `expected` names it holds.

    It is the row with most of those names or, failing any, the first of the usual width.
    """
    wanted = {fold(name) for name in expected}
    widths = [sum(map(bool, map(str.strip, row))) for row in rows]
    usual = np.median([width for width in widths if width] or [0])
    wide = [place for place, width in enumerate(widths) if width >= max(usual, 1)] or [0]
    # A header may be narrower than its rows, if some columns have no name, but a title more so.
    scores = [
        len(wanted.intersection(map(fold, row))) if 2 * width > usual or width > 2 else 0
        for row, width in zip(rows, widths, strict=True)
    ]
    best = max(scores, default=0)
    return (scores.index(best) if best else wide[0]), best


def tidy(origin: Origin, columns: list[Column], keep_rows: bool = False) -> Table:
    """The table without what spreadsheets and exports add to it."""
    table = Table(origin, columns)
    for place, column in enumerate(columns):
        if column.matches("(?s:'.*)").any():
            column = column.respelled(column.values.map(unescape)).trimmed()
        name = unescape(column.name.strip())
        columns[place] = column if name == column.name else replace(column, name=name)
    _drop_unnamed(table)
    if columns and not keep_rows:
        table = table.without(_empty_rows(table), "empty row")
        table = table.without(_header_rows(table), "repeated header")
        table = table.without(_units_row(table), "row of units")
        table = table.without(_total_row(table), "total row")
    origin.decimal = origin.decimal or decimal_mark(table.columns)
    if origin.decimal == ",":
        origin.note("Read the numbers as having a decimal comma.")
    return table


def _drop_unnamed(table: Table) -> None:
    for place, column in enumerate(list(table.columns)):
        if not _UNNAMED.fullmatch(column.name):
            continue
        if table.origin.timeline is None and column.holds_dates:
            table.origin.timeline = "(index)"
            table.columns[table.columns.index(column)] = replace(column, name="(index)")
        else:
            table.columns.remove(column)
            if len(column.values):
                what = "a saved index" if place == 0 else "which has no name"
                table.origin.note(f"Left out column {place + 1}, {what}.")


def _empty_rows(table: Table) -> Bools:
    empty = np.ones(len(table), dtype=bool)
    for column in table.columns:
        empty &= column.codes == MISSING
        if not empty.any():
            break
    return empty


def _header_rows(table: Table) -> Bools:
    """Copies of the header, which are left when files are joined end to end."""
    same = np.full(len(table), len(table.columns) > 2)
    for column in table.columns:
        named = column.matches(re.escape(column.name))
        if not named.any():
            return np.zeros(len(table), dtype=bool)
        same &= column.spread(named, False)
    return same


def _units_row(table: Table) -> Bools:
    """A first row that shares nothing with the rest, and has words where they have numbers."""
    rows = np.zeros(len(table), dtype=bool)
    if len(table) > 5:
        filled = [column for column in table.columns if column.codes[0] != MISSING]
        if all(c.is_text and not re.search(r"\d", c.cell(0)) for c in filled):
            alone = all(column.counts[column.codes[0]] == 1 for column in filled)
            numeric = [c for c in filled if c.matches(r"-?[\d.,]+").sum() == len(c.values) - 1 > 0]
            rows[0] = alone and len(numeric) > 1
    return rows


def _total_row(table: Table) -> Bools:
    """A last row of totals. In a table with no empty cell it could be a state called `total`."""
    rows = np.zeros(len(table), dtype=bool)
    if len(table) > 1:
        filled = [column for column in table.columns if column.codes[-1] != MISSING]
        first = filled[0]
        if fold(first.cell(-1).rstrip(":")) in ("total", "totals", "grandtotal", "sum"):
            alone = first.counts[first.codes[-1]] == 1
            rows[-1] = alone and (len(filled) < len(table.columns) or first.matches(r"\d+").any())
    return rows


def note_heading(origin: Origin, lines: int) -> None:
    if lines:
        origin.note(f"Passed over {counted(lines, 'row')} above the header.")
