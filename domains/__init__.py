"""Benchmark worlds with a known truth: networks and tables, or a simulator."""

from domains.catalogue import DOMAINS, EVERYDAY, FACTORED, make
from domains.gym import register

__all__ = ["DOMAINS", "EVERYDAY", "FACTORED", "make"]

register(FACTORED)
