"""SSLA: the parents lead a given order (Chakraborty and Stone 2011, Algorithms 1 and 2).

Only their number is unknown. It is the least k past which no variable in the order matters.
"""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

from fdbn.errors import InputError, listing
from fdbn.learners.nested.base import Nested
from fdbn.learners.nested.compare import NestedTest, prefix_size
from fdbn.space import Space

Order = Sequence[str] | Mapping[str, Sequence[str]]


class SSLA(Nested):
    """`order` lists the possible parents: one list, a list per variable, or a JSON file of either.

    A variable without a list tries itself, then the nearest variables, as if they stood in a ring.
    `alike` gives lists of variables that have equally many parents under every action, and pool
    their evidence for that number; each keeps its own probabilities. `True` joins all that it can.
    """

    name = "ssla"

    def __init__(
        self,
        min_count: int | None = None,
        order: Order | str | PathLike[str] | None = None,
        alike: bool | Sequence[Sequence[str]] = False,
        false_alarm: float | None = None,
        accuracy: float | None = None,
        risk: float | None = None,
    ) -> None:
        super().__init__(min_count, false_alarm, accuracy, risk)
        if isinstance(order, str | PathLike):
            from fdbn.reading import read_json

            order = read_json(order)
        self.order, self.alike = order, alike

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        super().start(space, actions)
        self._orders = _orders(space, self.order)
        self._groups = self._like_variables()

    def settings(self) -> dict[str, Any]:
        names = self.space.names
        return super().settings() | {
            "order": {names[x]: [names[p] for p in order] for x, order in enumerate(self._orders)},
            "alike": [[names[x] for x in group] for group in self._groups],
        }

    def _theory(self, variables: int) -> tuple[int, float]:
        return 1, 0.0

    def _search(self, evidence: NestedTest) -> tuple[int, ...]:
        return tuple(range(prefix_size(evidence, self._rule)))

    def _like_variables(self) -> list[list[int]]:
        shapes = [self.space.shape((x, *order)) for x, order in enumerate(self._orders)]
        if isinstance(self.alike, bool):
            kinds = dict.fromkeys(shapes) if self.alike else ()
            return [[x for x, shape in enumerate(shapes) if shape == kind] for kind in kinds]
        if not isinstance(self.alike, list | tuple):
            raise InputError(f"alike is {self.alike!r}. Give True, False or lists of variables.")
        groups = [list(_positions(self.space, "A group in alike", names)) for names in self.alike]
        _positions(self.space, "alike", [name for names in self.alike for name in names])
        for group in groups:
            if len({shapes[x] for x in group}) > 1:
                raise InputError(
                    f"{listing(self.space.names[x] for x in group)} cannot be alike: they, or the "
                    "variables at one place in their orders, have different numbers of values."
                )
        return [group for group in groups if group]

    def _families(self, size: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        return ((x, order[:size]) for x, order in enumerate(self._orders))


def _orders(space: Space, given: Any) -> list[tuple[int, ...]]:
    n = len(space)
    if given is not None and not isinstance(given, Mapping):
        return [_positions(space, "The order", given)] * n
    offsets = [(place + 1) // 2 * (-1) ** place for place in range(n)]  # 0, -1, 1, -2, 2, ...
    orders = [tuple((x + offset) % n for offset in offsets) for x in range(n)]
    for name, names in (given or {}).items():
        orders[space.position(name)] = _positions(space, f"The order of {name!r}", names)
    return orders


def _positions(space: Space, what: str, names: Any) -> tuple[int, ...]:
    if not isinstance(names, list | tuple):
        raise InputError(f"{what} is {names!r}. It must be a list of variable names.")
    positions = tuple(map(space.position, names))
    for place, x in enumerate(positions):
        if x in positions[:place]:
            raise InputError(f"{what} has {space.names[x]!r} twice. List each variable once.")
    return positions
