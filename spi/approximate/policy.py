"""A policy that is computed from the state, since no table could hold it."""

from dataclasses import dataclass

import numpy as np

from fdbn.arrays import Bools, Floats, Ints
from fdbn.bellman import greedy
from fdbn.policy import Policy
from fdbn.space import Space
from spi.approximate.lookahead import ActionValues
from spi.methods import fill
from spi.safety.support import Support

BATCH_STATES = 2**13


def advantages(q: Floats, baseline: Floats) -> Floats:
    """How far each action (state, action) is ahead of the baseline's mix."""
    return q - np.einsum("sa,sa->s", baseline, q)[:, None]


@dataclass(frozen=True, eq=False, repr=False)
class LookaheadPolicy(Policy):
    """The best actions by `q`, within the caps of the `support` if there is one.

    `shift` and `log_spread` (feature, action) give the mean and the standard deviation of the error
    in q's advantages. An action may gain probability only if it is `caution` deviations ahead.
    """

    q: ActionValues
    support: Support | None = None
    shift: Floats | None = None
    log_spread: Floats | None = None
    caution: float = 0.0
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
        return np.concatenate([self.given(batch, self.q(batch)) for batch in batches])

    def covers(self, states: Ints) -> Bools:
        return (self.support.baseline if self.support else super()).covers(states)

    def given(self, states: Ints, q: Floats) -> Floats:
        """The probabilities (state, action), for a caller that already has `q` at `states`."""
        if self.support is None:
            return greedy(q)
        caps = self.support.caps(states)
        if self.shift is not None:
            q, spread = self.doubted(states, q)
            if self.caution:
                baseline = self.support.baseline(states)
                caps = np.where(advantages(q, baseline) > self.caution * spread, caps, baseline)
        return fill(q, caps)

    def doubted(self, states: Ints, q: Floats) -> tuple[Floats, Floats]:
        """`q` with its mean error, and the error's standard deviation (state, action)."""
        features = self.q.basis(states).T
        return q + features @ self.shift, np.exp(features @ self.log_spread)
