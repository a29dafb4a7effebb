"""A policy that is computed from the state, since no table could hold it."""

from dataclasses import dataclass

import numpy as np

from fdbn.bellman import greedy
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.policy import Policy
from fdbn.space import Space
from spi.approximate.lookahead import ActionValues
from spi.methods import fill
from spi.safety.hint import Hint, advantages
from spi.safety.support import Support

BATCH_STATES = 2**13


@dataclass(frozen=True, eq=False)
class Doubts:
    """The error in Q's advantages: its mean `shift` and `log_spread`, both (feature, action)."""

    shift: Floats
    log_spread: Floats
    hint: Hint

    def advantages(self, features: Floats, q: Floats, baseline: Floats) -> tuple[Floats, Floats]:
        """The posterior mean and standard deviation (state, action) of the advantages."""
        mean = advantages(q + features.T @ self.shift, baseline)
        return mean, np.exp(features.T @ self.log_spread)


@dataclass(frozen=True, eq=False, repr=False)
class LookaheadPolicy(Policy):
    """The best actions by `q`, within the caps of the `support` if there is one.

    With `doubts`, an action may gain probability only if it is `caution` deviations ahead.
    """

    q: ActionValues
    support: Support | None = None
    doubts: Doubts | None = None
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
        return self.support.baseline.covers(states) if self.support else super().covers(states)

    def given(self, states: Ints, q: Floats) -> Floats:
        """The probabilities (state, action), for a caller that already has `q` at `states`."""
        if self.support is None:
            return greedy(q)
        caps = self.support.caps(states)
        if self.doubts is not None:
            baseline = self.support.baseline(states)
            mean, spread = self.doubts.advantages(self.q.basis(states), q, baseline)
            q = mean + self.doubts.hint.shift(mean, spread, baseline)
            if self.caution:
                caps = np.where(q > self.caution * spread, caps, baseline)
        return fill(q, caps)
