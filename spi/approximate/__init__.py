"""Planning past enumeration: a factored value function, and values from paired rollouts."""

from spi.approximate.engine import Approximate

__all__ = ["Approximate"]
