"""The recipe that makes a planned policy careful, and the policy that applies it in any state."""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.model import Model
from fdbn.rewards import Term
from fdbn.space import Space
from spi.approximate.policy import LookaheadPolicy
from spi.constraints import fill
from spi.evaluation.simulated import doubted
from spi.improvement.hint import Hint

# An action may gain probability only if it beats the baseline by this many standard deviations.
CAUTION = (0.0, 0.5, 1.5)
HEDGE = 0.2


def narrowed(
    caps: Floats, baseline: Floats, mean: Floats, spread: Floats, caution: float
) -> Floats:
    """`caps` for the actions whose advantage is `caution` spreads ahead, else the `baseline`."""
    return np.where(mean > caution * spread, caps, baseline) if caution else caps


def untried_rows(model: Model) -> tuple[Term, ...]:
    """Tables that mark the rows of `model` with no data behind them."""
    space, terms = model.space, []
    for groups in model.groups:
        for cpd, actions in groups.items():
            now = tuple(slot for slot in cpd.parents if slot < len(space))
            if cpd.counts is not None:
                table = np.zeros((len(model.actions), space.count(now)), dtype=bool)
                table[actions] = ~cpd.counts.reshape(space.count(now), -1).any(axis=1)
                terms += [Term(now, table.astype(np.float16))] * bool(table.any())
    return tuple(terms)


def hedged(
    chances: Floats, baseline: Floats, untried: tuple[Term, ...], space: Space, states: Ints
) -> Floats:
    """A move that was never tried may go nowhere, and a sure choice would repeat it for ever."""
    blind: Bools = np.zeros(baseline.shape, dtype=bool)
    for term in untried:
        blind |= term.table.T[space.rows(term.slots, states)] > 0
    return chances + HEDGE * (chances * blind).sum(axis=-1, keepdims=True) * (baseline - chances)


@dataclass(frozen=True, eq=False)
class Doubts:
    """The error in Q's advantages: its mean `shift` and `log_spread`, both (feature, action)."""

    shift: Floats
    log_spread: Floats
    hint: Hint


@dataclass(frozen=True, eq=False, repr=False)
class CautiousPolicy(LookaheadPolicy):
    """A lookahead that allows for its `doubts`, with some `caution`, and hedges `untried` moves."""

    doubts: Doubts | None = None
    caution: float = 0.0
    untried: tuple[Term, ...] = ()

    def from_q(self, states: Ints, q: Floats) -> Floats:
        if self.support is None or self.doubts is None:
            return super().from_q(states, q)
        baseline, doubts = self.support.baseline(states), self.doubts
        mean, spread = doubted(self.q.basis(states), q, baseline, doubts.shift, doubts.log_spread)
        mean += doubts.hint.shift(mean, spread, baseline)
        caps = narrowed(self.support.caps(states), baseline, mean, spread, self.caution)
        return hedged(fill(mean, caps), baseline, self.untried, self.space, states)
