"""The protocol that every learner follows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from fdbn.common.arrays import Ints
from fdbn.common.progress import track
from fdbn.cpd import CPD
from fdbn.log import Log
from fdbn.model import Model
from fdbn.space import CODE, Space


class Learner(ABC):
    """Turns transitions into a `Model`: a best estimate everywhere, and where it is known.

    The constructor takes the settings alone, as keywords with defaults. Then `start` is called
    once, and `update` and `model` any number of times.
    """

    space: Space
    actions: tuple[str, ...]

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        """Forget all data, and prepare for these variables and actions."""
        self.space, self.actions = space, actions

    @abstractmethod
    def update(self, log: Log) -> None:
        """Learn from more transitions, one or millions. Cells may be `MISSING`."""

    @abstractmethod
    def model(self) -> Model:
        """The current model. Later updates do not change it."""


@runtime_checkable
class Posterior(Protocol):
    """A learner that also knows how uncertain it is."""

    def mean(self) -> Model:
        """The most probable structure with posterior-mean rows: the model to plan in."""

    def draw(self, rng: np.random.Generator) -> Model:
        """One model from the posterior."""


class PerAction(Learner):
    """A learner whose actions share no data, so that an update leaves the others' CPDs alone."""

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        super().start(space, actions)
        self._cpds: dict[int, tuple[CPD, ...]] = {}

    def update(self, log: Log) -> None:
        for action in _tracked(np.unique(log.action).tolist(), "Counting"):
            self.observe(action, np.ascontiguousarray(log.slots[log.action == action], dtype=CODE))
            self._cpds.pop(action, None)

    def model(self) -> Model:
        actions = range(len(self.actions))
        for action in _tracked([a for a in actions if a not in self._cpds], "Learning"):
            self._cpds[action] = self.network(action)
        return Model(
            self.space, self.actions, tuple(map(self._cpds.__getitem__, actions)), self.details()
        )

    @abstractmethod
    def observe(self, action: int, slots: Ints) -> None:
        """Learn from one action's transitions (row, slot), in the log's order."""

    @abstractmethod
    def network(self, action: int) -> tuple[CPD, ...]:
        """One action's CPDs, in arrays that later updates leave alone."""

    def details(self) -> dict[str, Any]:
        """The learner's name and settings, as JSON data."""
        return {"learner": type(self).__name__}


def _tracked(actions: list[int], description: str) -> Iterable[int]:
    # An agent's step touches one action, and cannot afford to set up a bar.
    return track(actions, description) if len(actions) > 1 else actions
