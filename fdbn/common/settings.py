"""Checks on the numbers that users set."""

import math
from numbers import Integral, Real
from typing import Any

from fdbn.errors import InputError


def whole(name: str, value: Any, least: int = 1) -> int:
    """`value`, which must be a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. It must be a whole number from {least} up.")
    return int(value)


def number(name: str, value: Any, most: float = math.inf, positive: bool = False) -> float:
    """`value`, which must be finite and from 0 (above it, if `positive`) to `most`."""
    real = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not real or not 0 <= value <= most or (positive and value == 0):
        lower = "above 0" if positive else "of at least 0"
        upper = f" and at most {most:g}" if most < math.inf else ""
        raise InputError(f"{name} is {value!r}. It must be a number {lower}{upper}.")
    return float(value)
