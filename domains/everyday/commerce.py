"""Worlds of customers, prices and debts."""

import numpy as np
from scipy.special import expit, softmax

from domains.everyday.parts import Columns, Luck, Move, coefficients, either, rounded
from domains.everyday.process import Process
from fdbn.common.arrays import Floats, Ints


class Retention(Process):
    """Offers keep the unhappy, calls tire people, and leaving ends the episode."""

    actions = ("nothing", "offer", "call")
    episodes, horizon, deadline, trials, settling = 1000, 12, False, 5000, 50
    idle = ("usage", "income", "distance")

    def __init__(self, seed: int = 0) -> None:
        self.hold, self.cheer, self.tiring, self.rebate = coefficients(seed, 1.6, 4, 0.35, 4)
        self.labels = {"plan": ("basic", "plus")}
        self.grid = {"satisfaction": np.linspace(0, 110, 23), "calls": range(5), "plan": [0, 1]}

    def start(self, luck: Luck) -> Columns:
        return {
            "satisfaction": rounded(60 + 14 * luck.normal()),
            "calls": np.zeros(luck.size, dtype=int),
            "plan": luck.pick([0.6, 0.4]),
        }

    def practice(self, state: Columns) -> Floats:
        worry = expit((55 - state["satisfaction"]) / 10)
        offer, call = 0.12 + 0.15 * worry, 0.15 + 0.25 * worry
        return np.column_stack([1 - offer - call, offer, call])

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        offer, call = action == 1, action == 2
        mood = (state["satisfaction"] - 60) / 14
        leaving = expit(
            -2.9 - 0.9 * mood + self.tiring * state["calls"] - self.hold * offer * expit(-3 * mood)
        )
        left = luck.flip(leaving)
        lift = self.cheer * call * (1 - state["calls"])
        changed = {
            "satisfaction": rounded(luck.wander(state["satisfaction"], 58, 14, 0.85) + lift),
            "calls": (state["calls"] + np.where(call, 1, -1 * luck.flip(0.3))).clip(0, 4),
        }
        fee, cost = 5.0 + 3 * state["plan"], self.rebate / 2 * offer + 0.3 * call
        return Move(changed, fee * ~left - cost, fee * (1 - leaving) - cost, left)


class Season(Process):
    """Six weeks to sell a stock, so the right price depends on the time left."""

    actions = ("full", "reduced", "clearance")
    episodes, horizon, trials = 300, 6, 10_000
    idle = ("ambient", "rating")
    prices = (4.0, 3.0, 1.6)

    def __init__(self, seed: int = 0) -> None:
        self.demand = np.array(coefficients(seed, 3.5, 5.5, 18))
        self.grid = {"stock": np.arange(61), "footfall": np.linspace(500, 1500, 5)}

    def start(self, luck: Luck) -> Columns:
        return {
            "stock": rounded(15 + 40 * luck.uniform()),
            "footfall": rounded(1000 + 150 * luck.normal()),
        }

    def practice(self, state: Columns) -> Floats:
        urgency = (state["stock"] - 25) / 25 + 0.6 * (state["step"] - 3.5)
        return softmax(np.outer(urgency, range(3)), axis=1)

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        demand = self.demand[action] * state["footfall"] / 1000
        sold = rounded(demand + demand**0.5 * luck.normal()).clip(0, state["stock"])
        footfall = luck.wander(state["footfall"], 1000, 150, 0.7)
        changed = {"stock": state["stock"] - sold, "footfall": rounded(footfall)}
        takings = sold * np.take(self.prices, action)
        return Move(changed, takings, takings, changed["stock"] == 0)


class Arrears(Process):
    """Discrete and randomised. Contact has a weak effect, and a payment moves several variables."""

    actions = ("nothing", "letter", "call")
    episodes, horizon, deadline, trials, settling = 8000, 6, False, 20_000, 30

    def __init__(self, seed: int = 0) -> None:
        letter, call, self.habit, self.slide = coefficients(seed, 0.05, 0.14, 0.6, 0.25)
        self.nudges = np.array([0, letter, call])
        self.labels = {"paid": ("no", "yes"), "employed": ("no", "yes"), "region": tuple("NESW")}
        self.grid = {"behind": range(6), "owed": range(9), "paid": [0, 1], "employed": [0, 1]}

    def start(self, luck: Luck) -> Columns:
        return {
            "behind": 1 + luck.pick([0.5, 0.3, 0.2]),
            "owed": 3 + luck.pick([1 / 6] * 6),
            "paid": luck.pick([0.7, 0.3]),
            "employed": luck.pick([0.3, 0.7]),
            "region": luck.pick([0.25] * 4),
        }

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        means = self.habit * state["paid"] + 0.7 * state["employed"] - self.slide * state["behind"]
        paying = expit(means + self.nudges[action] - 0.5)
        paid = luck.flip(paying).astype(int)
        behind, owed = state["behind"] + 1 - 2 * paid, (state["owed"] - paid).clip(0)
        changed = {
            "behind": behind.clip(0, 5),
            "owed": owed,
            "paid": paid,
            "employed": state["employed"] ^ luck.flip(0.04),
        }
        cost = np.take([0.0, 1.0, 3.0], action)
        return Move(changed, 400 * paid - cost, 400 * paying - cost, (owed == 0) | (behind >= 5))


class Arms(Process):
    """Each unit keeps one arm, the arm does nothing, and units differ."""

    actions = ("control", "variant")
    episodes, horizon, deadline, trials, settling = 100, 20, False, 1000, 20
    idle = ("visits", "rating")

    def __init__(self, seed: int = 0) -> None:
        self.spread, self.noise = coefficients(seed, 1, 1)
        self.labels = {"device": ("desktop", "phone"), "day": ("quiet", "busy")}

    def start(self, luck: Luck) -> Columns:
        return {
            "device": luck.pick([0.4, 0.6]),
            "day": luck.pick([0.7, 0.3]),
            "_arm": luck.pick([0.5, 0.5]),
            "_level": self.spread * luck.normal(),
        }

    def informed_practice(self, state: Columns) -> Floats:
        return either(state["_arm"].astype(float))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        spent = 6 + state["_level"] + 0.5 * state["day"]
        return Move({"day": luck.pick([0.7, 0.3])}, spent + self.noise * luck.normal(), spent)

    def ideal(self, state: Columns) -> Ints:
        return np.zeros_like(state["step"])
