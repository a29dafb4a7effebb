"""Planning on the logged states alone, when they are evidently all that there is.

Tied variables span a huge space of which little exists. Smoothed CPDs leak a little probability
into the rest, and following it there would be slow and tell nothing.
"""

import numpy as np

from fdbn.common.arrays import Ints
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.operators.dense import DenseOperator, transition_tensor
from fdbn.operators.expectation import expected
from fdbn.space import MISSING
from fdbn.state_index import StateIndex, distinct
from fdbn.tabular import Tabular

MOST_STATES = 1024
# The share of transitions that led to a state seen only once, which is about the chance that the
# next one would be new (Good and Turing).
NOVELTY = 1e-3


def closed_states(log: Log, starts: Ints) -> Ints | None:
    """The log's states, if they are few and new ones have all but stopped appearing."""
    sizes = log.space.sizes
    before, after = (s[(s != MISSING).all(axis=1)] for s in (log.state, log.next_state))
    reached, _, counts = distinct(after, sizes)
    if len(reached) > MOST_STATES or (counts == 1).sum() + 1 > NOVELTY * len(after):
        return None
    states = distinct(np.concatenate([reached, before, starts]), sizes)[0]
    return states if len(states) <= MOST_STATES else None


def confined(world: MDP, states: Ints) -> Tabular:
    """`world` on `states`, given that it stays among them."""
    tensor = transition_tensor(world.model, (), states)
    staying = np.maximum(tensor.sum(axis=1, keepdims=True), 1e-300)
    if world.rewards.ends:
        tensor = transition_tensor(world.model, world.rewards.ends, states)
    rewards = expected(world.model, world.rewards.terms, states)
    rows = StateIndex(states, world.space.sizes).find(world.starts)
    start = np.bincount(rows, minlength=len(states)) / len(rows)
    return Tabular(states, DenseOperator(tensor / staying), rewards, start)
