"""What a policy may lose by lingering in the first or last bin of a number.

Those bins have no end. The model values them at what the log saw there, so a policy that never
services a machine seems to stop its wear at the last edge.
"""

from dataclasses import replace

import numpy as np

from fdbn.operators.expectation import expected
from fdbn.policy import Policy
from fdbn.rewards import Term
from spi.beliefs.beliefs import Beliefs
from spi.evaluation.in_model import ModelEvaluator


def overreach(
    engine: ModelEvaluator, beliefs: Beliefs, policy: Policy, gain: float
) -> dict[str, float]:
    """By variable, how much of `gain` goes if its open bins are worse than they look.

    An open bin that pays less than its neighbour is made worse by as much as all the bins span.
    """
    world, (states, visits) = beliefs.learned, beliefs.decisions
    binned = [x for x, variable in enumerate(world.space.variables) if variable.edges]
    if not binned:
        return {}
    paid = (policy(states) * expected(world.model, world.rewards.terms, states)).sum(axis=1)
    weight, losses = visits.sum(axis=1), {}
    for x in binned:
        size = world.space.sizes[x]
        mass = np.bincount(states[:, x], weight, size)
        seen = np.flatnonzero(mass > 0)
        if len(seen) < 2:
            continue
        means = np.bincount(states[:, x], weight * paid, size)[seen] / mass[seen]
        loss = 0.0
        for end, falls in ((0, means[0] < means[1]), (-1, means[-1] < means[-2])):
            if falls:
                worse = Term((x,), -np.ptp(means) * np.eye(size)[[end]])
                rewards = replace(world.rewards, terms=(*world.rewards.terms, worse))
                left = engine.gains([policy], replace(world, rewards=rewards))[0]
                loss += max(gain - float(left), 0)
        if loss > 0:
            losses[world.space.names[x]] = loss
    return losses
