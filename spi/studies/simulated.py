"""A study's runs in an everyday world, where policies are judged by paired simulation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from domains.everyday.process import Process
from spi.planning import gap_closed

HARM = 0.1


@dataclass(frozen=True, eq=False)
class SimulatedTruth:
    """A world, with the values that policies are measured against."""

    world: Process
    discount: float

    @cached_property
    def baseline_value(self) -> float:
        return self.world.value(None, self.discount).mean

    @cached_property
    def available(self) -> float:
        """The reference policy's gain."""
        return self.world.gain(self.world.best, self.discount).mean

    def performance(self, policy: Any) -> dict[str, float]:
        """The true value of `policy`, None for today's practice, and how it compares."""
        gain = self.world.gain(policy, self.discount).mean
        return {
            "value": self.baseline_value + gain,
            "gap_closed": gap_closed(gain, 0, self.available),
            "harm": int(gain < -HARM * abs(self.available)),
        }
