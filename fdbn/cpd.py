"""One variable's conditional distribution under one action: the planner's factor."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.space import Space


class Doubt(IntEnum):
    """Why a learner does not know a row: the papers' ⊥, with its reason."""

    NONE = 0
    FEW_DATA = 1
    DISAGREEMENT = 2


@dataclass(frozen=True, eq=False)
class CPD:
    """P(next value of `variable` | `parents`).

    `parents` are ascending slots (see `fdbn.space`), so a slot past the last variable is a
    same-slice arc: that is how variables that move together are joined. `table` (row, value) is the
    best estimate, and has a distribution in every row. The rest is a learner's evidence, absent
    from a CPD that is taken as true:

    - `counts` (row, value): the transitions behind each row.
    - `doubt` (row,): a `Doubt` per row.
    - `candidates`: the parent sets still in play.
    - `arcs` (slot,): the probability that each slot is a parent.
    - `history`: (transitions seen, candidates left) each time that some were eliminated.
    """

    variable: int
    parents: tuple[int, ...]
    table: Floats
    counts: Ints | None = None
    doubt: Ints | None = None
    candidates: tuple[tuple[int, ...], ...] | None = None
    arcs: Floats | None = None
    history: tuple[tuple[int, int], ...] = ()

    @property
    def known(self) -> Bools:
        """The KWIK answer for each row."""
        if self.doubt is None:
            return np.ones(len(self.table), dtype=bool)
        return self.doubt == Doubt.NONE


def table_shape(space: Space, variable: int, parents: tuple[int, ...]) -> tuple[int, int]:
    """The shape of a CPD's table, refused if it is too large to hold."""
    rows, values = space.count(parents), space.sizes[variable]
    limits.require(
        rows * values,
        limits.CPD_CELLS,
        f"cells in the table of {space.names[variable]!r} given {len(parents)} parents",
        "Use fewer parents or fewer values, or the default learner.",
    )
    return rows, values
