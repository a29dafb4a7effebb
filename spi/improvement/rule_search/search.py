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
from spi.improvement.rule_search.simplifying import Axis, fewer_columns, simplify

# What each bound must earn, and its rounding may cost, as a share of all that could be gained.
PRICE, ROUNDING = 0.003, 0.001
# What a column must earn besides. Fitted gains follow idle columns a little, by chance.
COLUMN = 0.015
SEARCHED_ROWS = 10_000


def find_rules(
    space: Space,
    actions: tuple[str, ...],
    clock: Clock | None,
    situations: Situations,
    gain: Floats,
    most: int,
) -> list[Rule]:
    """At most `most` rules, to maximise the sum of `gain` (row, action) over what they choose."""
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
    gains = _scaled(gain)[:, order]
    some, share = slice(SEARCHED_ROWS), min(1, SEARCHED_ROWS / len(bins))
    sizes = np.array([axis.size for axis in axes])
    ordered = np.array([isinstance(axis, NumberAxis) for axis in axes])
    price = PRICE * share
    found = BoxList(bins[some], np.ascontiguousarray(gains[:, some]), sizes, ordered, price)
    found.grow(most)
    found = fewer_columns(found, COLUMN * share)
    found = replace(found, bins=bins * found.named, gain=np.ascontiguousarray(gains), price=PRICE)
    found.refit()
    simplify(found, axes, ROUNDING)
    rules = []
    for box in found.boxes:
        tests = (
            c for x in np.flatnonzero(box.bounds).tolist() for c in axes[x].clauses(box.allowed[x])
        )
        when = Condition.of(joined("AND", tests), space, clock)
        rules.append((when, (*actions, AS_TODAY)[box.action]))
    return rules


def _scaled(gain: Floats) -> Floats:
    """Gains (action, row) with as_today last, such that the best choices add up to 1."""
    gains = np.vstack([gain.T, np.zeros(len(gain))])
    # One row's loss of 4 already outweighs every gain.
    return (gains / (gains.max(axis=0).sum() or 1)).clip(-4)
