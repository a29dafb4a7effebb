"""Everyday worlds: simulators with raw numbers, deadlines and no tables."""
