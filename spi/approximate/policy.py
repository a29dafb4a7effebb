"""A policy that is computed from the state, since no table could hold it."""

from dataclasses import dataclass

import numpy as np

from fdbn.bellman import greedy
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.policy import Policy
from fdbn.space import Space
from spi.approximate.lookahead import ActionValues
from spi.constraints import Constraint, fill

BATCH_STATES = 2**13


@dataclass(frozen=True, eq=False, repr=False)
class LookaheadPolicy(Policy):
    """The best actions by `q`, within the caps of the `support` if there is one."""

    q: ActionValues
    support: Constraint | None = None
    otherwise: Policy | None = None

    @property
    def space(self) -> Space:  # type: ignore[override]
        return self.q.model.space

    @property
    def actions(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.q.model.actions

    def __repr__(self) -> str:
        return f"<Policy: looks ahead to {len(self.q.basis)} features, {len(self.actions)} actions>"

    def __call__(self, states: Ints) -> Floats:
        batches = np.array_split(states, len(states) // BATCH_STATES + 1)
        return np.concatenate([self.from_q(batch, self.q(batch)) for batch in batches])

    def covers(self, states: Ints) -> Bools:
        return self.support.baseline.covers(states) if self.support else super().covers(states)

    def from_q(self, states: Ints, q: Floats) -> Floats:
        """The probabilities (state, action), for a caller that already has `q` at `states`."""
        return greedy(q) if self.support is None else fill(q, self.support.caps(states))
