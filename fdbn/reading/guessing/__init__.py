"""All that the reader infers about a log from its names and cells, and what it asks instead."""
