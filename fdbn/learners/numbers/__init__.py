"""The default learner's part for binned numbers: arcs and curves from their raw values."""
