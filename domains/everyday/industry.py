"""Worlds of machines and their operators."""

import numpy as np
from scipy.special import expit

from domains.everyday.parts import Columns, Luck, Move, coefficients, either, rounded
from domains.everyday.process import Process
from fdbn.common.arrays import Bools, Floats, Ints


class Wear(Process):
    """A sensor drifts up, failure is rare and dear, and crews service too early."""

    actions = ("run", "service")
    episodes, horizon, deadline, trials = 200, 30, False, 1500
    idle = ("humidity", "ambient", "voltage")

    def __init__(self, seed: int = 0) -> None:
        self.drift, self.failure, self.haste, limit = coefficients(seed, 0.35, 8, 0.35, 2)
        self.limit = 5.5 + limit
        self.grid = {"vibration": np.linspace(1, 11, 51), "load": [40, 70, 100]}

    def start(self, luck: Luck) -> Columns:
        return {
            "vibration": rounded(2 + 2 * luck.uniform(), 2),
            "load": rounded(70 + 10 * luck.normal()),
        }

    def practice(self, state: Columns) -> Floats:
        return either(0.02 + self.haste * expit(2.5 * (state["vibration"] - 3.2)))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        risk = (1 - action) * expit(1.6 * (state["vibration"] - self.limit))
        failed = luck.flip(risk)
        worn = state["vibration"] + self.drift * state["load"] / 70
        vibration = np.where(failed | (action == 1), 2, worn) + 0.15 * luck.normal()
        load = luck.wander(state["load"], 70, 10, 0.7)
        changed = {"vibration": rounded(vibration, 2), "load": rounded(load)}
        return Move(
            changed,
            1 - 1.5 * action - self.failure * failed,
            1 - 1.5 * action - self.failure * risk,
        )


class RedLine(Process):
    """Boosting pays, but is ruinous past a slanted line that operators never cross."""

    actions = ("steady", "boost")
    episodes, horizon = 300, 10
    idle = ("humidity", "flow", "voltage")

    def __init__(self, seed: int = 0) -> None:
        self.bonus, self.ruin, self.slant, self.line = coefficients(seed, 0.35, 6, 0.8, 0.85)

    def start(self, luck: Luck) -> Columns:
        return {
            "heat": rounded(340 + 15 * luck.normal(), 1),
            "pressure": rounded(12 + 1.5 * luck.normal(), 2),
        }

    def ideal(self, state: Columns) -> Bools:
        heat, pressure = (state["heat"] - 340) / 15, (state["pressure"] - 12) / 1.5
        return np.cos(self.slant) * heat + np.sin(self.slant) * pressure < self.line

    def practice(self, state: Columns) -> Floats:
        return either(0.45 * self.ideal(state))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        output = 2 + 0.2 * (state["heat"] - 340) / 15
        output += action * np.where(self.ideal(state), self.bonus, -self.ruin)
        changed = {
            "heat": rounded(luck.wander(state["heat"], 340, 15, 0.6), 1),
            "pressure": rounded(luck.wander(state["pressure"], 12, 1.5, 0.6), 2),
        }
        return Move(changed, output + 0.5 * luck.normal(), output)


class Expert(Process):
    """Operators already follow a pattern that no sum of curves describes."""

    actions = ("slow", "fast")
    episodes, horizon = 1000, 8
    idle = ("ambient", "flow", "acidity", "voltage")

    def __init__(self, seed: int = 0) -> None:
        self.stake, self.skill, self.ease, self.noise = coefficients(seed, 0.5, 8, 0.5, 1.5)

    def start(self, luck: Luck) -> Columns:
        return {
            "moisture": rounded(22 + 4 * luck.normal(), 1),
            "grain": rounded(480 + 60 * luck.normal()),
        }

    def _pattern(self, state: Columns) -> Floats:
        return (state["moisture"] - 22) / 4 * (state["grain"] - 480) / 60

    def practice(self, state: Columns) -> Floats:
        return either(0.04 + 0.92 * expit(self.skill * self._pattern(state)))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        pattern = np.tanh(3 * self._pattern(state))
        quality = 5 + (self.stake * (action - 0.5) + self.ease) * pattern
        return Move(self.start(luck), quality + self.noise * luck.normal(), quality)

    def ideal(self, state: Columns) -> Bools:
        return self._pattern(state) > 0
