"""The papers' algorithms: one learner's model, planned in by one method, with no bound checked."""

from fdbn.policy import TablePolicy
from spi.methods import Method, pair_counts
from spi.methods.bootstrapping import SPIBB
from spi.offline.job import Job
from spi.offline.result import Result
from spi.offline.summary import conclude
from spi.theory import guarantee


def unverified_improvement(job: Job, method: Method) -> Result:
    """Algorithms 1 to 3 of Simão and Spaan, which differ only in their learner."""
    model, problem = job.model, job.learned.tabular
    states = problem.states
    baseline = job.baseline(states)
    plan = method.plan(
        problem, baseline, model.known(states), pair_counts(model, states), job.discount
    )
    value = float(problem.start @ plan.values)
    if job.logged:
        gain = job.logged.gain(problem, plan.values, job.discount)
    else:
        gain = value - problem.value(baseline, job.discount)
    as_published = type(method) is SPIBB and not job.logged and job.rewards.given is not None
    return conclude(
        job,
        "unverified",
        "This is the method's policy as published. No bound was checked, so it may be worse than "
        "the baseline.",
        TablePolicy.amending(job.baseline, states, plan.policy),
        baseline_value=value - gain,
        policy_value=value,
        expected_gain=gain,
        improvement_lower_bound=None,
        confidence=None,
        planner="exact",
        assumptions=None,
        needs_data=[],
        guarantee=guarantee(model, job.learned.rewards, job.discount, gain, applies=as_published),
    )
