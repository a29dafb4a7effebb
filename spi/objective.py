"""What a policy is to maximise, and the deadline that a log shows."""

from dataclasses import dataclass, replace

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Bools, Ints
from fdbn.common.settings import number, whole
from fdbn.errors import InputError
from fdbn.log import Clock, Log

# The endings at the last step are a deadline if chance would give them less often than this.
COINCIDENCE = 1e-3
HORIZON = 10_000
# With less than this part of the episodes that were due at the last step, it was read only in part.
ARRIVING = 0.8
# With no deadline a discount of 1 is planned with this, since some policy may never end.
ALMOST_ONE = 1 - 1e-5
# The time's name where it is not the log's step column, which must not be mistaken for it.
OWN_STEP = "steps_so_far"


@dataclass(frozen=True)
class Objective:
    """The expected sum of rewards over at most `horizon` decisions, less `discount` at each.

    `entries` are the shares of the episodes that start at each step.
    """

    discount: float
    horizon: int | None = None
    entries: tuple[float, ...] = (1.0,)

    def __post_init__(self) -> None:
        number("discount", self.discount, most=1)
        if self.horizon is not None:
            fix = "Leave it out: so far ahead, the discount does as well."
            limits.require(whole("horizon", self.horizon), HORIZON, "steps in the horizon", fix)

    def of(self, log: Log) -> tuple["Objective", Log]:
        """With the deadline that `log` shows, if none was given, and the log with steps up to it.

        Time runs from each episode's start or, where all end at one step, on the log's clock.
        """
        first = int(log.step[log.first].min())
        clock = replace(log.clock, first=log.clock.first + first * log.clock.stride)
        common = replace(log, step=log.step - first, clock=clock)
        own = common
        if common.step[log.first].any():
            own = replace(log, step=log.age, clock=Clock(OWN_STEP))
        last = own.step == own.step.max()
        going_on = ((own.step == own.step.max() - 1) & ~log.terminated).sum()
        if log.terminated[last].all() and last.sum() + 3 < ARRIVING * going_on * _followed(own):
            # A panel shows no next state for its last rows, so of those only the endings are left.
            note = (
                "Left out the last step, of which only the episodes that ended there could be read."
            )
            kept = replace(log.take(~last), openings=log.openings, notes=(*log.notes, note))
            return self.of(kept)
        horizon, timed = self.horizon or _deadline(own.step, log.terminated), own
        # The earliest starters reach a shared deadline too, so the one with more endings counts.
        shared = _deadline(common.step, log.terminated)
        if shared and self.horizon in (None, shared):
            endings = log.terminated & (own.step + 1 == horizon)
            if (common.step + 1 == shared).sum() > endings.sum():
                horizon, timed = shared, common
        if horizon:
            entries = np.bincount(timed.step[timed.first]) / timed.first.sum()
            found = replace(self, horizon=horizon, entries=tuple(entries.tolist()))
            return found, timed if horizon > 1 else log
        if self.discount == 1 and not log.terminated.any():
            raise InputError(
                f"The discount is 1, but no episode of {log.source} ends, so a total has no limit. "
                "Give --horizon, or a discount below 1."
            )
        return self, log

    @property
    def factor(self) -> float:
        """The discount to compute with."""
        return float(self.discount if self.horizon else min(self.discount, ALMOST_ONE))

    @property
    def timed(self) -> bool:
        """Whether the time left can matter."""
        return (self.horizon or 1) > 1

    def risks(self, log: Log) -> Bools:
        """The rows that terminated, and not because time was up."""
        return log.terminated & (log.step + 1 != self.horizon) if self.timed else log.terminated

    def lifetime(self, terminated: Bools) -> float:
        """The discounted length of a process that ends as often as these rows do."""
        return float(1 / (1 - self.factor * (1 - terminated.mean())))

    @property
    def steady(self) -> float:
        """A discount with which a process that never stops lasts about as long."""
        return self.factor * (1 - 1 / self.horizon if self.horizon else 1)


def _followed(log: Log) -> float:
    """How often a record goes on after an earlier step that did not end its episode."""
    early = ~log.terminated & (log.step < log.step.max() - 1)
    return float(np.roll(~log.first, -1)[early].mean()) if early.any() else 1.0


def _deadline(time: Ints, terminated: Bools) -> int | None:
    """The horizon, if all episodes that get that far end there, and not by chance."""
    last = time == time.max()
    late = terminated[~last & (time >= time.max() // 2)]
    chance = ((late.sum() + 1) / (len(late) + 2)) ** last.sum() if len(late) else 0
    deadline = terminated[last].all() and chance < COINCIDENCE and time.max() < HORIZON
    return int(time.max()) + 1 if deadline else None
