"""Tests of what a dynamic Bayesian network assumes. A failed one is a `Finding`."""

from fdbn.assumptions.finding import Finding
from fdbn.assumptions.transitions import check

__all__ = ["Finding", "check"]
