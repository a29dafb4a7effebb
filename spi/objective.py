"""What a policy is to maximise."""

from dataclasses import dataclass

from fdbn.bellman import check_discount
from fdbn.common.arrays import Bools


@dataclass(frozen=True)
class Objective:
    """The expected sum of rewards, each step counting `discount` times the one before."""

    discount: float

    def __post_init__(self) -> None:
        check_discount(self.discount)

    def lifetime(self, terminated: Bools) -> float:
        """The discounted length of a process that ends as often as these rows do."""
        return float(1 / (1 - self.discount * (1 - terminated.mean())))
