"""Transition operators: the one interface between a model and the exact planners."""
