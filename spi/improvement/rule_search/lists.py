"""An ordered list of boxes: add the best new one, refit each among the others, and trade."""

from dataclasses import dataclass, field

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from spi.improvement.rule_search.boxes import GROUPS, SLOTS, ascend, best_corner, inside

TRIED = 3  # Actions and places for each new rule.
TRADES = 3
CORNER_CELLS = 150_000


@dataclass(eq=False)
class Box:
    """A rule, as in `boxes`. `rows` are those that it holds for."""

    action: int
    allowed: Bools
    bounds: Ints
    rows: Bools


@dataclass(eq=False)
class BoxList:
    """`gain` (action, row) has as_today last. A bound costs `price`, and a rule twice that.

    `sizes` (column,) counts each column's bins, and `ordered` marks the numbers.
    """

    bins: Ints
    gain: Floats
    sizes: Ints
    ordered: Bools
    price: float
    boxes: list[Box] = field(default_factory=list)

    def __post_init__(self) -> None:
        for box in self.boxes:
            self.place(box)
        # Bins hold about equally many rows, so these groups do too.
        self._groups = np.minimum(np.arange(SLOTS) * GROUPS // self.sizes[:, None], GROUPS)

    @property
    def named(self) -> Bools:
        """The columns that some rule tests."""
        return sum((box.bounds for box in self.boxes), 0 * self.sizes) > 0

    def place(self, box: Box) -> None:
        box.rows = inside(self.bins, box.allowed, box.bounds)

    def earned(self, boxes: list[Box]) -> Floats:
        earned = self.gain[-1]
        for box in reversed(boxes):
            earned = np.where(box.rows, self.gain[box.action], earned)
        return earned

    def net(self, boxes: list[Box]) -> float:
        return self.earned(boxes).sum() - self.price * sum(b.bounds.sum() + 2 for b in boxes)

    def reached(self, k: int) -> Bools:
        """The rows that no rule before place `k` takes."""
        reached = np.ones(len(self.bins), dtype=bool)
        for box in self.boxes[:k]:
            reached &= ~box.rows
        return reached

    def worth(self, k: int) -> Floats:
        """What each row gains if rule `k` holds for it."""
        later = self.earned(self.boxes[k + 1 :])
        return (self.gain[self.boxes[k].action] - later) * self.reached(k)

    def grow(self, most: int) -> None:
        while len(self.boxes) < most and self._add():
            self.refit()
        for _ in range(TRADES if len(self.boxes) == most else 0):
            before = [Box(b.action, b.allowed.copy(), b.bounds.copy(), b.rows) for b in self.boxes]
            if self._add():
                self.refit()
                if len(self.boxes) > most:
                    lists = (self.boxes[:k] + self.boxes[k + 1 :] for k in range(most + 1))
                    self.boxes = max(lists, key=self.net)
                    self.refit()
            if self.net(self.boxes) <= self.net(before) + self.price:
                self.boxes = before
                break

    def refit(self) -> None:
        for k in reversed(range(len(self.boxes))):
            box = self.boxes[k]
            box.action = int((self.gain @ (box.rows & self.reached(k))).argmax())
            if self._ascend(box, self.worth(k)) <= 2 * self.price:
                del self.boxes[k]
            self.place(box)

    def _ascend(self, box: Box, worth: Floats) -> float:
        return ascend(
            self.bins, worth, box.allowed, box.bounds, self.sizes, self.ordered, self.price
        )

    def _add(self) -> bool:
        """Add the best rule found for the front or the end of the list, if it pays."""
        change, count = self.gain - self.earned(self.boxes), len(self.boxes)
        options = [
            (np.maximum(worth, 0).sum(), place, action, worth)
            for place in dict.fromkeys((count, 0))
            for action, worth in enumerate(change * self.reached(place))
        ]
        best, found = 2 * self.price, None
        for hope, place, action, worth in sorted(options, key=lambda o: -o[0])[:TRIED]:
            if hope > best:
                net, box = self._fitted(action, worth)
                if net > best:
                    best, found = net, (place, box)
        if found:
            self.place(found[1])
            self.boxes.insert(*found)
        return found is not None

    def _fitted(self, action: int, worth: Floats) -> tuple[float, Box]:
        width = len(self.sizes)
        boxes = [
            Box(action, np.ones((width, SLOTS), bool), np.zeros(width, int), np.empty(0, bool))
            for _ in range(2)
        ]
        # Where losses abound, the best single test is one that nothing passes. So start with
        # losses scaled down to the size of the gains.
        gains, losses = np.maximum(worth, 0), np.minimum(worth, 0).clip(-3 * worth.max())
        scale = min(1.0, gains.sum() / max(-losses.sum(), self.price))
        eased = gains + scale * losses
        if width > 1:
            self._seed(boxes[1], eased)
        nets = []
        for box in boxes:
            if scale < 0.5:
                self._ascend(box, eased)
                self._ascend(box, gains + np.sqrt(scale) * losses)
            nets.append(self._ascend(box, worth))
        return max(nets), boxes[int(np.argmax(nets))]

    def _seed(self, box: Box, worth: Floats) -> None:
        width = len(self.sizes)
        rows = np.flatnonzero(worth)[: max(1000, CORNER_CELLS // width**2)]
        groups = self._groups.astype(np.uint8)[np.arange(width), self.bins[rows]]
        corner = best_corner(groups, worth[rows] - worth[rows].mean())
        for column, cut, above in (corner[:3], corner[3:]):
            own = self._groups[column]
            box.allowed[column], box.bounds[column] = ((own >= cut) == above) & (own < GROUPS), 1
