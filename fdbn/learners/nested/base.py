"""The settings, thresholds and CPDs of a learner that compares nested parent sets."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from fdbn.common.arrays import Bools, Ints
from fdbn.common.progress import track
from fdbn.common.settings import number
from fdbn.counts import backed_off
from fdbn.cpd import CPD, Doubt
from fdbn.learners.kwik.thresholds import Thresholded
from fdbn.learners.nested.compare import NestedTest, Rule, least_count
from fdbn.learners.nested.tally import Tally
from fdbn.model import Model
from fdbn.space import Space

# The paper's experiments on Stock Trading.
MIN_COUNT = 20
FALSE_ALARM = 0.99
# With fewer distinct states a search is quick, and an agent cannot afford to set up a bar for it.
TRACKED_STATES = 1000

T = TypeVar("T")


class Nested(Thresholded):
    """A row is known after `min_count` (m) visits, and `false_alarm` (ρ) sets the thresholds σ_k.

    With `accuracy` (ε, in L∞) and `risk` (δ) both come from the theory instead: m_k is a multiple
    of V(k) = max(k, 1)²/ε²·ln(n·d^k/δ), and ρ a share of δ.
    """

    def __init__(
        self,
        min_count: int | None,
        false_alarm: float | None,
        accuracy: float | None,
        risk: float | None,
    ) -> None:
        if min_count is None and accuracy is None:
            min_count = MIN_COUNT
        super().__init__(min_count, accuracy, risk, false_alarm=false_alarm)
        false_alarm = FALSE_ALARM if false_alarm is None else false_alarm
        self.false_alarm = number("false_alarm", false_alarm, most=1, positive=True)

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        super().start(space, actions)
        self._tallies = [Tally(space) for _ in actions]
        self._sizes = np.array(space.sizes, dtype=np.int64)
        # The possible parents of each variable, and the variables that share one structure.
        self._orders = [tuple(range(len(space)))] * len(space)
        self._groups: list[list[int]] = []
        self._shared: dict[int, tuple[int, ...]] = {}
        if self.accuracy is None:
            self._rule = Rule(float(self.min_count), 0.0, 0.0, math.log(2 / self.false_alarm))
            return
        n = len(space)
        multiple, log_tests = self._theory(n)
        surprise = math.log(2 * (n + 1) / self.risk) + log_tests
        self._rule = Rule(0.0, multiple / self.accuracy**2, math.log(n / self.risk), surprise)
        self.min_count, self.false_alarm = self.threshold(()), 2 * math.exp(-surprise)

    def threshold(self, parents: tuple[int, ...]) -> int:
        """m_k: the visits at which a row over `parents` is known."""
        log_cells = math.log(self.space.count(parents))
        return math.ceil(least_count(self._rule, len(parents), log_cells))

    def observe(self, action: int, slots: Ints) -> None:
        self._tallies[action].add(*np.hsplit(slots, 2))

    def model(self) -> Model:
        if self._groups and len(self._cpds) < len(self.actions):
            actions = range(len(self.actions))
            found = [self._places(actions, group) for group in self._tracked(self._groups, actions)]
            shared = {x: at for group, at in zip(self._groups, found, strict=True) for x in group}
            if shared != self._shared:
                self._shared = shared
                self._cpds.clear()
        return super().model()

    def _places(self, actions: Sequence[int], variables: Sequence[int]) -> tuple[int, ...]:
        """Where the parents stand in the order, by the evidence of these actions and variables."""
        members = [(self._tallies[action], x) for action in actions for x in variables]
        counts = np.concatenate([tally.counts(x) for tally, x in members])
        visits = counts @ np.ones(counts.shape[1])
        rows = np.flatnonzero(visits)
        if not len(rows):
            return ()
        states = np.concatenate([tally.states[:, self._orders[x]] for tally, x in members])
        numbers = np.repeat(np.arange(len(members)), [len(tally.states) for tally, _ in members])
        sizes = self._sizes[list(self._orders[variables[0]])]
        columns = np.ascontiguousarray(states[rows].T)
        return self._search(NestedTest(columns, sizes, counts[rows], visits[rows], numbers[rows]))

    def network(self, action: int) -> tuple[CPD, ...]:
        return tuple(self._cpd(action, x) for x in self._tracked(range(len(self.space)), [action]))

    def _tracked(self, searches: Sequence[T], actions: Sequence[int]) -> Iterable[T]:
        states = sum(len(self._tallies[action].states) for action in actions)
        return track(searches, "Finding parents") if states >= TRACKED_STATES else searches

    def _cpd(self, action: int, variable: int) -> CPD:
        places = self._shared.get(variable)
        if places is None:
            places = self._places([action], [variable])
        parents = tuple(sorted(self._orders[variable][place] for place in places))
        counts = self._tallies[action].table(variable, parents)
        doubt = (counts.sum(axis=1) < self.threshold(parents)) * Doubt.FEW_DATA.value
        return CPD(variable, parents, backed_off(counts, self.space.shape(parents)), counts, doubt)

    def untested(self, states: Ints, size: int) -> Bools:
        """The pairs (state, action) in which some cell of `size` parents has under m_k visits."""
        thin = np.zeros((len(states), len(self.actions)), dtype=bool)
        for variable, parents in self._families(size):
            rows, least = self.space.rows(parents, states), self.threshold(parents)
            for action in np.flatnonzero(~thin.all(axis=0)):
                visits = self._tallies[action].table(variable, parents).sum(axis=1)
                thin[:, action] |= visits[rows] < least
            if thin.all():
                break
        return thin

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"false_alarm": self.false_alarm}

    @abstractmethod
    def _theory(self, variables: int) -> tuple[int, float]:
        """m_k / V(k), and the logarithm of the number of sequences that share the risk."""

    @abstractmethod
    def _search(self, evidence: NestedTest) -> tuple[int, ...]:
        """The best model's parents, as columns of the evidence."""

    @abstractmethod
    def _families(self, size: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The parent sets of one size that the search reads, each with a variable that uses it."""
