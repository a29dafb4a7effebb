"""Which actions share a number's CPD, and under which of them an arc is there."""

import numpy as np
from scipy.special import expit

from fdbn.common.arrays import Bools, Floats
from fdbn.learners.numbers.parent_search import Fitted
from fdbn.learners.numbers.robust_fit import log_factor
from fdbn.learners.regression import Surface

# Actions with separate effects are joined if the log odds of a difference are below this.
ALIKE = -1


def sharing(fitted: Fitted) -> list[list[int]]:
    """The actions, grouped by CPD. One contrast may have split more of them than it had to."""
    weights = fitted.surface.weights
    differing, each = np.ptp(weights, axis=1) > 0, np.eye(weights.shape[1])
    groups: list[list[int]] = []
    for action, own in enumerate(each):
        odds = [
            _log_factor(fitted, differing, own - each[first])
            if (weights[:, action] != weights[:, first]).any()
            else -np.inf
            for first, *_ in groups
        ]
        if min(odds, default=0) < ALIKE:
            groups[int(np.argmin(odds))].append(action)
        else:
            groups.append([action])
    return groups


def pooled(surface: Surface, groups: list[list[int]]) -> Surface:
    """The surface with each group's actions averaged."""
    weights, errors = surface.weights.copy(), surface.errors.copy()
    for group in groups:
        for array in (weights, errors):
            array[:, group] = array[:, group].mean(axis=1, keepdims=True)
    return Surface(surface.terms, weights, errors)


def active_chances(fitted: Fitted, terms: Bools, groups: list[list[int]]) -> Floats:
    """Each group's chance that `terms` are not 0, given that they are not for at least one."""
    actions = np.arange(fitted.surface.weights.shape[1])
    odds = [_log_factor(fitted, terms, np.isin(actions, group) / len(group)) for group in groups]
    chances = expit(np.array(odds).clip(-30))
    return chances / (1 - np.prod(1 - chances))


def _log_factor(fitted: Fitted, terms: Bools, mix: Floats) -> float:
    """The evidence that `terms` are not 0 in a `mix` (action,) of the actions."""
    after, before = (mix @ surface.errors[terms] for surface in (fitted.surface, fitted.prior))
    covariances = (errors @ errors.T / errors.shape[1] for errors in (after, before))
    return log_factor(fitted.surface.weights[terms] @ mix, *covariances)
