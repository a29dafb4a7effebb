"""Basic RL: the optimal policy of the estimated model, with no regard for safety."""

from fdbn.bellman import Plan, policy_iteration
from fdbn.common.arrays import Bools, Floats
from fdbn.tabular import Tabular
from spi.methods.base import Method


class Basic(Method):
    """Trusts every estimate, however few transitions are behind it."""

    def plan(
        self, problem: Tabular, baseline: Floats, known: Bools, counts: Floats, discount: float
    ) -> Plan:
        return policy_iteration(problem, discount)
