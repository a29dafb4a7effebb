"""Bins, the view of a number in tables and exports: round edges, and labels that read back."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.space import Variable

DEFAULT_BINS = 5
_NUMBER = r"(-?\d+(?:\.\d+)?(?:e[+-]\d+)?)"
_LABEL = re.compile(f"up to {_NUMBER}|{_NUMBER} to {_NUMBER}|over {_NUMBER}")


def quantile_edges(values: Floats, bins: int) -> tuple[float, ...]:
    """Round edges that share out `values` about evenly.

    A value that fills more than its share gets a bin, and the rest are shared out afresh.
    """
    values, counts = np.unique(values, return_counts=True)
    below = np.cumsum(counts)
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
        edges.append(roundest(float(values[cut]), float(values[low]), float(values[high])))
        start = int(np.searchsorted(values, edges[-1], "right"))
    return tuple(edges)


def roundest(near: float, low: float, high: float) -> float:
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
