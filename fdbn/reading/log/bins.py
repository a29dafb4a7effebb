"""The `bins` option: how the user wants each number binned."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from fdbn import limits
from fdbn.errors import InputError, unknown
from fdbn.reading.log.options import as_list, is_none
from fdbn.reading.tables.names import pair_off

# A number of quantiles, or edges, or None to keep every value.
Request = int | tuple[float, ...] | None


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
            raise unknown("column in --bins:", name, names)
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
