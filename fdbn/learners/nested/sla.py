"""SLA: parents with no order and no in-degree given (Chakraborty and Stone 2011, Algorithm 3).

The algorithm returns the first set φ, by size, for which SSLA returns φ on every sequence of φ
followed by other variables. That holds when no later variable matters, and when φ's own last one
does, or SSLA would return something shorter. The paper leaves two orders open. Here any member
of φ may come last, and of the sets of one size the best-fitting is tried first. Sequences with a
common beginning share their tests.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Ints
from fdbn.common.settings import whole
from fdbn.errors import InputError
from fdbn.learners.nested.base import Nested
from fdbn.learners.nested.compare import NestedTest, additions, log_likelihood
from fdbn.space import Space

# By default a parent set is extended in at most this many ways: in all ways, up to 11 variables.
EXTENSIONS = 2**11
PARENT_SETS = 2**17
ROW_VISITS = 2**32


class SLA(Nested):
    """`extension` is the most variables that are added to a parent set at once.

    A dependence that shows only in k variables together, as in their parity, needs k. With `alike`,
    a variable has the same parents under every action, and the actions pool their evidence.
    """

    name = "sla"

    def __init__(
        self,
        min_count: int | None = None,
        extension: int | None = None,
        alike: bool = False,
        false_alarm: float | None = None,
        accuracy: float | None = None,
        risk: float | None = None,
    ) -> None:
        super().__init__(min_count, false_alarm, accuracy, risk)
        self.extension = None if extension is None else whole("extension", extension)
        if not isinstance(alike, bool):
            raise InputError(f"alike is {alike!r}. For sla it must be True or False.")
        self.alike = alike

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        super().start(space, actions)
        n = len(space)
        affordable = [k for k in range(3, n + 1) if _subsets(n, k) <= EXTENSIONS]
        self._depth = min(self.extension or max(affordable, default=2), n)
        self._groups = [[x] for x in range(n)] if self.alike else []
        self._afford(_subsets(n, self._depth), 0)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"extension": self._depth, "alike": self.alike}

    def _theory(self, variables: int) -> tuple[int, float]:
        return variables, variables * math.log(2)

    def _search(self, evidence: NestedTest) -> tuple[int, ...]:
        def that_matter(parents: tuple[int, ...], depth: int) -> Ints:
            base = np.array(parents, dtype=np.int64)
            return additions(evidence, self._rule, base, depth).nonzero()[0]

        def misfit(parents: tuple[int, ...]) -> tuple[float, tuple[int, ...]]:
            fit = log_likelihood(evidence, np.array(parents, dtype=np.int64))
            return -round(fit, 10), parents

        n = len(self.space)
        candidates: set[tuple[int, ...]] = {()}
        for size in range(n):
            for parents in sorted(candidates, key=misfit):
                if not len(that_matter(parents, self._depth)):
                    return parents
            self._afford(math.comb(n, size) * (n - size), len(evidence.visits))
            candidates = {
                tuple(sorted((*others, last)))
                for others in combinations(range(n), size)
                for last in that_matter(others, 1).tolist()
            }
        return tuple(range(n))

    def _afford(self, sets: int, rows: int) -> None:
        fix = "Use fewer variables, a smaller extension, or the default learner."
        limits.require(sets // max(len(self.space), 1), PARENT_SETS, "parent sets for sla", fix)
        limits.require(sets * rows, ROW_VISITS, "parent sets times distinct states for sla", fix)

    def _families(self, size: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        # Every variable reads every set, so the first speaks for all.
        return ((0, parents) for parents in combinations(range(len(self.space)), size))


def _subsets(items: int, most: int) -> int:
    return sum(math.comb(items, size) for size in range(most + 1))
