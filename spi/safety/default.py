"""The default improvement, from what was learned to a verdict."""

from typing import cast

import numpy as np

from fdbn import assumptions
from fdbn.errors import listing
from fdbn.learners import Posterior
from fdbn.tabular import cost
from spi.offline.account import needs_data
from spi.offline.job import Job
from spi.offline.result import Result
from spi.offline.summary import conclude
from spi.safety.acceptance import Engine, choose
from spi.safety.behaviour import EstimatedBaseline
from spi.safety.beliefs import Beliefs
from spi.safety.confined import closed_states
from spi.safety.exact import Exact
from spi.safety.open_bins import overreach
from spi.safety.support import GivenSupport, Support

PLANNERS = ("auto", "exact", "approximate")
# Seconds per Bellman backup: up to the first no short cut is worth taking, and past the second
# solving every draw exactly takes too long.
QUICK = 0.002
EXACT_BACKUP = 0.02
# The logged states stand in for the space only if it is this many times larger.
SPARSE = 8
# A gain this small beside the values themselves is rounding.
ROUNDING = 1e-6


def safe_improvement(job: Job, confidence: float, planner: str) -> Result:
    """Return the best candidate if its gain is above 0 at `confidence`, and else the baseline."""
    support: Support
    if isinstance(job.baseline, EstimatedBaseline) and job.logged:
        support = job.baseline
    else:
        support = GivenSupport.of(job.log, job.baseline)
    findings = assumptions.check(job.log, job.model) + job.rewards.check(job.log)
    posterior = cast(Posterior, job.learner)
    beliefs = Beliefs(
        job.log, job.discount, job.learned, posterior, job.rewards, support, job.logged, findings
    )
    engine = _engine(beliefs, planner, job.rng)
    choice = choose(engine, beliefs, confidence, job.rng)
    value = engine.value(choice.policy, job.learned)
    gain = float(engine.gains([choice.policy], job.learned, None)[0])
    beyond = overreach(engine, beliefs, choice.policy, gain)
    bound = min(choice.bound, gain) - sum(beyond.values())
    rounding = ROUNDING * max(abs(value), abs(value - gain))
    improved = bound > rounding

    if improved:
        reason = f"The new policy beats the baseline with {confidence:.0%} confidence."
    elif min(choice.bound, gain) > rounding:
        reason = (
            f"A change looks better, but only by pushing {listing(beyond)} further into an outer "
            "bin than the log goes."
        )
    elif not all(finding["handled"] for finding in findings):
        reason = "The log breaks an assumption of the model, and no gain is large enough to trust."
    elif engine.gains([choice.boldest], job.learned, None)[0] <= rounding:
        reason = "No change that the log supports looks better than the baseline."
    else:
        reason = "A change looks better, but the log is too small to rule out a loss."
    return conclude(
        job,
        "improved" if improved else "keep-baseline",
        reason,
        choice.policy if improved else None,
        baseline_value=value - gain,
        policy_value=value if improved else value - gain,
        expected_gain=float(choice.gains.mean()) if improved else 0.0,
        improvement_lower_bound=bound if improved else min(bound, 0.0),
        confidence=confidence,
        planner=engine.name,
        assumptions=findings,
        needs_data=needs_data(job.log, support, engine.advantages),
    )


def _engine(beliefs: Beliefs, planner: str, rng: np.random.Generator) -> Engine:
    if planner != "approximate":
        space, seconds = beliefs.log.space, cost(beliefs.mean.model)
        states = closed_states(beliefs.log, beliefs.learned.starts) if seconds > QUICK else None
        if states is not None and len(states) <= space.size // SPARSE:
            return Exact(beliefs, rng, states, closed=True)
        if seconds <= EXACT_BACKUP or planner == "exact":
            return Exact(beliefs, rng, space.states())
    from spi.approximate import Approximate

    return Approximate(beliefs, rng)
