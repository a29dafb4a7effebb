"""The order in which next variables are summed out, and what that will cost.

Sets of slots are bit masks here. Times are estimates, in seconds on one core.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from fdbn.operators.factors import Slots
from fdbn.operators.kernels import BLAS_WORK

# A table is built once and then serves about this many products.
PRODUCTS = 40
# An action that adds less time than this is not worth an order of its own.
WORTH_PLANNING = 1e-4


class Stage(NamedTuple):
    """Multiply in `factors`, then sum out the next slots in `group`."""

    group: Slots
    factors: tuple[int, ...]


@dataclass(frozen=True)
class Schedule:
    """Each action's stages. Actions share the work of the leading stages that they agree on."""

    stages: tuple[tuple[Stage, ...], ...]
    seconds: float
    cells: int


class _Counts(dict[int, int]):
    """The number of combinations of the slots in a mask."""

    def __init__(self, sizes: tuple[int, ...]) -> None:
        super().__init__({0: 1})
        self._sizes = sizes

    def __missing__(self, mask: int) -> int:
        top = mask.bit_length() - 1
        count = self[mask] = self._sizes[top] * self[mask ^ (1 << top)]
        return count


def _mask(slots: Sequence[int]) -> int:
    return sum(1 << slot for slot in slots)


class _Planner:
    def __init__(self, sizes: tuple[int, ...], slots: Sequence[Slots], summed: Slots) -> None:
        self.count = _Counts(sizes)
        self.now = (1 << len(sizes) // 2) - 1
        self.summed = summed
        self.masks = [_mask(scope) for scope in slots]

    def order(self, factors: Sequence[int]) -> Slots:
        """A beam search for the order with the smallest partial sums."""
        count, masks = self.count, [self.masks[factor] for factor in factors]
        meets = dict.fromkeys(self.summed, 0)
        for mask in masks:
            for slot in self.summed:
                if mask >> slot & 1:
                    meets[slot] |= mask & self.now
        left = _mask(self.summed)
        width = min(1 + count[left] // 2048, 64)
        beam: list[tuple[int, int, int, Slots]] = [(0, left, 0, ())]
        for _ in self.summed:
            best: dict[int, tuple[int, int, int, Slots]] = {}
            for cells, left, met, order in beam:
                for slot, parents in meets.items():
                    if left >> slot & 1:
                        rest, scope = left ^ (1 << slot), met | parents
                        total = cells + count[scope] * count[rest]
                        if rest not in best or total < best[rest][0]:
                            best[rest] = (total, rest, scope, (*order, slot))
            beam = sorted(best.values())[:width]
        return beam[0][3]

    def stages(self, groups: Sequence[Slots], factors: Sequence[int]) -> tuple[Stage, ...]:
        """Each factor joins the first group that it involves, or else the last.

        One over several next slots alone is cheapest at the very start, in a stage of its own.
        """
        masks = [_mask(group) for group in groups]
        opening: list[int] = []
        members: list[list[int]] = [[] for _ in groups]
        for factor in factors:
            mask = self.masks[factor]
            if not mask & self.now and mask.bit_count() > 1:
                opening.append(factor)
                continue
            place = 0
            while place < len(masks) - 1 and not mask & masks[place]:
                place += 1
            members[place].append(factor)
        return (Stage((), tuple(opening)), *map(Stage, groups, map(tuple, members)))

    def involved(self, stage: Stage) -> int:
        mask = 0
        for factor in stage.factors:
            mask |= self.masks[factor]
        return mask

    def price(self, met: int, involved: int, group: int, rest: int) -> tuple[float, int, int]:
        """The time of one stage, and the cells of its table and of its result."""
        count = self.count
        rows, fresh = count[met], count[involved & self.now & ~met]
        terms, columns, table = count[group], count[rest], count[involved | group]
        work, result = fresh * terms * columns, rows * fresh * columns
        if not involved & rest and work >= BLAS_WORK:
            each = 90 + 0.04 * work + 0.2 * fresh * terms
        elif columns == 1:
            each = fresh * (3 + 0.2 * terms)
        else:
            each = 2 * fresh * terms + 0.7 * work
        traffic = (result + rows * terms * columns) * (0.15 if result < 2**18 else 0.4)
        building = (15_000 + table * (2 + group.bit_count())) / PRODUCTS
        return 1e-9 * (rows * each + traffic + building), table, result

    def groups(self, factors: Sequence[int], actions: Sequence[Sequence[int]]) -> list[Slots]:
        """The cheapest cuts in a good order for `factors`, if all `actions` are to follow it."""
        order = self.order(factors)
        singles = [(slot,) for slot in order]
        involved = [self.involved(stage) for stage in self.stages(singles, factors)[1:]]
        met = [0, *(mask & self.now for mask in accumulate(involved, or_))]
        done = [0, *accumulate(1 << slot for slot in order)]
        paths = [self.stages(singles, action) for action in actions]
        best: list[tuple[float, list[Slots]]] = [(0, [])]
        for end in range(1, len(order) + 1):
            branches = len({path[: end + 1] for path in paths})
            options, mask = [], 0
            for start in reversed(range(end)):
                mask |= involved[start]
                group, rest = done[end] ^ done[start], done[-1] ^ done[end]
                seconds = branches * self.price(met[start], mask, group, rest)[0]
                options.append((best[start][0] + seconds, start))
            seconds, start = min(options)
            best.append((seconds, [*best[start][1], order[start:end]]))
        return best[-1][1]

    def prices(self, stages: Sequence[Stage]) -> list[tuple[float, int, int]]:
        prices, met, rest = [], 0, _mask(self.summed)
        for stage in stages:
            group, involved = _mask(stage.group), self.involved(stage)
            rest ^= group
            prices.append(self.price(met, involved, group, rest) if involved else (0, 0, 0))
            met |= involved & self.now
        return prices


def route(stages: Sequence[Stage]) -> Slots:
    """The next slots in the order in which they are summed out."""
    return tuple(slot for stage in stages for slot in stage.group)


@lru_cache(maxsize=64)
def schedule(
    sizes: tuple[int, ...],
    slots: tuple[Slots, ...],
    uses: tuple[tuple[int, ...], ...],
    summed: Slots,
) -> Schedule:
    """How to sum the next slots `summed` out of the factors that each action `uses`."""
    planner = _Planner(sizes, slots, summed)
    popularity = Counter(factor for factors in uses for factor in factors)
    usual = [max(column, key=popularity.__getitem__) for column in zip(*uses, strict=True)]
    common = planner.groups(usual, uses)
    paid: set[tuple[Slots, tuple[Stage, ...]]] = set()

    def extra(stages: tuple[Stage, ...]) -> tuple[float, int, int, tuple[Stage, ...]]:
        """The time and table cells that `stages` add to the work so far, and their buffer."""
        prices, order = planner.prices(stages), route(stages)
        new = [price for k, price in enumerate(prices) if (order, stages[: k + 1]) not in paid]
        return sum(p[0] for p in new), sum(p[1] for p in new), sum(p[2] for p in prices), stages

    chosen: list[tuple[Stage, ...]] = []
    total, tables, buffer = 0.0, 0, 0
    for factors in uses:
        best = extra(planner.stages(common, factors))
        if best[0] > WORTH_PLANNING:
            own = extra(planner.stages(planner.groups(factors, [factors]), factors))
            # The first action to take the common order also pays for the others' shared stages.
            best = own if own[0] < (0.7 if chosen else 0.4) * best[0] else best
        seconds, table, cells, stages = best
        total, tables, buffer = total + seconds, tables + table, max(buffer, cells)
        order = route(stages)
        paid.update((order, stages[: k + 1]) for k in range(len(stages)))
        chosen.append(stages)
    states = math.prod(sizes[slot] for slot in summed)
    return Schedule(tuple(chosen), total + 1.5e-9 * states * len(uses), tables + buffer + states)
