"""The learner that is told the structure (Guestrin et al. 2002)."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from os import PathLike
from typing import Any

from fdbn.errors import InputError, listing, unknown
from fdbn.labels import label_key
from fdbn.learners.kwik.fixed import FixedStructure, Structure
from fdbn.learners.kwik.thresholds import samples_needed
from fdbn.reading import read_parents


class KnownParents(FixedStructure):
    """A row is known once its parents' values have been seen `min_count` (m) times.

    `parents` is `{action: {variable: [parent, ...]}}` or a JSON file of that form. A parent named
    `next_x` is in the same slice. Entries for other actions or variables are passed over.
    """

    name = "known-parents"

    def __init__(
        self,
        parents: Any = None,
        min_count: int | None = None,
        accuracy: float | None = None,
        risk: float | None = None,
    ) -> None:
        super().__init__(min_count, accuracy, risk)
        if parents is None:
            raise InputError(
                "The known-parents learner needs parents: a JSON file (--parents FILE) or a dict "
                "of the form {action: {variable: [parent, ...]}}."
            )
        self.parents = read_parents(parents)
        self._source = str(parents) if isinstance(parents, str | PathLike) else "The parents"

    def structure(self) -> Structure:
        given = {label_key(action): entry for action, entry in self.parents.items()}
        for action in self.actions:
            if label_key(action) not in given:
                raise InputError(
                    f"{self._source}: no entry for the action {action!r}, only for "
                    f"{listing(self.parents)}. Add one."
                )
        return [self._slots(action, given[label_key(action)]) for action in self.actions]

    def _slots(self, action: str, entry: Mapping[str, list[str]]) -> list[tuple[int, ...]]:
        names, n = self.space.names, len(self.space)
        slots = {self.space.slot_name(slot): slot for slot in reversed(range(2 * n))}
        where = f"{self._source}, under the action {action!r}"
        for name in names:
            if name not in entry:
                raise InputError(
                    f"{where}: no parents for {name!r}, only for {listing(entry)}. "
                    "Add them, or [] for none."
                )
            for parent in entry[name]:
                if parent not in slots:
                    raise InputError(f"{where}: {unknown(f'parent of {name!r}:', parent, names)}")
        parents = [tuple(sorted({slots[parent] for parent in entry[name]})) for name in names]
        peers = {names[x]: [names[s - n] for s in parents[x] if s >= n] for x in range(n)}
        try:
            TopologicalSorter(peers).prepare()
        except CycleError as error:
            raise InputError(
                f"{where}: the next_ parents form a cycle, {' -> '.join(error.args[1])}. "
                "Remove one of these arcs."
            ) from None
        return parents

    def derived_counts(self, accuracy: float, parameters: int) -> list[int]:
        n = len(self.space)
        if any(slot >= n for row in self.structure() for parents in row for slot in parents):
            raise InputError("The theory behind accuracy has no next_ parents. Give min_count.")
        return [samples_needed(accuracy / n, k, parameters, self.risk) for k in self.space.sizes]
