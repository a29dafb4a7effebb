"""The record of a failed test."""

from typing import Literal, TypedDict

Test = Literal["move-together", "memory", "reward-memory"]


class Finding(TypedDict):
    """`effect` is in nats per transition or, for the reward, in its units.

    A finding is `handled` if the model has same-slice arcs for it.
    """

    test: Test
    variables: list[str]
    p_value: float
    effect: float
    handled: bool
    message: str
