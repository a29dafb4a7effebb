"""Binning a number: the user's requests, quantile edges, and labels that read back."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats
from fdbn.errors import InputError, unknown
from fdbn.reading.names import pair_off
from fdbn.reading.options import as_list, is_none
from fdbn.space import Variable

DEFAULT_BINS = 5
# A number of quantiles, or edges, or None to keep every value.
Request = int | tuple[float, ...] | None

_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)"
_LABEL = re.compile(f"up to {_NUMBER}|{_NUMBER} to {_NUMBER}|over {_NUMBER}")


def requests(given: Any, names: Sequence[str]) -> dict[str, Request]:
    """The `bins` option, as `{"x": 5}`, `"x=5"` or a list of such texts, for each variable."""
    if not isinstance(given, Mapping):
        listed = isinstance(given, list | tuple)
        parts = [str(text).rpartition("=") for text in (given if listed else [given]) if text]
        for name, _, request in parts:
            if not name or "=" in name:
                raise _bad(f"{name}={request}".lstrip("="))
        given = {name.strip(): request for name, _, request in parts}
    places = pair_off([str(name) for name in given], names)
    for name in given:
        if str(name) not in places:
            raise unknown("state variable in --bins:", name, names)
    return {names[places[str(name)]]: _request(name, value) for name, value in given.items()}


def _request(name: str, value: Any) -> Request:
    if value is None or is_none(value):
        return None
    if isinstance(value, Integral) or (isinstance(value, str) and value.strip().isdecimal()):
        if int(str(value)) < 2:
            raise _bad(f"{name}={value}")
        limits.require(int(str(value)), limits.VALUES, f"bins of {name!r}", "Ask for fewer.")
        return int(str(value))
    try:
        edges = tuple(edge for edge in map(float, as_list(value)) if not math.isinf(edge))
    except ValueError:
        edges = ()
    if not edges or np.isnan(edges).any() or (np.diff(edges) <= 0).any():
        raise _bad(f"{name}={value}")
    return edges


def _bad(text: str) -> InputError:
    return InputError(
        f"Cannot read --bins {text}. Give one variable at a time: x=5 for two or more quantiles, "
        "x=10,20,50 for rising edges (x=10.0 for just one), or x=none to keep every value."
    )


def quantile_edges(values: Floats, weights: Floats, bins: int) -> tuple[float, ...]:
    """Round edges that share out `values`, each of which occurs `weights` times, about evenly.

    A value that fills more than its share gets a bin, and the rest are shared out afresh.
    """
    values, place = np.unique(values, return_inverse=True)
    below = np.cumsum(np.bincount(place, weights))
    edges: list[float] = []
    start = 0
    for left in range(bins, 1, -1):
        if start >= len(values) - 1:
            break
        done = below[start - 1] if start else 0
        share = (below[-1] - done) / left
        cut = int(np.searchsorted(below, done + share))
        if cut > start and below[cut] - done - share > done + share - below[cut - 1]:
            cut -= 1
        cut = max(start, min(cut, len(values) - left))
        # A rounder edge is worth moving a fiftieth of the bin's rows.
        low = max(start, int(np.searchsorted(below, below[cut] - share / 50)))
        high = min(len(values) - 1, int(np.searchsorted(below, below[cut] + share / 50, "right")))
        edges.append(_roundest(float(values[cut]), float(values[low]), float(values[high])))
        start = int(np.searchsorted(values, edges[-1], "right"))
    return tuple(edges)


def _roundest(near: float, low: float, high: float) -> float:
    """The number in [low, high) with the fewest digits, next to `near`."""
    size = math.floor(math.log10(max(abs(low), abs(high)))) + 1
    for digits in range(-size, 17 - size):
        for number in (round(near, digits), round(near + 10.0**-digits / 2, digits)):
            if low <= number < high:
                return number + 0.0
    return near


def binned(name: str, edges: Sequence[float]) -> Variable:
    """The variable whose bins end at `edges`, each bin taking in its upper edge."""
    texts = [repr(float(edge)).removesuffix(".0") for edge in edges]
    between = [f"{low} to {high}" for low, high in pairwise(texts)]
    labels = (f"up to {texts[0]}", *between, f"over {texts[-1]}") if texts else ("any",)
    return Variable(name, labels, tuple(map(float, edges)))


def edges_in(labels: Iterable[str]) -> tuple[float, ...] | None:
    """The edges that labels name, if every one of them is a bin's label."""
    edges: set[float] = set()
    for label in labels:
        match = _LABEL.fullmatch(label)
        if match is None:
            return None
        edges.update(float(number) for number in match.groups() if number)
    return tuple(sorted(edges)) or None
