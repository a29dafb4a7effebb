"""Benchmark worlds with a known truth: networks and tables, or a simulator."""

from domains.catalogue import AWKWARD, CONFOUNDED, DOMAINS, EVERYDAY, FACTORED, SIMULATED, make
from domains.gym import register

__all__ = ["AWKWARD", "CONFOUNDED", "DOMAINS", "EVERYDAY", "FACTORED", "SIMULATED", "make"]

register(FACTORED)
