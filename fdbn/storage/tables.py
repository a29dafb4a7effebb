"""Writing tables that a spreadsheet opens safely and that our readers read back unchanged."""

from os import PathLike
from typing import IO

import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.common.files import replacing
from fdbn.labels import escape
from fdbn.rewards import Rewards
from fdbn.space import CODE, Space, Variable


def write_csv(frame: pd.DataFrame, target: str | PathLike[str] | IO[str]) -> None:
    """Write `frame`, without its index, to a stream, or whole or not at all to a path."""
    safe, texts = _escaped(frame)
    # Python quotes a carriage return only if lines end with one.
    ending = "\r\n" if any("\r" in text for text in texts) else "\n"
    if isinstance(target, str | PathLike):
        with replacing(target) as draft:
            safe.to_csv(draft, index=False, lineterminator=ending)
    else:
        safe.to_csv(target, index=False, lineterminator=ending)


def _escaped(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The table with no cell that starts a formula, and the texts in it."""
    seen = [escape(str(name)) for name in frame.columns]
    safe = frame.set_axis(list(seen), axis=1)
    for place, kind in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            codes, values = pd.factorize(frame.iloc[:, place])
            texts = [*(escape(str(value)) for value in values), ""]
            safe.isetitem(place, np.array(texts, dtype=object)[codes])
            seen += texts
    return safe, seen


def reward_tables(rewards: Rewards, space: Space, actions: tuple[str, ...]) -> pd.DataFrame:
    """One reward table that holds all of `rewards`, over the columns that any part depends on."""
    parts = (*rewards.terms, *rewards.ends)
    slots = sorted({slot for part in parts for slot in part.slots})
    by_action = not slots or any(len(part.table) > 1 for part in parts)
    repeats = len(actions) if by_action else 1
    limits.require(
        space.count(slots) * repeats,
        limits.REWARD_CELLS,
        "rows in the reward table",
        "Use fewer variables, or one table for each part of the reward.",
    )
    keys = np.repeat(space.combinations(slots), repeats, axis=0)
    taken = np.tile(np.arange(repeats), space.count(slots))
    codes = np.zeros((len(keys), 2 * len(space)), dtype=CODE)
    codes[:, slots] = keys
    frame = space.frame(keys, slots)
    if by_action:
        frame["action"] = np.array(Variable("action", actions).values)[taken]
    frame["reward"] = rewards.paid(space, codes, taken)
    if rewards.ends:
        ends = 1 - rewards.survival(space, codes, taken)
        frame["terminated"] = ends.astype(int) if np.isin(ends, (0, 1)).all() else ends
    return frame
