"""LSE-RMax (Chakraborty and Stone 2011, section 5): R-max over SLA or SSLA, in phases.

SLA accepts a small parent set when it has no evidence against it, and an agent that exploits that
model may never meet any. An exploratory phase draws a size k from 0 to n, and also gives the bonus
to every pair in which some k variables have values that were tried fewer than m_k times.
"""

import math
from typing import Any

from fdbn.common.arrays import Bools
from fdbn.common.registry import resolve
from fdbn.common.settings import number, whole
from fdbn.errors import InputError
from fdbn.learners import LEARNERS
from fdbn.learners.kwik.thresholds import RISK
from fdbn.learners.nested.base import Nested
from fdbn.model import Model
from spi.agents.rmax import RMax

# The paper's experiments have no exploratory phase, which on SysAdmin is worse than random play.
# So is exploring in phases alone, for thousands of steps, at the paper's m of 20.
REGULAR_PHASES, MIN_COUNT = 4, 5


class LSERMax(RMax):
    """After every `regular_phases` (φ) phases of T steps, one is exploratory. None or ∞ for none.

    By default φ is 4 and m is 5. If φ is given, m is by default the learner's own.

    `accuracy` (ε) and `risk` (δ) choose the theory's settings: φ = ⌈(1 − 4ε)/ε⌉, and ε/(n·T) and
    δ/(n·|A|) for the learner.
    """

    default_learner = "sla"

    def __init__(
        self, *arguments: Any, regular_phases: float | str | None = "auto", **options: Any
    ) -> None:
        kind = resolve("learner", options.get("learner") or self.default_learner, LEARNERS)
        nested = isinstance(kind, type) and issubclass(kind, Nested)
        if regular_phases == "auto" and nested and options.get("accuracy") is None:
            options.setdefault("min_count", MIN_COUNT)
        super().__init__(*arguments, **options)
        if options.get("accuracy") is not None:
            accuracy = number("accuracy", options["accuracy"], positive=True)
            if accuracy >= 0.25:
                raise InputError(f"accuracy is {accuracy}. For lse-rmax it must be below 0.25.")
            if regular_phases in ("auto", None):
                regular_phases = math.ceil(round((1 - 4 * accuracy) / accuracy, 9))
            n, learner = len(self.space), self._nested("accuracy")
            learner.accuracy = accuracy / (n * self.horizon)
            learner.risk = (options.get("risk") or RISK) / (n * len(self.actions))
            learner.start(self.space, learner.actions)
        if regular_phases == "auto":
            regular_phases = REGULAR_PHASES if isinstance(self.learner, Nested) else None
        self.regular_phases: float = math.inf
        if regular_phases is not None and regular_phases != math.inf:
            self.regular_phases = whole("regular_phases", regular_phases)
            self._nested("regular_phases")
        self.exploring: int | None = None
        self._exploratory_phase: int | None = None

    def _nested(self, option: str) -> Nested:
        if not isinstance(self.learner, Nested):
            raise InputError(f"For lse-rmax, {option} needs the learner sla or ssla.")
        return self.learner

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"regular_phases": self.regular_phases}

    def review(self) -> None:
        phase = self.steps // self.horizon
        exploratory = phase if phase % (self.regular_phases + 1) == self.regular_phases else None
        if exploratory != self._exploratory_phase:
            self._exploratory_phase = exploratory
            size = int(self.random("size").integers(len(self.space) + 1))
            self.exploring = None if exploratory is None else size
            self.beliefs = None
        super().review()

    def known(self, model: Model) -> Bools:
        known = super().known(model)
        if self.exploring is None:
            return known
        return known & ~self._nested("regular_phases").untested(self.states, self.exploring)
