"""The action column, which may be several columns taken together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fdbn import binning, limits
from fdbn.errors import InputError, listing, typed
from fdbn.reading.guessing.columns import is_dose
from fdbn.reading.log.bins import Request
from fdbn.reading.log.course import Course
from fdbn.reading.tables.column import TEXT, Column, small
from fdbn.reading.tables.numbers import numbers, without_gap_words
from fdbn.reading.variables import encode, labels_of, require_few, unite
from fdbn.space import MISSING


def binned_action(column: Column, requests: dict[str, Request]) -> Column:
    """An action column with a number's bins for its labels, if the user asked for that."""
    request = requests.get(column.name)
    if request is None:
        if column.name not in requests and is_dose(column):
            raise InputError(
                f"{column.origin.name}: the action {column.name!r} is a number with "
                f"{len(column.values):,} values, too many to judge each. Group them, as in "
                f"--bins {typed(column.name)}=3, or keep them all with "
                f"--bins {typed(column.name)}=none."
            )
        return column
    column = without_gap_words(column)
    values = numbers(column)
    if isinstance(request, int):
        request = binning.quantile_edges(np.repeat(values, column.counts), request)
    variable = binning.binned(column.name, request)
    column.origin.note(f"Binned the action {column.name!r}: {listing(variable.labels, 20)}.")
    labels = pd.Index(variable.labels, dtype=TEXT)
    return Column(column.name, encode(column, variable), labels, column.origin, True).take(
        slice(None)
    )


def with_empty_named(action: Column, label: str, course: Course, panel: bool) -> Column:
    """The action with `label` in its empty cells, but for a panel's last rows with no reward."""
    closes = np.roll(course.first, -1) & ~course.first & np.isnan(course.written) & panel
    codes = action.codes.astype(np.int16)
    codes[course.order.rows[~course.acted & ~closes]] = len(action.values)
    values = pd.Index([*labels_of(action), label], dtype=TEXT)
    return replace(action, codes=codes, values=values).respelled(values).take(slice(None))


def joined(parts: Sequence[Column]) -> Column:
    """Several action columns as one, with labels such as `on+high`. One empty part empties it."""
    for part in parts:
        fix = "Name the right column with --action, or group a number with --bins."
        require_few(part, limits.ACTIONS, "distinct actions", fix)
    if len(parts) == 1:
        return parts[0]
    variables = [unite(part.name, [part], []) for part in parts]
    codes = pd.DataFrame({i: encode(p, variables[i]) for i, p in enumerate(parts)})
    groups = codes.groupby(list(codes.columns))
    keys = groups.size().index.to_list()
    texts = [
        None
        if MISSING in key
        else "+".join(v.labels[c] for v, c in zip(variables, key, strict=True))
        for key in keys
    ]
    name, whole = "+".join(part.name for part in parts), [text for text in texts if text]
    if len(set(whole)) < len(whole):
        raise InputError(f"Two combinations of {name} read alike. Take the + out of their labels.")
    column = Column(
        name, small(groups.ngroup(), len(keys)), pd.RangeIndex(len(keys)), parts[0].origin
    )
    return joined([column.respelled(pd.Index(texts, dtype=TEXT))])
