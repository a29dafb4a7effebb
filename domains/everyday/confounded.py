"""Worlds where something unlogged moves each decision's odds by a known factor.

They sit on the edge of the marginal sensitivity model. With e the chance of treatment given the
logged state, a hunch that is drawn afresh at each step multiplies e's odds by G or by 1/G. It is
favourable with chance (1 + (G − 1) e) / (G + 1), which keeps the mean chance at e.
"""

import numpy as np
from scipy.special import expit, logit

from domains.everyday.parts import Columns, Luck, Move, coefficients, either, rounded
from domains.everyday.process import Process
from fdbn.common.arrays import Floats, Ints
from fdbn.common.settings import number
from fdbn.errors import InputError


class FollowUp(Process):
    """Six visits. Those who look well are treated, so treatment seems to help.

    `hidden_odds` is G, and `effect` what treatment truly adds to the reward.
    """

    actions = ("wait", "treat")
    episodes, horizon = 600, 6
    idle = ("pulse", "sodium", "height")

    def __init__(self, seed: int = 0, hidden_odds: float = 2, effect: float = -0.1) -> None:
        if number("hidden_odds", hidden_odds) < 1:
            raise InputError(f"hidden_odds is {hidden_odds}. It must be at least 1.")
        self.hidden_odds, self.effect = hidden_odds, effect
        self.keenness, self.insight = coefficients(seed, 0.7, 1.5)

    def start(self, luck: Luck) -> Columns:
        return self._visit(50 + 10 * luck.normal(), luck)

    def _visit(self, score: Floats, luck: Luck) -> Columns:
        state = {"score": rounded(score, 1)}
        return state | {"_hunch": luck.flip(self._favourable(state))}

    def _favourable(self, state: Columns) -> Floats:
        return (1 + (self.hidden_odds - 1) * self.practice(state)[:, 1]) / (self.hidden_odds + 1)

    def practice(self, state: Columns) -> Floats:
        return either(expit(self.keenness * (state["score"] - 53) / 10))

    def informed_practice(self, state: Columns) -> Floats:
        shift = np.where(state["_hunch"], 1, -1) * np.log(self.hidden_odds)
        return either(expit(logit(self.practice(state)[:, 1]) + shift))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        surprise = self.insight * (state["_hunch"] - self._favourable(state))
        health = 3 - (state["score"] - 50) / 20 + self.effect * action
        score = luck.wander(state["score"], 50, 10, 0.7) - 2 * surprise
        return Move(self._visit(score, luck), health + surprise + 0.5 * luck.normal(), health)

    def ideal(self, state: Columns) -> Ints:
        return np.full(len(state["step"]), int(self.effect > 0))


class Referral(FollowUp):
    """`FollowUp` with one visit."""

    episodes, horizon, panel, trials = 3000, 1, True, 20_000
