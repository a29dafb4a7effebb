"""Reward tables over the next state, beside a log that does not show where its episodes ended.

A model of such a log has seen only the steps that went on. It never reaches the end states, so what
a table pays there would be lost without a trace.
"""

from dataclasses import replace

import numpy as np

from fdbn.errors import InputError, listing
from fdbn.learners.rewards.gaps import hidden_at_endings
from fdbn.log import Log
from fdbn.rewards import Rewards
from fdbn.space import MISSING


def reconciled(log: Log, rewards: Rewards) -> tuple[Log, Rewards | None]:
    """The inputs, without the tables if only the log's own rewards can price its endings."""
    n = len(log.space)
    used = {slot for term in (*rewards.terms, *rewards.ends) for slot in term.slots}
    unseen = np.flatnonzero(hidden_at_endings(log.slots, log.first, log.terminated)).tolist()
    later = [x for x in unseen if n + x in used]
    if not later or (not rewards.ends and _by_the_clock(log, later)):
        return log, rewards
    hidden = log.terminated & (log.next_state[:, later] == MISSING).any(axis=1)
    names = listing(log.space.slot_name(n + x) for x in later)
    cause = (
        f"The reward table depends on {names}, but {log.source} does not show the state that "
        f"{hidden.sum():,} of its episodes ended in"
    )
    if np.isnan(log.reward[hidden]).all() or not _agree(log, rewards):
        raise InputError(
            f"{cause}. Add a closing row, with a state and no action, to each episode, or leave "
            "out --rewards to learn rewards and termination from the log."
        )
    note = f"{cause}. Used the log's rewards, which match the table wherever both are known."
    return replace(log, notes=(*log.notes, note)), None


def _by_the_clock(log: Log, variables: list[int]) -> bool:
    """Whether episodes end at one fixed step, and the other steps show every next value."""
    last = log.step == log.step.max()
    return np.array_equal(log.terminated, last) and all(
        np.isin(np.arange(log.space.sizes[x]), log.next_state[:, x]).all() for x in variables
    )


def _agree(log: Log, rewards: Rewards) -> bool:
    """Whether the logged rewards are the table's, up to rounding, where both are known."""
    slots = [slot for term in rewards.terms for slot in term.slots]
    rows = (log.slots[:, slots] != MISSING).all(axis=1) & ~np.isnan(log.reward)
    paid = rewards.paid(log.space, log.slots[rows], log.action[rows])
    return bool(rows.any()) and np.allclose(log.reward[rows], paid, 0, 0.005 * np.abs(paid).max())
