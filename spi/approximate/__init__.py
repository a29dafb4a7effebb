"""Planning past enumeration: a factored value function, and values from paired rollouts."""

from spi.approximate.solving import Estimate, evaluate, solve

__all__ = ["Estimate", "evaluate", "solve"]
