"""The action column, which may be several columns taken together."""

from collections.abc import Sequence

import pandas as pd

from fdbn import limits
from fdbn.errors import InputError
from fdbn.reading.tables.column import TEXT, Column, small
from fdbn.reading.variables import encode, require_few, unite
from fdbn.space import MISSING


def joined(parts: Sequence[Column]) -> Column:
    """Several action columns as one, with labels such as `on+high`. One empty part empties it."""
    for part in parts:
        fix = "Name the right column with --action, or group the actions into a few levels."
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
