"""Thresholds that are set by hand, or derived from an accuracy ε and a risk δ."""

import math
from typing import Any

from fdbn.common.settings import number, whole
from fdbn.errors import InputError, listing
from fdbn.learners.base import PerAction

MIN_COUNT = 10
RISK = 0.05


def samples_needed(accuracy: float, values: int, rows: float, risk: float) -> int:
    """The count that puts `rows` estimates over `values` values within `accuracy` (L1) at once.

    This is (2/ε²)·ln(rows·2^values/δ), from Weissman et al.'s inequality, in logarithms.
    """
    return math.ceil(2 / accuracy**2 * (math.log(rows / risk) + values * math.log(2)))


class Thresholded(PerAction):
    """A learner that knows an estimate once `min_count` (m) transitions are behind it.

    With `accuracy` (ε) its thresholds are derived at `start`, so that with probability 1 − `risk`
    (δ) every known next-state distribution is within ε of the truth in L1.
    """

    name: str

    def __init__(
        self, min_count: int | None, accuracy: float | None, risk: float | None, **others: Any
    ) -> None:
        self.min_count = whole("min_count", MIN_COUNT if min_count is None else min_count)
        self.accuracy = accuracy
        self.risk = number("risk", RISK if risk is None else risk, most=1, positive=True)
        if accuracy is None:
            if risk is not None:
                raise InputError("risk was given without accuracy. Give both or neither.")
            return
        self.accuracy = number("accuracy", accuracy, most=2, positive=True)
        if self.accuracy < 1e-12:
            raise InputError(f"accuracy is {accuracy!r}, which no log could reach. Raise it.")
        given = [k for k, value in {"min_count": min_count, **others}.items() if value is not None]
        if given:
            raise InputError(f"accuracy sets {listing(given)}. Give one or the other.")

    def settings(self) -> dict[str, Any]:
        """The thresholds in force."""
        return {"min_count": self.min_count}

    def details(self) -> dict[str, Any]:
        details = {"learner": self.name, "settings": self.settings()}
        if self.accuracy is not None:
            details["derived_from"] = {"accuracy": self.accuracy, "risk": self.risk}
        return details
