"""The one choice between exact planning on a list of states, and approximate planning.

Tied variables span a huge space of which little exists. Smoothed CPDs leak a little probability
into the rest, and following it there would be slow and tell nothing.
"""

from dataclasses import dataclass

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Ints
from fdbn.errors import TooLargeError
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.operators import krylov
from fdbn.operators.dense import DenseOperator, transition_tensor
from fdbn.operators.expectation import expected
from fdbn.operators.sparse import reachable
from fdbn.space import MISSING
from fdbn.state_index import StateIndex, distinct
from fdbn.tabular import Tabular, cost, tabulate

PLANNERS = ("auto", "exact", "approximate")
# Seconds per Bellman backup: up to the first no short cut is worth taking, and past the second
# solving every draw exactly takes too long.
QUICK = 0.002
EXACT_BACKUP = 0.02
# With no deadline a policy's value takes about this many backups.
BACKUPS = 30
TIMED_CELLS = 2**24
# A few states stand in for the space only if it is this many times larger.
SPARSE = 8
MOST_STATES = 1024
# The share of transitions that led to a state seen only once, which is about the chance that the
# next one would be new (Good and Turing).
NOVELTY = 1e-3


@dataclass(frozen=True, eq=False)
class ListedStates:
    """The `states` on which worlds are solved. If `closed`, a world is taken to stay among them."""

    states: Ints
    closed: bool = False

    def tabulate(self, world: MDP, tolerance: float = krylov.TOLERANCE) -> Tabular:
        if self.closed:
            return _confined(world, self.states)
        return tabulate(world.model, world.rewards, world.starts, self.states, tolerance)


def solvable(world: MDP) -> Tabular | None:
    """The exact problem of a world that is solved once, or None if it is too large."""
    try:
        return world.tabular
    except TooLargeError:
        return None


def check_horizon(horizon: int, choices: int) -> None:
    """Refuse to hold the values of so many `choices` (states times actions) at every step."""
    what = "action values over the horizon"
    limits.require(horizon * choices, limits.HORIZON_CELLS, what, "Shorten the horizon.")


def listed_states(
    learned: MDP, mean: MDP, log: Log, planner: str, horizon: int | None
) -> ListedStates | None:
    """The states on which to solve each of many draws, or None if they must be simulated."""
    if planner == "approximate":
        return None
    space, seconds = log.space, cost(mean.model)
    if seconds > QUICK:
        few = _closed_states(log, learned.starts)
        if few is None:
            seen = np.concatenate([learned.starts, log.state[(log.state != MISSING).all(axis=1)]])
            few = reachable(learned.model, seen, MOST_STATES)
        if few is not None and len(few) <= space.size // SPARSE:
            return ListedStates(few, closed=True)
    small = (horizon or 1) * space.size * len(log.actions) <= TIMED_CELLS or not horizon
    quick = small and seconds * max(1, (horizon or 0) / BACKUPS) <= EXACT_BACKUP
    if not quick and planner != "exact":
        return None
    states = space.states()
    if horizon:
        check_horizon(horizon, len(states) * len(log.actions))
    return ListedStates(states)


def _closed_states(log: Log, starts: Ints) -> Ints | None:
    """The log's states, if they are few and new ones have all but stopped appearing."""
    sizes = log.space.sizes
    before, after = (s[(s != MISSING).all(axis=1)] for s in (log.state, log.next_state))
    reached, _, counts = distinct(after, sizes)
    if len(reached) > MOST_STATES or (counts == 1).sum() + 1 > NOVELTY * len(after):
        return None
    states = distinct(np.concatenate([reached, before, starts]), sizes)[0]
    return states if len(states) <= MOST_STATES else None


def _confined(world: MDP, states: Ints) -> Tabular:
    """`world` on `states`, given that it stays among them."""
    tensor = transition_tensor(world.model, (), states)
    staying = np.maximum(tensor.sum(axis=1, keepdims=True), 1e-300)
    if world.rewards.ends:
        tensor = transition_tensor(world.model, world.rewards.ends, states)
    rewards = expected(world.model, world.rewards.terms, states)
    rows = StateIndex(states, world.space.sizes).find(world.starts)
    start = np.bincount(rows, minlength=len(states)) / len(rows)
    return Tabular(states, DenseOperator(tensor / staying), rewards, start)
