"""What the guesses share: their thresholds, and views of a column's cells."""

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints
from fdbn.labels import label_key
from fdbn.reading.log.course import Course
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import parse
from fdbn.space import MISSING

# The chance that one test raises a question about a clean log.
LEVEL = 0.001
# Up to this many different values, a column is one of labels.
FEW_VALUES = 24
# The most rows that a guess looks at.
SAMPLE = 200_000


def keys(column: Column, rows: Ints) -> Floats:
    """A number for each cell, which is equal for equal cells of any column. NaN if it is empty."""
    codes = column.codes[rows]
    if column.values.dtype.kind in "biuf" and len(column.values):
        return np.where(codes == MISSING, np.nan, column.values.to_numpy()[codes].astype(float))
    codes, used = pd.factorize(codes)
    texts = pd.Index(list(map(label_key, column.values[used[used != MISSING]])), dtype=object)
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(dtype=float)
    found = np.where(np.isnan(numbers), pd.util.hash_array(texts.to_numpy()), numbers)
    each = np.full(len(used), np.nan)
    each[used != MISSING] = found
    return each[codes]


def levels(column: Column, rows: Ints) -> tuple[Ints, list[str]]:
    """The cells in a few groups, with their names: labels, ranges, or the commonest labels."""
    codes = column.codes[rows]
    if len(column.values) <= FEW_VALUES:
        return codes, [repr(text) for text in column.texts]
    numbers = parse(column)
    if np.isfinite(numbers).mean() > 0.9:
        cells = np.append(numbers, np.nan)[codes]
        known = np.isfinite(cells)
        edges = np.unique(
            np.quantile(cells[known] if known.any() else 0, (0.05, 0.25, 0.5, 0.75, 0.95))
        )
        names = [f"up to {edges[0]:.4g}", *(f"from {edge:.4g}" for edge in edges)]
        return np.where(known, np.searchsorted(edges, cells), MISSING), names
    common = np.argsort(-column.counts)[:FEW_VALUES]
    groups = np.full(len(column.values) + 1, MISSING)
    groups[common] = np.arange(len(common))
    return groups[codes], [repr(str(value)) for value in column.values[common]]


def is_fixed(column: Column, course: Course) -> bool:
    """Whether a column never changes within a run."""
    for size in (500, SAMPLE):  # Most columns change within the first rows.
        codes = column.codes[course.order.rows[:size]]
        known = codes != MISSING
        if ((np.diff(codes[known]) != 0) & (np.diff(course.run[:size][known]) == 0)).any():
            return False
    return True
