"""Planning past enumeration: a factored value function, and values from paired rollouts."""

from spi.approximate.solving import Estimate, solve

__all__ = ["Estimate", "solve"]
