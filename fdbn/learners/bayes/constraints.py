"""The arcs that a user requires or forbids."""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from fdbn.cpd import table_shape
from fdbn.errors import InputError, listing, unknown
from fdbn.learners.bayes.masks import members
from fdbn.space import Space

Arcs: TypeAlias = str | Iterable[str | Sequence[str]] | None


def parse_arcs(option: str, arcs: Arcs) -> list[tuple[str, str]]:
    """(parent, child) names from pairs or from text such as "a->b, b->c"."""
    pairs = []
    for item in arcs if isinstance(arcs, Iterable) and not isinstance(arcs, str) else [arcs]:
        if item is None:
            continue
        several = isinstance(item, str) and item.count("->") > 1
        for arc in str(item).split(",") if several else [item]:
            ends = [end.strip() for end in arc.split("->")] if isinstance(arc, str) else arc
            if not isinstance(ends, Sequence) or len(ends) != 2 or "" in ends:
                raise InputError(
                    f"{option} has {arc!r}, which is not an arc. "
                    "Write 'parent->child', or give a list of (parent, child) pairs."
                )
            pairs.append((str(ends[0]), str(ends[1])))
    return pairs


class ArcConstraints:
    """For each variable, masks of the slots that are `required` and `forbidden` as its parents."""

    def __init__(
        self, space: Space, require: list[tuple[str, str]], forbid: list[tuple[str, str]]
    ) -> None:
        self.space = space
        self.required, self.forbidden = self._masks(require), self._masks(forbid)
        for x, name in enumerate(space.names):
            for slot in members(self.required[x] & self.forbidden[x]):
                raise InputError(
                    f"The arc {space.slot_name(slot)}->{name} is both required and forbidden. "
                    "Remove it from one of the lists."
                )
            table_shape(space, x, members(self.required[x]))
        self.same_slice = any(mask >> len(space) for mask in self.required)
        self.order(range(len(space)))

    def order(self, preferred: Iterable[int]) -> list[int]:
        """The variables as `preferred`, but each after its required same-slice parents."""
        n, place = len(self.space), {x: i for i, x in enumerate(preferred)}
        sorter = TopologicalSorter({x: members(self.required[x] >> n) for x in place})
        try:
            sorter.prepare()
        except CycleError as error:
            names = listing(self.space.names[x] for x in error.args[1][1:])
            raise InputError(
                f"The required same-slice arcs form a cycle through {names}. Remove one of them."
            ) from None
        order: list[int] = []
        while sorter.is_active():
            ready = sorted(sorter.get_ready(), key=place.__getitem__)
            order += ready
            sorter.done(*ready)
        return order

    def _masks(self, arcs: list[tuple[str, str]]) -> list[int]:
        n = len(self.space)
        slots = {self.space.slot_name(slot): slot for slot in reversed(range(2 * n))}
        masks = [0] * n
        for parent, child in arcs:
            for name in (parent, child):
                if name not in slots:
                    raise unknown(f"variable in the arc {parent}->{child}:", name, self.space.names)
            masks[slots[child] % n] |= 1 << slots[parent]
        return masks
