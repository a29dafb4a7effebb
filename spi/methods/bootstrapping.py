"""Safe policy improvement with baseline bootstrapping (Laroche et al. 2019).

Both methods maximise the value in the estimated model over a set of policies. On each pair that
is not known, Π_b asks for π(a|s) = π_b(a|s), and Π_≤b for π(a|s) ≤ π_b(a|s).
"""

import numpy as np

from fdbn.bellman import Plan, greedy, policy_iteration
from fdbn.common.arrays import Bools, Floats
from fdbn.tabular import Tabular
from spi.constraints import fill
from spi.methods.base import Method


class SPIBB(Method):
    """Π_b: the baseline's probability on the known actions goes to the best of them."""

    def plan(
        self, problem: Tabular, baseline: Floats, known: Bools, counts: Floats, discount: float
    ) -> Plan:
        kept = np.where(known, 0, baseline)
        free = (baseline - kept).sum(axis=1, keepdims=True)

        def step(q: Floats) -> Floats:
            return kept + free * greedy(np.where(known, q, -np.inf))

        return policy_iteration(problem, discount, step, baseline)


class SPIBBLeq(Method):
    """Π_≤b: an action that is not known may lose probability, but never gain any."""

    def plan(
        self, problem: Tabular, baseline: Floats, known: Bools, counts: Floats, discount: float
    ) -> Plan:
        caps = np.where(known, 1, baseline)
        return policy_iteration(problem, discount, lambda q: fill(q, caps), baseline)
