"""The transitions, with their raw values, on which numbers' arcs are learned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fdbn.experience import COLUMNS
from fdbn.log import Log
from fdbn.thinning import rows_by_action

# Beyond these, more rows would show only effects below a hundredth of the noise.
ROWS, CELLS = 100_000, 3_000_000


def raw_numbers(logs: Sequence[Log]) -> list[int]:
    """The binned variables whose raw values, now and next, are in all `logs`."""
    n = len(logs[0].space) if logs else 0
    return [x for x in range(n) if all(x in log.raw and n + x in log.raw for log in logs)]


def sampled(logs: Sequence[Log]) -> Log:
    """The logs as one, thinned evenly within each action if they are long."""
    log, *rest = logs
    if rest:
        slots = set(log.raw).intersection(*(other.raw for other in rest))
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in logs]) for name in COLUMNS
        }
        raw = {slot: np.concatenate([part.raw[slot] for part in logs]) for slot in slots}
        log = replace(log, raw=raw, propensity=None, **columns)
    return log.take(np.sort(rows_by_action(log.action, min(ROWS, CELLS // len(log.space)))))
