"""The baseline estimated from the log, and where it avoids each action.

A smooth estimate would spread an action into the very states where the real baseline shuns it. So
every condition on up to three variables is also checked for an action that is missing from it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.special import softmax

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.logistic import logistic
from fdbn.log import Log
from fdbn.policy import Policy
from fdbn.rewards import Term
from fdbn.space import MISSING, Space
from fdbn.state_index import distinct
from spi.beliefs.term_stack import TermStack
from spi.constraints import USES

# An avoided action is taken at most this often, and at most a tenth as often as usual.
AVOIDED = 0.01
ALARM = 2.0
USES_PER_NAT = 30
CONFINED = 0.5
CONDITION_CELLS = 2**16
SCAN_BUDGET = 1e9
# Trying a condition costs as much as counting this many more rows.
OVERHEAD = 50_000
FIT_ROWS = 100_000
PAIRS = 100
PAIR_RIDGE = 4


@dataclass(frozen=True, eq=False, repr=False)
class EstimatedBaseline(Policy):
    """A softmax of the `logits`, over the actions that no term of `suspicion` closes.

    It is its own `Constraint`. `suspicion` is the evidence, past its threshold, that the real
    baseline avoids an action under a condition.
    """

    space: Space
    actions: tuple[str, ...]
    logits: tuple[Term, ...]
    suspicion: tuple[Term, ...]

    @classmethod
    def of(cls, log: Log) -> "EstimatedBaseline":
        return cls(log.space, log.actions, _logits(log), _suspicion(log))

    @property
    def baseline(self) -> Policy:
        return self

    def __repr__(self) -> str:
        return f"<Estimated baseline: {len(self.actions)} actions>"

    @cached_property
    def _logits(self) -> TermStack:
        return TermStack(self.space, len(self.actions), self.logits)

    @cached_property
    def _suspicion(self) -> TermStack:
        return TermStack(self.space, len(self.actions), self.suspicion)

    def __call__(self, states: Ints) -> Floats:
        return softmax(np.where(self.caps(states) > 0, self._logits.total(states), -np.inf), axis=1)

    def caps(self, states: Ints) -> Floats:
        """1 for an open action and 0 for a closed one. If all are closed, the least so opens."""
        worst = self._suspicion.largest(states)
        return (worst <= worst.min(axis=1, keepdims=True)).astype(float)


def _logits(log: Log) -> tuple[Term, ...]:
    """Multinomial logistic regression of the action on each variable and, if they are few, pair."""
    log = log.take(slice(None, None, -(-len(log) // FIT_ROWS)))
    space, width = log.space, len(log.actions)
    states, place, _ = distinct(log.state, space.sizes)
    uses = np.zeros((len(states), width))
    np.add.at(uses, (place, log.action), 1)
    scopes: list[tuple[int, ...]] = [(), *((x,) for x in range(len(space)))]
    pairs = list(combinations(range(len(space)), 2))
    if len(pairs) <= PAIRS and sum(map(space.count, pairs)) <= len(log):
        scopes += pairs
    sizes = [space.count(scope) for scope in scopes]
    starts = np.cumsum([0, *sizes])
    cells = np.stack([space.rows(scope, states) for scope in scopes], axis=1) + starts[:-1]
    whole = np.stack([(states[:, scope] != MISSING).all(axis=1) for scope in scopes], axis=1)
    design = sparse.csr_array(
        (np.ones(whole.sum()), (np.nonzero(whole)[0], cells[whole])), (len(states), starts[-1])
    )
    # The library has one penalty for all weights, so a column is scaled to get a heavier one.
    scale = np.repeat([PAIR_RIDGE**-0.5 if len(scope) == 2 else 1 for scope in scopes], sizes)
    rows, taken = np.nonzero(uses)
    weights = logistic((design * scale).tocsr()[rows], taken, width, uses[rows, taken])
    tables = np.split(weights.T * scale, starts[1:-1], axis=1)
    return tuple(map(Term, scopes, tables))


def _suspicion(log: Log) -> tuple[Term, ...]:
    """For each condition, the log odds that an action is avoided there, where they are high."""
    space, width = log.space, len(log.actions)
    columns, _, count = distinct(
        np.column_stack([log.state, log.action]), (*space.sizes, len(log.actions))
    )
    columns = np.asfortranarray(columns)
    gaps = columns == MISSING
    totals = np.bincount(log.action, minlength=width)[:, None]
    # An action with too few uses is closed everywhere; the rarer, the more firmly.
    terms = [Term((), np.where(totals < USES, 1e6 * (USES - totals), 0.0))]
    scopes: list[tuple[int, ...]] = [()]
    for size in (1, 2, 3):
        wider = sorted({tuple(sorted({*s, x})) for s in scopes for x in range(len(space))})
        wider = [s for s in wider if len(s) == size and space.count(s) * width <= CONDITION_CELLS]
        # More conditions give more false alarms, but a false alarm costs less than a miss.
        threshold = ALARM + math.log(max(math.comb(len(space), size), 1)) / 2
        strongest = {}
        for scope in wider:
            cells = space.rows(scope, columns) + space.count(scope) * columns[:, -1].astype(int)
            whole = ~gaps[:, scope].any(axis=1)
            uses = np.bincount(cells[whole], count[whole], space.count(scope) * width)
            odds = _avoidance(uses.reshape(width, -1).astype(float), threshold)
            strongest[scope] = odds.max()
            if strongest[scope] > 0:
                terms.append(Term(scope, np.maximum(odds, 0)))
        # When not every larger condition can be tried, the most suspect ones are extended.
        affordable = int(SCAN_BUDGET / ((len(columns) + OVERHEAD) * len(space) * (size + 1))) + 1
        scopes = sorted(strongest, key=lambda s: -strongest[s])[:affordable]
    return tuple(terms)


def _avoidance(uses: Floats, threshold: float) -> Floats:
    """Log odds (action, cell) that an action is avoided in each cell of one condition table.

    There are two ways to be: a hole in an action that is common elsewhere, at prior odds of
    −`threshold`; or a cell outside the few that an action keeps to, even one never visited.
    """
    visits, total = uses.sum(axis=0), uses.sum(axis=1, keepdims=True)

    def against(usual: Floats) -> Floats:
        rare = np.minimum(AVOIDED, usual / 10)
        return uses * np.log(rare / usual) + (visits - uses) * (np.log1p(-rare) - np.log1p(-usual))

    # No hole in a rare action could ever look conspicuous, so less is asked of those.
    hole = against((total - uses + 0.5) / (visits.sum() - visits + len(uses)))
    hole -= np.minimum(threshold, total / USES_PER_NAT)
    # How often a use is repeated in its own cell gives the action's rate where it is not avoided.
    overall = (total + 0.5) / (visits.sum() + len(uses))
    repeats = (uses * (uses - 1)).sum(axis=1, keepdims=True) + USES * overall
    rate = repeats / ((uses * (visits - 1)).sum(axis=1, keepdims=True) + USES)
    outside = against(rate) + np.log(np.maximum(rate / overall - 1, 1e-300)) - CONFINED
    outside = np.where(rate > 2 * overall, outside, -np.inf)
    return np.where(uses < USES, np.maximum(hole, outside), -np.inf)
