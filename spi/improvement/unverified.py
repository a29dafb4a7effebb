"""The papers' algorithms: one learner's model, planned in by one method, with no bound checked."""

from fdbn.policy import Policy, TablePolicy
from spi.beliefs.beliefs import Beliefs
from spi.methods import Method, plan_with
from spi.methods.bootstrapping import SPIBB
from spi.methods.guarantee import guarantee
from spi.results.summary import Figures


def unverified(beliefs: Beliefs, method: Method) -> tuple[Policy, Figures]:
    """Algorithms 1 to 3 of Simão and Spaan, which differ only in their learner."""
    model, problem, discount = beliefs.model, beliefs.learned.tabular, beliefs.objective.factor
    baseline = beliefs.baseline(problem.states)
    plan = plan_with(method, model, problem, baseline, discount)
    value = float(problem.start @ plan.values)
    if beliefs.logged:
        gain = beliefs.logged.gain(problem.states, plan.policy[None], plan.q[None])
    else:
        gain = value - problem.value(baseline, discount)
    as_published = type(method) is SPIBB and bool(beliefs.given and beliefs.tables)
    return TablePolicy.amending(beliefs.baseline, problem.states, plan.policy, beliefs.baseline), {
        "verdict": "unverified",
        "reason": "This is the method's policy as published. No bound was checked, so it may be "
        "worse than the baseline.",
        "baseline_value": value - gain,
        "policy_value": value,
        "expected_gain": gain,
        "improvement_lower_bound": None,
        "confidence": None,
        "evidence": None,
        "log_check": None,
        "model_gain": gain,
        "planner": "exact",
        "assumptions": None,
        "needs_data": [],
        "rules": None,
        "hidden_odds": None,
        "tipping_odds": None,
        "strongest_logged": None,
        "advantages": [],
        "guarantee": guarantee(model, beliefs.learned.rewards, discount, gain, as_published),
    }
