"""Transition operators: the one interface between a model and the exact planners."""

from fdbn.common.lazy import exports

_HOMES = {"reachable": "fdbn.operators.sparse"}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES)
