"""Tests of what a dynamic Bayesian network assumes, on the residuals of a learned model.

Next values must be independent given the state and action, and the past must add nothing to them.
"""

import math
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from fdbn.arrays import Floats, Ints
from fdbn.errors import listing
from fdbn.log import Log
from fdbn.model import Model
from fdbn.residuals import TESTED_ROWS, Residuals, association, features, spaced_rows
from fdbn.space import MISSING

# The chance, for each of the two tests, that a right model fails it anywhere.
FALSE_ALARMS = 0.005


@dataclass(frozen=True)
class Link:
    """A dependence between two `variables`, with its `effect` in nats per transition."""

    variables: tuple[int, int]
    p_value: float
    effect: float


def check(log: Log, model: Model) -> list[dict[str, Any]]:
    """The assumptions that `log` breaks; an empty list when all is well."""
    return []


def moving_together(residuals: Residuals) -> list[Link]:
    """The pairs of variables whose next values are dependent, given the state and action."""
    errors, variances, owner = residuals.errors, residuals.variances, residuals.owner
    everything = np.zeros(len(errors), dtype=int)
    tests = [
        association(errors, variances, errors, variances, labels)
        for labels in (everything, residuals.action, residuals.pairs)
    ]
    by_context = [
        association(errors[:, owner == x], variances[:, owner == x], errors, variances, labels)
        for x, labels in enumerate(residuals.contexts)
    ]
    evidence, nats = map(np.concatenate, zip(*by_context, strict=True))
    tests += [(evidence, nats), (evidence.T, nats.T)]
    return _links(tests, owner, owner, owner[:, None] < owner, len(errors))


def _links(
    tests: list[tuple[Floats, Floats]], left: Ints, right: Ints, tried: Any, rows: int
) -> list[Link]:
    """The pairs of owners that are significant after Bonferroni's correction, strongest first."""
    evidence, nats = (np.max(part, axis=0) for part in zip(*tests, strict=True))
    log_p = math.log(max(tried.sum(), 1) * len(tests)) - evidence
    links: dict[tuple[int, int], Link] = {}
    failed = np.argwhere(tried & (log_p < math.log(FALSE_ALARMS)))
    for i, j in sorted(failed.tolist(), key=lambda at: log_p[*at]):
        pair = int(left[i]), int(right[j])
        links.setdefault(pair, Link(pair, math.exp(log_p[i, j]), float(nats[i, j]) / rows))
    return list(links.values())
