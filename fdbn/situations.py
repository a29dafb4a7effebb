"""All that a policy may look at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.space import Space


@dataclass(frozen=True, eq=False)
class Situations:
    """States as `codes` and as `values` (row, variable), and the `time` (row,) of each.

    `values` are as `Space.values` gives them. `time` counts the steps on the log's clock from 0,
    and is -1 if it is not known.
    """

    codes: Ints
    values: Floats
    time: Ints

    @classmethod
    def of(cls, space: Space, codes: Ints, time: Ints | int = 0) -> "Situations":
        """From codes alone, so a bin stands for its middle."""
        return cls(codes, space.values(codes, {}), np.broadcast_to(time, len(codes)))

    @classmethod
    def joined(cls, parts: Sequence["Situations"]) -> "Situations":
        return cls(
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.time for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.codes)

    def table(self, width: int) -> Floats:
        """The values (row, column) and, if there is room in `width` columns, the time."""
        return (
            np.column_stack([self.values, self.time])
            if width > self.values.shape[1]
            else self.values
        )

    def take(self, rows: Ints | Bools | slice) -> "Situations":
        return Situations(self.codes[rows], self.values[rows], self.time[rows])
