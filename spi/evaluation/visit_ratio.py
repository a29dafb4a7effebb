"""How much more often a policy visits each logged state than today's practice does.

The ratio ρ is linear in the terms φ that values depend on. Visits flow forwards, so with
m = π/π_b − 1

    Σ (ρ − 1)·φ over the rows that follow = Σ (ρ − 1 + ρ·m)·γ·φ′ over the rows before.

As m has mean 0 in every state, only the part of φ′ that the state does not predict counts beside
it. That takes out the noise which products of ratios would build up.
"""

import numpy as np

from fdbn.common.arrays import Floats
from spi.beliefs.decisions import Decisions
from spi.evaluation.action_values import fixed_point
from spi.objective import Objective

# As many rows say that ρ is 1: with no deadline, and at each step before one.
RIDGE, STEP_RIDGE = 60.0, 30.0
STRETCH = 5


def visit_ratio(
    sample: Decisions, objective: Objective, terms: Floats, moved: Floats
) -> tuple[Floats, Floats]:
    """ρ and today's visits, both by decision. `terms` is (situation, term), the constant first."""
    now, later = terms[: len(sample)], terms[sample.after] * sample.going[:, None]
    penalty = np.diag(np.r_[1e-9, np.ones(now.shape[1] - 1)])

    def flow(now: Floats, later: Floats, moved: Floats, weight: Floats) -> tuple[Floats, Floats]:
        """What each term sends on under today's practice, and what the policy adds to that."""
        weighed = now * weight[:, None]
        onward = weighed.T @ later
        news = later - now @ np.linalg.solve(
            weighed.T @ now + 1e-3 * weight.mean() * penalty, onward
        )
        pushed = news.T @ (weighed * moved[:, None])
        return onward.T, pushed

    if objective.horizon is None:
        # Rows in the same state are equally good evidence, however early or late they came.
        visits = (
            now @ np.linalg.solve(now.T @ now + STEP_RIDGE * penalty, now.T @ sample.weight)
        ).clip(0)
        gram = (now.T * visits) @ now + RIDGE * visits.mean() * penalty
        usual, change = (np.linalg.solve(gram, x) for x in flow(now, later, moved, visits))
        return 1 + now @ fixed_point(usual, change, change[:, 0], objective.factor, STRETCH), visits

    ratio = np.ones(len(sample))
    arriving = np.zeros(now.shape[1])
    time = sample.before.time
    order = np.flatnonzero(sample.weight > 0)
    order = order[np.argsort(time[order], kind="stable")]
    for rows in np.split(order, np.flatnonzero(np.diff(time[order])) + 1):
        here, weight = now[rows], sample.weight[rows]
        excess = np.linalg.solve(
            (here.T * weight) @ here + STEP_RIDGE * weight.mean() * penalty, arriving
        )
        ratio[rows] += here @ excess
        usual, change = flow(here, later[rows], moved[rows], weight)
        arriving = change[:, 0] + (usual + change) @ excess
    return ratio, sample.weight
