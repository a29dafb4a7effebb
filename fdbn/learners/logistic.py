"""Multinomial logistic regression, as plain weights."""

import warnings
from typing import Any

import numpy as np

from fdbn.common.arrays import Floats, Ints

NEVER = -30.0


def logistic(design: Any, labels: Ints, classes: int, counts: Floats | None = None) -> Floats:
    """Weights (column, class) with standard normal priors. The first column must be all ones."""
    # These take most of a second to import, which a command that only acts should not pay.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    weights, seen = np.zeros((design.shape[1], classes)), np.unique(labels)
    weights[0, np.setdiff1d(range(classes), seen)] = NEVER
    if len(seen) > 1:
        # For two classes the library fits only the difference, which has twice the variance.
        model = LogisticRegression(C=1 + (len(seen) == 2), fit_intercept=False, max_iter=200)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found = model.fit(design, labels, counts).coef_.T
        weights[:, seen] = found * [-0.5, 0.5] if len(seen) == 2 else found
    return weights
