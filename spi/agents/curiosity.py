"""Random rewards and endings for what has hardly been tried, when they are being learned.

The reward learner's draws are uncertain only about the tables that it has chosen, so a reward that
it has never met, or has met once, would stay unknown. Further tables stand for those that it has
not chosen: one over the action and each variable, and one over the action and the whole state. Each
is a Gaussian draw, given what the tables before it leave unexplained.
"""

import numpy as np

from fdbn.log import Log
from fdbn.rewards import Rewards, Term
from fdbn.space import MISSING

RECENT_ROWS = 200_000


def curious(rewards: Rewards, log: Log, rng: np.random.Generator) -> Rewards:
    """`rewards` with one draw of the further tables."""
    log = log.take(slice(-RECENT_ROWS, None))
    log = log.take((log.slots != MISSING).all(axis=1) & ~np.isnan(log.reward))
    space, terms = log.space, list(rewards.terms)
    spread = (np.ptp(log.reward) or abs(log.reward[0]) if len(log) else 0) or 1.0
    errors = (log.reward - rewards.paid(space, log.slots, log.action)) / spread
    noise = errors @ errors / max(len(log), 1)
    boldness = 1 / rng.uniform(0.01, 1)
    for scope in dict.fromkeys([*((x,) for x in range(len(space))), tuple(range(len(space)))]):
        shape = len(log.actions), space.count(scope)
        cells = log.action * shape[1] + space.rows(scope, log.state)
        visits = np.bincount(cells, minlength=shape[0] * shape[1])
        if len(scope) == 1:
            prior = 1 / len(space)
        else:
            # The more pairs that a few tables explain, the less likely the next is to surprise.
            prior = min(1, (1 + len(rewards.terms)) / (1 + np.count_nonzero(visits))) ** 2
        # A reward that has been the same a few times may yet be a random one.
        doubt = noise + prior / (1 + visits) ** 2
        variance = 1 / (1 / prior + visits / doubt)
        mean = variance * np.bincount(cells, errors, len(visits)) / doubt
        table = rng.normal(mean, np.sqrt(variance))
        errors = errors - table[cells]
        if len(scope) == 1:
            # The rewards so far may be tiny beside those to come, so now and then expect far more.
            table[visits == 0] *= boldness
        terms.append(Term(scope, spread * table.reshape(shape)))
    return Rewards(tuple(terms), rewards.ends)


def reprieved(rewards: Rewards, log: Log, rng: np.random.Generator) -> Rewards:
    """`rewards` with their last ending, the learned one, lifted from some untried pairs.

    If only one action was taken in a state, and ended the episode, the learner blames the state.
    The more pairs have ended one, the less likely it is that another is an exception.
    """
    space, learned = log.space, rewards.ends[-1]
    if any(slot >= len(space) for slot in learned.slots):
        return rewards
    log = log.take(slice(-RECENT_ROWS, None))
    log = log.take((log.state != MISSING).all(axis=1))
    shape = len(log.actions), space.size
    pairs = log.action * space.size + space.index(log.state)
    lifted = rng.random(shape) < 1 / (1 + len(np.unique(pairs[log.terminated])))
    lifted.put(pairs, False)
    chances = learned.table[:, space.rows(learned.slots, space.states())]
    ending = Term(tuple(range(len(space))), chances * ~lifted)
    return Rewards(rewards.terms, (*rewards.ends[:-1], ending))
