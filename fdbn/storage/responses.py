"""A number's curves as arrays."""

from collections.abc import Sequence

import numpy as np

from fdbn.learners.numbers.response import Response
from fdbn.learners.regression.expansion import Curve, Expansion, Surface
from fdbn.storage.archive import Arrays, expect

OWN = ("noise", "lines", "line_noise", "usual")
SURFACE = ("terms", "weights", "errors")
CURVE = ("knots", "table", "shapes")


def pack_response(response: Response, prefix: str) -> Arrays:
    arrays = {part: getattr(response, part) for part in OWN}
    arrays |= {part: getattr(response.surface, part) for part in SURFACE}
    for k, curve in enumerate(response.expansion.curves):
        arrays |= {f"{part}{k}": getattr(curve, part) for part in CURVE}
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def unpack_response(
    slots: Sequence[int], arrays: Arrays, prefix: str, variables: int, actions: int
) -> Response:
    """The reverse of `pack_response`. Arrays that do not fit each other fail here."""
    curves = (Curve(*(arrays[f"{prefix}.{part}{k}"] for part in CURVE)) for k in range(len(slots)))
    surface = Surface(*(arrays[f"{prefix}.{part}"] for part in SURFACE))
    own = [arrays[f"{prefix}.{part}"] for part in OWN]
    response = Response(tuple(slots), Expansion(tuple(curves)), surface, *own)
    shapes = [(actions,), (actions, 1 + len(slots)), (actions,), (2,)]
    expect([array.shape for array in own] == shapes, "a line for each action")
    expect(surface.errors.shape[:-1] == surface.weights.shape, "an error for each weight")
    expected = response(np.zeros((actions, 2 * variables)), np.arange(actions))
    expect(np.isfinite(expected).all(), "curves")
    return response
