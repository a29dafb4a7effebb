"""Choices that the log cannot speak for, which a limit or a given policy may make all the same."""

from dataclasses import replace

import numpy as np

from fdbn.common.arrays import Floats
from spi.beliefs.beliefs import Beliefs
from spi.beliefs.holes import FencedSupport
from spi.evaluation.logged import LogEstimate
from spi.improvement.certify import Certificate

# A policy leans on the unknown if more than this share of its choices is far outside the support.
UNSUPPORTED = 0.005


def unsupported(beliefs: Beliefs, check: LogEstimate) -> Floats:
    """The policy's choices (decision, action) that the log cannot speak for, as shares of all."""
    support, today = beliefs.practice
    today, weight = today[: len(check.chances)], check.sample.weight
    return (check.chances - today).clip(0) * support.lacks(today) * weight[:, None] / weight.sum()


def allowing_for_unknown(beliefs: Beliefs, found: Certificate) -> Certificate:
    """`found` with bounds that allow for such choices, and no figure that rewards rule out.

    Each may cost or earn as much as any surprise in the log. One that today's practice shuns
    outright may turn the best logged episode into the worst.
    """
    check, sample, (support, today) = found.check, found.check.sample, beliefs.practice
    earned = np.bincount(sample.cluster, sample.weight * np.nan_to_num(sample.reward))
    span, surprise = np.ptp(earned) * len(earned), np.abs(check.error).max()
    shunned = isinstance(support, FencedSupport) | (today[: len(sample)] <= 0)
    choices = unsupported(beliefs, check) * sample.weight.sum()
    unknown = max(min(choices.sum() * surprise, span), (choices * shunned).sum() * span)
    possible = _possible(beliefs)
    figures = [found.low - unknown, found.high + unknown, found.gain]
    low, high, gain = np.clip(figures, *(possible - found.baseline_value)).tolist()
    value = float(np.clip(found.policy_value, *possible))
    return replace(found, low=low, high=high, gain=gain, policy_value=value)


def _possible(beliefs: Beliefs) -> Floats:
    """The least and the most that a run of the logged rewards could add up to, with room."""
    sample, objective = beliefs.sample, beliefs.objective
    rewards = np.array([np.nanmin(sample.reward), np.nanmax(sample.reward)]) + sample.offset
    steps = (
        (objective.factor ** np.arange(objective.horizon)).sum()
        if objective.horizon
        else 1 / (1 - objective.factor)
    )
    rewards += np.ptp(rewards) * np.array([-1, 1])
    return np.array([min(rewards[0], 0), max(rewards[1], 0)]) * steps
