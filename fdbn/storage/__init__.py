"""Saving and loading: one archive format, what goes into it, and CSV tables."""
