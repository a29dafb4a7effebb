"""`improve`: from a log to a policy, by the default method or by a paper's."""

from typing import Any

from fdbn.common.progress import working
from fdbn.common.registry import resolve, settings_of
from fdbn.common.settings import whole
from fdbn.errors import InputError, unknown
from fdbn.learners import Learner, Posterior, default_learner, make_learner, seeded
from fdbn.reading import LOG_OPTIONS, read_inputs
from spi.beliefs.beliefs import Beliefs
from spi.improvement.certify import Standard
from spi.improvement.summarise import summarise
from spi.improvement.unverified import unverified
from spi.improvement.verified import verified
from spi.listed_states import PLANNERS
from spi.methods import METHODS, Method, make_method
from spi.objective import Objective
from spi.results.result import Result
from spi.results.summary import Choices


@working("Improving")
def improve(
    log: Any,
    baseline: Any = None,
    rewards: Any = None,
    *,
    discount: float = 0.99,
    horizon: int | None = None,
    learner: str | type[Learner] | Learner | None = None,
    method: str | type[Method] | Method | None = None,
    confidence: float = 0.95,
    hidden_odds: float = 1.0,
    rules: int | None = None,
    never: Any = None,
    at_most: Any = None,
    seed: int = 0,
    planner: str = "auto",
    **options: Any,
) -> Result:
    """Find a policy that is better than the one that made `log`, or say to keep that one.

    `log` is a `Log`, a path or a DataFrame. `baseline` is a policy table or "uniform", and
    `rewards` one or more reward tables; either is learned from the log if left out. A deadline is
    read from the log unless a `horizon` is given.

    With the default learner and no `method`, a new policy is returned only if its gain is above 0
    at `confidence`, allowing for `hidden_odds`. It keeps to `never` (["drug WHEN egfr < 30"]) and
    `at_most` ({"call": 0.1}), and with `rules` it is at most that many rules. `planner` can force
    "exact" or "approximate" planning in the networks. Otherwise the method's policy is returned as
    `unverified`. Other `options` go to the reader, learner or method.
    """
    objective = Objective(discount, horizon)
    standard = check_settings(confidence, planner, hidden_odds)
    seed, rules = whole("seed", seed, 0), rules if rules is None else whole("rules", rules)
    options = {name: value for name, value in options.items() if value is not None}
    reading = {name: options.pop(name) for name in LOG_OPTIONS if name in options}
    # Any method's option is passed to the chosen one, so that a misfit is reported as such.
    takes = {o for m in (*METHODS, method) for o in settings_of(resolve("method", m, METHODS))}
    for_method = {name: options.pop(name) for name in sorted(takes) if name in options}
    learner = learner or default_learner(options)
    chosen = make_learner(learner, **options, **seeded(learner, seed))
    default = method is None and isinstance(chosen, Posterior)
    planning = make_method(method or "spibb", **for_method)
    if not default:
        _refuse_for_a_paper(
            confidence=confidence != Standard.confidence,
            planner=planner == "approximate",
            hidden_odds=hidden_odds != 1,
            discount=discount == 1,
            horizon=horizon,
            rules=rules,
            never=never,
            at_most=at_most,
        )

    inputs = read_inputs(log, baseline, rewards, **reading)
    beliefs = Beliefs.of(inputs, chosen, objective, seed, never, at_most, deadlines=default)
    choices = Choices(
        learner=_name(learner), method="default" if default else _name(method or "spibb"), seed=seed
    )
    if not default:
        policy, figures = unverified(beliefs, planning)
        return summarise(beliefs, policy, None, figures, choices)
    if planner != "auto" and beliefs.numeric:
        raise InputError(
            "planner is for logs of labels. This one has raw numbers, which are planned with by "
            "fitted Q and not in the networks. Leave it out."
        )
    return summarise(beliefs, *verified(beliefs, planner, standard, rules), choices)


def check_settings(
    confidence: float = 0.95, planner: str = "auto", hidden_odds: float = 1.0
) -> Standard:
    if planner not in PLANNERS:
        raise unknown("planner", planner, PLANNERS)
    return Standard(confidence, hidden_odds)


def _refuse_for_a_paper(**given: object) -> None:
    for name in (name for name, value in given.items() if value):
        raise InputError(
            f"{'A discount of 1' if name == 'discount' else name} is for the default learner and "
            "method. A paper's plans exactly and for ever, and checks no bound. Leave one out."
        )


def _name(choice: object) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", type(choice).__name__)
