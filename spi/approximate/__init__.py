"""Planning past enumeration: a factored value function, and values from paired rollouts."""

from spi.approximate.engine import Approximate
from spi.approximate.solving import Estimate, evaluate, solve
from spi.approximate.storage import load_policy, save_policy

__all__ = ["Approximate", "Estimate", "evaluate", "load_policy", "save_policy", "solve"]
