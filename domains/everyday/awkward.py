"""Worlds built to break a method that regresses, weights and takes normal intervals."""

import numpy as np
from scipy.special import expit, softmax

from domains.everyday.parts import Columns, Luck, Move, coefficients, either, rounded
from domains.everyday.process import Process
from fdbn.common.arrays import Bools, Floats, Ints


class Claims(Process):
    """Skipping an audit saves a little, and on large claims risks a rare, heavy-tailed loss."""

    actions = ("audit", "skip")
    episodes, horizon = 500, 4
    idle = ("income", "distance", "rating")

    def __init__(self, seed: int = 0) -> None:
        self.fee, self.fraud, self.loss = coefficients(seed, 1, 0.02, 90)

    def start(self, luck: Luck) -> Columns:
        return {"amount": rounded(2000 * np.exp(0.7 * luck.normal()))}

    def practice(self, state: Columns) -> Floats:
        return either(0.1 + 0.5 * expit(-2 * np.log(state["amount"] / 2000)))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        exposed, fee = action * self.loss * state["amount"] / 4000, self.fee * (1 - action)
        lost = exposed * luck.flip(self.fraud) * np.exp(1.2 * luck.normal() - 0.72)
        reward = 3 - fee - lost + 0.5 * luck.normal()
        return Move(self.start(luck), reward, 3 - fee - exposed * self.fraud)

    def ideal(self, state: Columns) -> Bools:
        return self.fraud * self.loss * state["amount"] / 4000 < self.fee


class Upsell(Process):
    """A rare offer goes to those whom a product of three numbers marks as good customers."""

    actions = ("nothing", "offer")
    episodes, horizon, panel = 1000, 5, True
    idle = ("income", "distance", "rating", "visits")

    def __init__(self, seed: int = 0) -> None:
        self.insight, self.worth, self.annoyance = coefficients(seed, 2.5, 1.5, 0.25)

    def start(self, luck: Luck) -> Columns:
        return {
            "basket": rounded(80 + 15 * luck.normal(), 2),
            "recency": rounded(45 + 10 * luck.normal()),
            "breadth": rounded(6 + luck.normal(), 1),
        }

    def _promise(self, state: Columns) -> Floats:
        product = (state["basket"] - 80) / 15 * (state["recency"] - 45) / 10
        return np.tanh(product * (state["breadth"] - 6))

    def practice(self, state: Columns) -> Floats:
        return either(expit(self.insight * self._promise(state) - 3.3))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        spent = 4 + self.worth * self._promise(state) - self.annoyance * action
        return Move(self.start(luck), spent + luck.normal(), spent)

    def ideal(self, state: Columns) -> Ints:
        return np.zeros_like(state["step"])


class Guideline(Process):
    """Practice keeps to a threshold 98 times in 100. It is too high, and risk jumps there."""

    actions = ("watch", "treat")
    episodes, horizon = 600, 8
    idle = ("pulse", "sodium", "height")

    def __init__(self, seed: int = 0) -> None:
        self.benefit, self.jump, gap = coefficients(seed, 0.7, 0.5, 12)
        self.even = 140 - gap

    def start(self, luck: Luck) -> Columns:
        return {"systolic": rounded(132 + 14 * luck.normal())}

    def practice(self, state: Columns) -> Floats:
        return either(np.where(state["systolic"] >= 140, 0.98, 0.02))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        pressure = state["systolic"]
        health = 3 - (pressure - 132) / 25 - self.jump * (pressure >= 140)
        health += action * self.benefit * np.minimum((pressure - self.even) / 10, 1)
        changed = {"systolic": rounded(luck.wander(pressure, 132, 14, 0.7))}
        return Move(changed, health + luck.normal(), health)

    def ideal(self, state: Columns) -> Bools:
        return state["systolic"] > self.even


class Rollout(Process):
    """A feature is used more at each step, while sales rise for other reasons."""

    actions = ("old", "new")
    episodes, horizon, deadline, trials, settling = 200, 20, False, 1000, 60
    idle = ("visits", "usage", "rating")

    def __init__(self, seed: int = 0) -> None:
        self.growth, self.pace, self.drag, self.fit = coefficients(seed, 2, 0.4, 0.25, 0.3)

    def start(self, luck: Luck) -> Columns:
        return {"screen": rounded(11 + 2.5 * luck.normal(), 1)}

    def _effect(self, state: Columns) -> Floats:
        return self.fit * (state["screen"] - 11) / 2.5 - self.drag

    def practice(self, state: Columns) -> Floats:
        return either(0.05 + 0.8 * expit(self.pace * (state["step"] - 10)))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        sales = 5 + self.growth * np.minimum(state["step"] / 20, 1) + action * self._effect(state)
        return Move(self.start(luck), sales + luck.normal(), sales)

    def ideal(self, state: Columns) -> Bools:
        return self._effect(state) > 0


class Harvest(Process):
    """Intensive cropping pays now, and drains the soil over more steps than an episode shows."""

    actions = ("gentle", "intensive")
    episodes, horizon, deadline, trials, settling = 300, 10, False, 300, 240
    idle = ("humidity", "ambient")

    def __init__(self, seed: int = 0) -> None:
        self.bonus, self.drain, self.fertility = coefficients(seed, 0.5, 0.6, 0.08)
        self.grid = {"soil": np.linspace(10, 110, 21)}

    def start(self, luck: Luck) -> Columns:
        return {"soil": rounded(60 + 8 * luck.normal(), 1)}

    def practice(self, state: Columns) -> Floats:
        return either(expit((state["soil"] - 62) / 15))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        soil = luck.wander(state["soil"], 70, 7, 0.97) - self.drain * action
        crop = self.fertility * state["soil"] + self.bonus * action
        return Move({"soil": rounded(soil, 1)}, crop + 0.5 * luck.normal(), crop)


class Patchy(Process):
    """A test is mostly ordered for the ill, so an empty cell is good news. Treatment suits them."""

    actions = ("wait", "treat")
    episodes, horizon = 400, 6
    idle = ("pulse", "temperature", "height")

    def __init__(self, seed: int = 0) -> None:
        self.benefit, self.side_effect, self.ordering = coefficients(seed, 0.5, 0.3, 1.5)

    def start(self, luck: Luck) -> Columns:
        illness = luck.normal()
        tested = luck.flip(expit(0.5 + self.ordering * illness))
        weight = rounded(78 + 12 * luck.normal(), 1)
        return {
            "lactate": np.where(tested, rounded(3 + 0.7 * illness, 2), np.nan),
            "weight": np.where(luck.flip(0.15), np.nan, weight),
            "_illness": illness,
        }

    def practice(self, state: Columns) -> Floats:
        return either(np.nan_to_num(expit(1.5 * (state["lactate"] - 3.8)), nan=0.15))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        health = 4 - state["_illness"] + action * self.benefit * (state["_illness"] + 0.1)
        health -= action * self.side_effect * (state["_illness"] < -1)
        return Move(self.start(luck), health + 0.8 * luck.normal(), health)

    def ideal(self, state: Columns) -> Bools:
        return state["lactate"] > 2.93


class Reservoir(Process):
    """One long run. Water is released too readily, and prices come in long swings."""

    actions = ("hold", "release")
    episodes, horizon, deadline, trials, settling = 1, 3000, False, 1000, 120
    idle = ("ambient", "humidity")

    def __init__(self, seed: int = 0) -> None:
        self.inflow, self.swing, self.readiness = coefficients(seed, 4, 12, 0.06)
        self.grid = {"level": np.linspace(0, 100, 26), "price": np.linspace(0, 100, 21)}

    def start(self, luck: Luck) -> Columns:
        # A long run has no start of its own, so values are taken from its usual states.
        state = {"level": np.full(luck.size, 40.0), "price": 50 + self.swing * luck.normal()}
        for _ in range(30):
            state = self.move(state, luck.pick(self.practice(state)), luck).changed
        return state

    def practice(self, state: Columns) -> Floats:
        return either(expit(self.readiness * (state["level"] - 45)))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        released = action * np.minimum(state["level"], 10)
        level = state["level"] - released + 2 * self.inflow * luck.uniform()
        changed = {
            "level": rounded(level.clip(0, 100), 1),
            "price": rounded(luck.wander(state["price"], 50, self.swing, 0.9), 2),
        }
        income = released * state["price"] / 500
        return Move(changed, income, income)


class Catalogue(Process):
    """One choice among 24 items, many of them seldom shown, with rare clicks."""

    actions = tuple(f"item{k}" for k in range(24))
    episodes, horizon, panel, trials = 6000, 1, True, 20_000
    idle = ("visits", "income")

    def __init__(self, seed: int = 0) -> None:
        self.appeal, self.audience, chance = np.random.default_rng(seed).normal(size=(3, 24))
        self.exposure = 0.5 * self.appeal + chance
        self.labels = {"device": ("desktop", "phone")}

    def start(self, luck: Luck) -> Columns:
        return {"age": rounded(18 + 54 * luck.uniform()), "device": luck.pick([0.4, 0.6])}

    def _scores(self, state: Columns) -> Floats:
        return 0.3 * self.appeal + 0.3 * np.outer((state["age"] - 45) / 15, self.audience)

    def practice(self, state: Columns) -> Floats:
        return softmax(self.exposure + np.outer(state["device"], 0.7 * self.audience), axis=1)

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        click = expit(self._scores(state)[np.arange(luck.size), action] - state["device"] - 1.5)
        return Move({}, luck.flip(click).astype(float), click)

    def ideal(self, state: Columns) -> Ints:
        return self._scores(state).argmax(axis=1)


class Tonic(Process):
    """The action does nothing. It is given to those whom a sharp, bent rule marks as robust."""

    actions = ("none", "tonic")
    episodes, horizon = 500, 8
    idle = ("pulse", "sodium", "sleep", "height")

    def __init__(self, seed: int = 0) -> None:
        self.choosiness, self.vigour, self.weight = coefficients(seed, 2.5, 1.5, 1)

    def start(self, luck: Luck) -> Columns:
        return {
            "grip": rounded(30 + 6 * luck.normal(), 1),
            "gait": rounded(1.1 + 0.2 * luck.normal(), 2),
            "mass": rounded(25 + 3 * luck.normal(), 1),
        }

    def _robustness(self, state: Columns) -> Floats:
        weakest = np.minimum((state["grip"] - 30) / 6, (state["gait"] - 1.1) / 0.2)
        return np.tanh(2 * (weakest - self.weight * np.abs(state["mass"] - 25) / 3 + 1.2))

    def practice(self, state: Columns) -> Floats:
        return either(expit(self.choosiness * self._robustness(state)))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        health = 5 + self.vigour * self._robustness(state)
        changed = {
            "grip": rounded(luck.wander(state["grip"], 30, 6, 0.7), 1),
            "gait": rounded(luck.wander(state["gait"], 1.1, 0.2, 0.7), 2),
            "mass": rounded(luck.wander(state["mass"], 25, 3, 0.9), 1),
        }
        return Move(changed, health + 0.7 * luck.normal(), health)

    def ideal(self, state: Columns) -> Ints:
        return np.zeros_like(state["step"])
