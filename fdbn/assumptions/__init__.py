"""Tests of what a dynamic Bayesian network assumes. A failed one is a `Finding`."""

from fdbn.common.lazy import exports

_HOMES = {"check": "fdbn.assumptions.transitions"}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
