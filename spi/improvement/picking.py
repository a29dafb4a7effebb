"""From each action's lead over today's practice to a choice, within support and limits."""

from dataclasses import dataclass, replace

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from spi.improvement.budget import CEILING, Bid, within_caps


@dataclass(frozen=True, eq=False)
class Leads:
    """By (row, action): the `lead` over `today`'s mix, its `spread`, and what is allowed."""

    today: Floats
    lead: Floats
    spread: Floats
    opens: Bools
    forbidden: Bools


@dataclass(frozen=True, eq=False)
class Picker:
    """Takes the best lead less `caution` spreads, or defers if none is above 0.

    Under caps, each of `parts` of the decisions goes by its own row of `prices` (part, action). A
    closed action costs `closed`, so only a limit can force one.
    """

    caution: float
    closed: float
    prices: Floats
    parts: Floats

    def __call__(self, leads: Leads) -> Floats:
        """The chances (row, action)."""
        scores, chances = self._scores(leads), np.zeros((len(leads.lead), len(self.prices.T) + 1))
        for prices, part in zip(self.prices, self.parts, strict=True):
            chances[np.arange(len(scores)), _best(scores, leads.today, prices)] += part
        return chances[:, 1:]

    def _scores(self, leads: Leads) -> Floats:
        """Deferring comes first. A ban rules it out, as today's practice might break that."""
        scores = np.where(
            leads.opens, leads.lead - self.caution * leads.spread, self.closed * (leads.today - 2)
        )
        options = np.column_stack([leads.forbidden.any(axis=1), leads.forbidden])
        return np.where(options, -np.inf, np.column_stack([0 * scores[:, 0], scores]))

    def capped(
        self, leads: Leads, visits: Floats, shares: Floats, paid: Floats
    ) -> tuple["Picker", Floats]:
        """The picker that keeps to `shares` of the `visits` (row,), and the actions' whole prices.

        The leads already allow for prices of `paid` (action,).
        """
        scores, rows = self._scores(leads), np.arange(len(visits))
        worth = scores + np.column_stack([leads.today @ paid, np.tile(paid, (len(rows), 1))])

        def best_at(prices: Floats) -> Bid[Floats]:
            picks = _best(scores, leads.today, prices - paid)
            uses = (
                np.bincount(picks, visits, len(paid) + 1)[1:]
                + (visits * (picks == 0)) @ leads.today
            )
            return Bid(prices - paid, float(visits @ worth[rows, picks]), uses)

        mix, prices = within_caps(best_at, shares, CEILING * self.closed)
        parts, plans = map(np.array, zip(*mix, strict=True))
        return replace(self, prices=plans, parts=parts / parts.sum()), prices


def _best(scores: Floats, today: Floats, prices: Floats) -> Ints:
    costs = (
        np.column_stack([today @ prices, np.tile(prices, (len(today), 1))]) if prices.any() else 0
    )
    return (scores - costs).argmax(axis=1)
