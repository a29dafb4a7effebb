"""The regression as arcs need it: sparser, with barred columns, and proof against outliers."""

import numpy as np

from fdbn.assumptions.residuals import EXACT
from fdbn.common.arrays import Bools, Floats
from fdbn.learners.regression import Design, Group, Selection, select
from fdbn.learners.regression.selection import PRICE, screened_pairs

# Residuals are cut off at this many standard deviations.
OUTLYING = 4
ORDERED_ACTIONS = 5
# In log odds, what an effect of the action on 0 or 1 columns, or a pair, must show beyond the
# choice among its rivals.
EXTRA_PRICES = np.array([1.5, 3.0, 4.0])
# The regression takes in more than it should keep for arcs, so each group must show this much more.
SURCHARGE = 1.5


def is_extra(group: Group) -> bool:
    """Whether a group is a pair's, or an effect of the action."""
    return bool(group.contrast) or len(group.columns) == 2


def _pairs(design: Design) -> float:
    return len(design.expansion.curves) ** 2 / 2 * design.actions


def _surcharges(design: Design) -> Floats:
    """What each group must show beyond the regression's price."""
    columns = np.array([len(group.columns) for group in design.groups])
    rivals = np.where(columns == 2, _pairs(design), design.rivals)
    full = EXTRA_PRICES[columns] + np.log(rivals) - PRICE * np.log(design.rivals)
    return np.where(list(map(is_extra, design.groups)), full, SURCHARGE)


def joint_odds(found: Selection, columns: tuple[int, ...]) -> float:
    """The log odds of the extras over `columns`. Each alone may show little, as they overlap."""
    design, prior = found.design, np.zeros(len(found.design.diagonal))
    groups = [group for group in found.variances if group.columns == columns and is_extra(group)]
    for group in groups:
        prior[design.groups[group]] += found.variances[group]
    own = np.flatnonzero(prior[found.chosen])
    before = np.diag(prior[found.chosen[own]])
    factor = log_factor(found.weights[own], found.covariance[np.ix_(own, own)], before)
    prices = dict(
        zip(design.groups, _surcharges(design) + PRICE * np.log(design.rivals), strict=True)
    )
    return max(factor - min(prices[group] for group in groups), 0)


def log_factor(weights: Floats, after: Floats, before: Floats) -> float:
    """The evidence that `weights` are not 0, from their covariances: the Savage–Dickey ratio."""
    jitter = 1e-12 * (np.trace(before) + 1e-280) * np.eye(len(before))
    shrunk = np.linalg.slogdet(before + jitter)[1] - np.linalg.slogdet(after + jitter)[1]
    return float(weights @ np.linalg.solve(after + jitter, weights) - shrunk) / 2


def selected(
    design: Design, target: Floats, barred: Bools, robust: bool = True
) -> tuple[Selection, Floats, Floats]:
    """The fit without the `barred` columns, the target with outliers pulled in, and its errors."""
    known = design.weight > 0
    if known.any():
        low, high = np.quantile(target[known], [0.01, 0.99])
        wide = OUTLYING * (high - low) or np.inf
        target = target.clip(low - wide, high + wide)
    target, closed = np.where(known, target, 0), set(np.flatnonzero(barred).tolist())

    def fit(design: Design, start: Selection | None) -> tuple[Selection, Floats]:
        unwanted = [
            g.shape == "all lines" or not closed.isdisjoint(g.columns) for g in design.groups
        ]
        # Among a few actions, a trend along their order would pass for one action's own effect.
        trends = np.array([g.contrast > design.actions for g in design.groups])
        out = np.logical_or(unwanted, trends & (design.actions < ORDERED_ACTIONS))
        found = select(design, target, (), start, np.where(out, np.inf, _surcharges(design)))
        fitted = found.surface()(design.features)[np.arange(len(target)), design.action]
        return found, (target - fitted) * known

    found, errors = fit(design, None)
    if not robust:
        return found, target, errors
    if pairs := [
        pair
        for pair in screened_pairs(found, target, 2 * (np.log(_pairs(design)) + EXTRA_PRICES[2]))
        if closed.isdisjoint(pair)
    ]:
        found, errors = fit(design.paired(pairs), found)
    for _ in range(3):
        limit = OUTLYING * found.noise**0.5
        pulled = errors.clip(-limit, limit)
        if pulled @ pulled >= 0.97 * errors @ errors:
            break
        target = target - errors + pulled
        found, errors = fit(found.design, found)
    # What is left of an exact relation is rounding, however it may correlate.
    return found, target, errors * (errors.std() > EXACT * target.std())
