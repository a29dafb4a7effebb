"""An empty reward may be unknown or 0. Which it is matters only if it is not empty at random."""

from dataclasses import replace

import numpy as np

from fdbn.errors import InputError, listing
from fdbn.learners.rewards import RewardLearner
from fdbn.log import Log
from fdbn.space import MISSING

# Emptiness is a pattern if the transition explains this share of its variance.
EXPLAINED = 0.25


def settled(log: Log) -> Log:
    """The log to learn rewards from. Outcomes alone mean that the other steps pay nothing."""
    empty, last = np.isnan(log.reward), np.roll(log.first, -1) | log.terminated
    if empty.all():
        raise InputError(
            f"{log.source} has no rewards. Name its column with --reward or --cost, "
            "or give a reward table with --rewards."
        )
    writes_zero = (log.reward == 0).any()
    if not last.all() and empty[~last].all():
        nothing = empty & ~log.terminated
        note = f"Took {nothing.sum():,} empty rewards as 0, as only episodes' last steps have one."
        log = replace(log, reward=np.where(nothing, 0, log.reward), notes=(*log.notes, note))
    if not writes_zero:
        _refuse_pattern(log)
    return log


def _refuse_pattern(log: Log) -> None:
    whole = log.take((log.slots != MISSING).all(axis=1))
    empty = np.isnan(whole.reward).astype(float)
    if not empty.any():
        return
    learner = RewardLearner(log.space, log.actions)
    learner.update(replace(whole, reward=empty, terminated=np.zeros_like(whole.terminated)))
    names = list(dict.fromkeys(name for cause in learner.causes() for name in cause))
    chance = learner.mean().paid(log.space, whole.slots, whole.action)
    if names and (empty.mean() > 0.5 or chance.var() > EXPLAINED * empty.var()):
        raise InputError(
            f"{log.source}: the reward is empty in {np.isnan(log.reward).sum():,} rows, depending "
            f"on {listing(names)}, and is never 0. If an empty cell means that nothing was paid, "
            "write 0 there. If it means unknown, give a reward table with --rewards."
        )
