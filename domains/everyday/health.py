"""Worlds of patients and treatments."""

import numpy as np
from scipy.special import expit, ndtr, softmax

from domains.everyday.parts import Columns, Luck, Move, coefficients, either, rounded
from domains.everyday.process import Process
from fdbn.common.arrays import Bools, Floats, Ints


class Ward(Process):
    """The sicker are treated, by a raw score, and treatment helps a little."""

    actions = ("wait", "treat")
    episodes, horizon = 300, 12
    idle = ("pulse", "temperature", "sodium", "height")

    def __init__(self, seed: int = 0) -> None:
        self.relief, self.cost, self.keenness, self.frailty = coefficients(seed, 1.7, 0.1, 2.5, 1)
        self.labels = {"sex": ("f", "m")}
        self.grid = {"score": np.linspace(0, 100, 21), "age": [30, 100]}

    def start(self, luck: Luck) -> Columns:
        return {
            "score": rounded(52 + 10 * luck.normal(), 1),
            "age": rounded(40 + 50 * luck.uniform()),
            "sex": luck.pick([0.5, 0.5]),
        }

    def practice(self, state: Columns) -> Floats:
        return either(expit(self.keenness * (state["score"] - 54) / 10))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        drift = self.frailty * (state["age"] - 65) / 15 - self.relief * action
        score = 52 + 0.8 * (state["score"] - 52) + drift
        after = rounded(score + 5 * luck.normal(), 1)
        cost = self.cost * action
        return Move({"score": after}, (50 - after) / 20 - cost, (50 - score) / 20 - cost)


class ManySigns(Process):
    """One decision. Fourteen weak yes-or-no risks drive both treatment and recovery."""

    actions = ("wait", "treat")
    episodes, horizon, trials = 3000, 1, 20_000
    idle = ("pulse", "height")
    signs = (
        *("fever", "cough", "smoker", "diabetes", "anaemia", "obese", "asthma"),
        *("frail", "confused", "oedema", "pain", "nausea", "rash", "readmitted"),
    )

    def __init__(self, seed: int = 0) -> None:
        self.benefit, self.keenness, *rest = coefficients(
            seed, 0.5, 1.3, *[0.45] * 14, *[0.35] * 14
        )
        self.risks, self.prevalence = np.reshape(rest, (2, -1))

    def start(self, luck: Luck) -> Columns:
        pairs = zip(self.signs, self.prevalence, strict=True)
        signs = {sign: luck.flip(chance).astype(int) for sign, chance in pairs}
        return signs | {"well": np.zeros(luck.size, dtype=int)}

    def _risk(self, state: Columns) -> Floats:
        return (np.column_stack([state[s] for s in self.signs]) - self.prevalence) @ self.risks

    def practice(self, state: Columns) -> Floats:
        return either(expit(self.keenness * self._risk(state) - 0.6))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        recovery = expit(self.benefit * action - self._risk(state))
        well = luck.flip(recovery).astype(int)
        return Move({"well": well}, well.astype(float), recovery)

    def ideal(self, state: Columns) -> Ints:
        return np.ones_like(state["step"])


class Trial(Process):
    """Three randomised visits, paid at the end. The drug's benefit depends on two traits."""

    actions = ("placebo", "drug")
    episodes, horizon, panel, trials = 500, 3, True, 10_000
    idle = ("height", "pulse", "sodium")

    def __init__(self, seed: int = 0) -> None:
        self.mean, self.by_age, self.by_marker = coefficients(seed, 0.6, 2.2, 2.6)
        self.labels = {"site": ("north", "south", "west")}

    def start(self, luck: Luck) -> Columns:
        return {
            "age": rounded(55 + 12 * luck.normal()),
            "marker": rounded(4.2 + 0.8 * luck.normal(), 2),
            "mobility": rounded(60 + 8 * luck.normal(), 1),
            "site": luck.pick([0.5, 0.3, 0.2]),
        }

    def _benefit(self, state: Columns) -> Floats:
        age, marker = (state["age"] - 55) / 12, (state["marker"] - 4.2) / 0.8
        return self.mean - self.by_age * age + self.by_marker * marker

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        mobility = state["mobility"] + action * self._benefit(state) + 5 * luck.normal()
        reward = np.where(state["step"] == self.horizon - 1, mobility / 10, 0)
        return Move({"mobility": rounded(mobility, 1)}, reward, reward)

    def ideal(self, state: Columns) -> Bools:
        return self._benefit(state) > 0


class Dosing(Process):
    """Six ordered doses steer a level into the band from 90 to 110."""

    actions = ("0", "10", "20", "30", "40", "50")
    episodes, horizon = 200, 10
    idle = ("pulse", "glucose", "height")

    def __init__(self, seed: int = 0) -> None:
        self.potency, self.kept, self.noise, self.care = coefficients(seed, 13, 0.6, 7, 0.4)
        self.grid = {"level": np.linspace(0, 200, 41), "weight": np.linspace(50, 110, 7)}

    def start(self, luck: Luck) -> Columns:
        return {
            "level": rounded(85 + 18 * luck.normal(), 1),
            "weight": rounded(55 + 50 * luck.uniform()),
        }

    def practice(self, state: Columns) -> Floats:
        # Prescribers react too little to the level, and ignore weight.
        aim = 2.5 - (state["level"] - 100) / 45
        return softmax(-self.care * (np.arange(6) - aim[:, None]) ** 2, axis=1)

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        level = (
            65 + self.kept * (state["level"] - 100) + self.potency * action * 80 / state["weight"]
        )
        after = rounded(level + self.noise * luck.normal(), 1)
        inside = ndtr((110.05 - level) / self.noise) - ndtr((89.95 - level) / self.noise)
        return Move({"level": after}, ((after >= 90) & (after <= 110)).astype(float), inside)


class Habits(Process):
    """Randomised prompts to walk. An unlogged trait makes the past informative."""

    actions = ("quiet", "prompt")
    episodes, horizon, panel = 200, 14, True
    idle = ("sleep", "ambient")

    def __init__(self, seed: int = 0) -> None:
        self.at_home, self.at_work, self.trait = coefficients(seed, 0.22, -0.14, 0.7)
        self.labels = {"place": ("home", "work")}

    def start(self, luck: Luck) -> Columns:
        trait = self.trait * luck.normal()
        walked = rounded(7000 + 1500 * (1.25 * trait + 0.6 * luck.normal()))
        return {"walked": walked.clip(0), "place": luck.pick([0.6, 0.4]), "_trait": trait}

    def practice(self, state: Columns) -> Floats:
        return either(np.full(len(state["step"]), 0.4))

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        lift = action * np.where(state["place"], self.at_work, self.at_home)
        usual = 0.2 * (state["walked"] - 7000) / 1500 + state["_trait"]
        walked = rounded(7000 + 1500 * (usual + lift + 0.6 * luck.normal())).clip(0)
        reward = walked / 2000
        return Move({"walked": walked, "place": luck.pick([0.6, 0.4])}, reward, reward)

    def ideal(self, state: Columns) -> Bools:
        return state["place"] == 0
