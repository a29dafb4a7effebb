"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | np.random.SeedSequence | None


def sums(labels: Ints, weights: Floats, size: int = 0) -> Floats:
    """The total of the `weights` under each label, of which there are at least `size`."""
    return np.bincount(labels, weights, size).astype(float, copy=False)


def choose(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """Draw one column index from each row of `probabilities` (row, choice)."""
    cumulative = probabilities.cumsum(axis=1)
    point = rng.random(len(cumulative)) * cumulative[:, -1]
    return (cumulative[:, :-1] <= point[:, None]).sum(axis=1)
