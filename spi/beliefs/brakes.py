"""Where an action drives a number out of the range that the log shows.

With no deadline a policy could go on that way for ever, and a fit would take the edge of the log
for the worst that can happen. So the action is closed a little inside the edge, where today's
practice still has data on the way back.
"""

from dataclasses import dataclass

import numpy as np

from fdbn.binning import roundest
from fdbn.common.arrays import Bools
from fdbn.conditions import Condition
from fdbn.situations import Situations
from fdbn.space import Space
from spi.beliefs.decisions import Decisions

# The edge is this share of the rows, or this many. An action moves outwards there by this z.
EDGE, EDGE_ROWS, OUTWARDS = 0.01, 40, 3


@dataclass(frozen=True, eq=False)
class Brake:
    """`actions` (action,) are closed where `side` times the `variable` is above `edge`."""

    variable: int
    side: int
    edge: float
    actions: Bools

    def closes(self, situations: Situations) -> Bools:
        """(row, action)."""
        return np.outer(self.side * situations.values[:, self.variable] > self.edge, self.actions)

    def condition(self, space: Space) -> Condition:
        name = space.names[self.variable].replace('"', '""')
        return Condition.parse(f'"{name}" {"<>"[self.side > 0]} {self.side * self.edge}', space)


def braked(opens: Bools, brakes: tuple[Brake, ...], situations: Situations) -> Bools:
    """What is left of `opens` (row, action)."""
    for brake in brakes:
        opens = opens & ~brake.closes(situations)
    return opens


def brakes_of(sample: Decisions, space: Space, actions: int) -> tuple[Brake, ...]:
    found, values = [], sample.situations.values
    share = min(max(EDGE, EDGE_ROWS / len(sample)), 0.1)
    for x in (x for x, variable in enumerate(space.variables) if variable.edges is not None):
        for side in (1, -1):
            now, later = side * values[: len(sample), x], side * values[sample.after, x]
            low, near, high = np.nanquantile(now, 1 - share * np.array([1.25, 1, 0.75])).tolist()
            edge = roundest(near, low, high) if low < high else near
            rows = (now > edge) & (sample.going > 0) & ~np.isnan(later)
            signs, taken = np.sign(later - now)[rows], sample.action[rows]
            outwards, moved = (np.bincount(taken, part, actions) for part in (signs, signs**2))
            if (closed := outwards > OUTWARDS * moved**0.5).any():
                found.append(Brake(x, side, edge, closed))
    return tuple(found)
