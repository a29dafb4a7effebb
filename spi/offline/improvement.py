"""`improve`: from a log to a policy, by the default method or by a paper's."""

from dataclasses import replace
from typing import Any

from fdbn.bellman import check_discount
from fdbn.common.registry import resolve, settings_of
from fdbn.common.settings import whole
from fdbn.errors import InputError, unknown
from fdbn.learners import Learner, Posterior, default_learner, make_learner, seeded
from fdbn.reading import LOG_OPTIONS, read_inputs
from spi.methods import METHODS, Method, make_method
from spi.offline.job import Job
from spi.offline.result import Result
from spi.offline.unverified import unverified_improvement
from spi.safety.default import PLANNERS, safe_improvement


def improve(
    log: Any,
    baseline: Any = None,
    rewards: Any = None,
    *,
    discount: float = 0.99,
    learner: str | type[Learner] | Learner | None = None,
    method: str | type[Method] | Method | None = None,
    confidence: float = 0.95,
    seed: int = 0,
    planner: str = "auto",
    **options: Any,
) -> Result:
    """Find a policy that is better than the one that made `log`, or say to keep that one.

    `log` is a `Log`, a path or a DataFrame. `baseline` is a policy table or "uniform", and
    `rewards` one or more reward tables; either is learned from the log if left out. With the
    default learner and no `method`, a new policy is returned only if its gain is above 0 at
    `confidence`. Otherwise the method's policy is returned as `unverified`. `planner` can force
    "exact" or "approximate" planning. Other `options` go to the reader, learner or method.
    """
    check_discount(discount)
    if not 0.5 <= confidence < 1:
        raise InputError(f"The confidence is {confidence}. It must be at least 0.5 and below 1.")
    if planner not in PLANNERS:
        raise unknown("planner", planner, PLANNERS)
    seed = whole("seed", seed, 0)
    options = {name: value for name, value in options.items() if value is not None}
    reading = {name: options.pop(name) for name in LOG_OPTIONS if name in options}
    # Any method's option is passed to the chosen one, so that a misfit is reported as such.
    takes = {o for m in (*METHODS, method) for o in settings_of(resolve("method", m, METHODS))}
    for_method = {name: options.pop(name) for name in sorted(takes) if name in options}
    learner = learner or default_learner(options)
    chosen = make_learner(learner, **options, **seeded(learner, seed))
    verified = method is None and isinstance(chosen, Posterior)
    planning = make_method(method or "spibb", **for_method)

    inputs = read_inputs(log, baseline, rewards, **reading)
    job = Job.of(inputs.log, inputs.baseline, inputs.rewards, chosen, discount, seed)
    if verified:
        result = safe_improvement(job, confidence, planner)
    else:
        result = unverified_improvement(job, planning)
    names = {
        "learner": _name(learner),
        "method": "default" if verified else _name(method or "spibb"),
        "seed": seed,
    }
    return replace(result, summary=result.summary | names)


def _name(choice: object) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", type(choice).__name__)
