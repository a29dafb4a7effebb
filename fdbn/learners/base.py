"""The protocol that every learner follows."""

from abc import ABC, abstractmethod
from typing import Protocol, runtime_checkable

import numpy as np

from fdbn.log import Log
from fdbn.model import Model
from fdbn.space import Space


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
