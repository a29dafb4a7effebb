"""From gains to rules."""

from dataclasses import replace

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.conditions import Condition
from fdbn.conditions.clauses import is_measured, joined
from fdbn.conditions.evaluation import step_numbers
from fdbn.log import Clock
from fdbn.policy import AS_TODAY
from fdbn.rules import Rule
from fdbn.situations import Situations
from fdbn.space import Space
from spi.improvement.rule_search.axes import LabelAxis, NumberAxis
from spi.improvement.rule_search.lists import BoxList
from spi.improvement.rule_search.simplifying import Axis, fewer_columns, simplify, variances

# What each bound must earn, and its rounding may cost, as a share of all that could be gained.
PRICE, ROUNDING = 0.003, 0.001
# What a column must earn besides. Fitted gains follow idle columns a little, by chance.
COLUMN = 0.015
# With noisy gains, what a bound must earn in the search, in standard errors of an action's total.
NOISE_PRICE = 0.2
SEARCHED_ROWS = 10_000


def find_rules(
    space: Space,
    actions: tuple[str, ...],
    clock: Clock | None,
    situations: Situations,
    gain: Floats,
    most: int,
    today: Floats | None = None,
    noisy: bool = False,
) -> list[Rule]:
    """At most `most` rules, to maximise the sum of `gain` (row, action) over what they choose.

    A row that is left as_today adds `today` (row,), by default 0. Minus infinity bans a choice.
    With `noisy` gains, such as doubly robust scores, each part must also stand out from the noise.
    """
    if not len(situations) or most < 1:
        return []
    order = np.random.default_rng(0).permutation(len(situations))
    axes: list[Axis] = [
        NumberAxis.of(variable.name, situations.values[:, x], order)
        if is_measured(variable)
        else LabelAxis.of(variable, situations.codes[:, x])
        for x, variable in enumerate(space.variables)
    ]
    if clock:
        axes.append(NumberAxis.of(clock.name, step_numbers(situations.time, clock), order))
    bins = np.stack([axis.bins for axis in axes], axis=1)[order]
    gains = _scaled(gain, np.zeros(len(gain)) if today is None else today)[:, order]
    some, share = slice(SEARCHED_ROWS), min(1, SEARCHED_ROWS / len(bins))
    sizes = np.array([axis.size for axis in axes])
    ordered = np.array([isinstance(axis, NumberAxis) for axis in axes])
    error = np.sqrt(variances(gains[:-1, some], gains).sum(axis=1).mean()) if noisy else 0
    price = max(PRICE * share, NOISE_PRICE * error)
    found = BoxList(bins[some], np.ascontiguousarray(gains[:, some]), sizes, ordered, price)
    found.grow(most)
    found = fewer_columns(found, COLUMN * share)
    found = replace(
        found,
        bins=bins * found.named,
        gain=np.ascontiguousarray(gains),
        price=max(PRICE, NOISE_PRICE * error / share**0.5),
    )
    found.refit()
    simplify(found, axes, noisy, ROUNDING)
    rules = []
    for box in found.boxes:
        tests = (
            c for x in np.flatnonzero(box.bounds).tolist() for c in axes[x].clauses(box.allowed[x])
        )
        when = Condition.of(joined("AND", tests), space, clock)
        rules.append((when, (*actions, AS_TODAY)[box.action]))
    return rules


def _scaled(gain: Floats, today: Floats) -> Floats:
    """Finite gains (action, row) with as_today last, such that the best choices add up to 1."""
    forced = np.isinf(today)
    gains = np.vstack([gain.T, today]) - np.where(forced, 0, today)
    best = gains.max(axis=0)
    stakes = np.abs(best[forced & np.isfinite(best)])
    scale = best.clip(0).sum() + (np.median(stakes) * len(stakes) if len(stakes) else 0)
    # One row's loss of 4 already outweighs every gain, and a ban must outweigh that.
    return np.where(np.isinf(gains), -16, (gains / (scale or 1)).clip(-4))
