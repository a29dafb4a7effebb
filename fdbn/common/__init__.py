"""Plumbing that the rest shares. It knows nothing of networks or decisions."""
