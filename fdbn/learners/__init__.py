"""The learners, by name."""

from collections.abc import Mapping
from typing import Any

from fdbn.common.registry import build, resolve, settings_of
from fdbn.errors import InputError, listing
from fdbn.learners.base import Learner, Posterior
from fdbn.model import Model

LEARNERS = {
    "bayes": "fdbn.learners.bayes:Bayes",
    "flat": "fdbn.learners.kwik.flat:Flat",
    "known-parents": "fdbn.learners.kwik.known_parents:KnownParents",
    "sl": "fdbn.learners.kwik.sl:SL",
    "k-meteorologists": "fdbn.learners.kwik.meteorologists:KMeteorologists",
    "ssla": "fdbn.learners.nested.ssla:SSLA",
    "sla": "fdbn.learners.nested.sla:SLA",
    "pgmpy": "fdbn.learners.pgmpy_search:PgmpySearch",
}

__all__ = ["LEARNERS", "Learner", "Posterior", "default_learner", "learn", "make_learner", "seeded"]


def default_learner(options: Mapping[str, Any]) -> str:
    """The learner to use when none is named."""
    return "known-parents" if options.get("parents") is not None else "bayes"


def seeded(learner: Any, seed: int) -> dict[str, int]:
    """The option that gives `seed` to a learner, or none if it takes no seed."""
    return {"seed": seed} if "seed" in settings_of(resolve("learner", learner, LEARNERS)) else {}


def make_learner(learner: str | type[Learner] | Learner | None = None, **options: Any) -> Learner:
    """A learner from its name or class. With none given, `parents=` picks `known-parents`."""
    if learner in (None, "bayes") and default_learner(options) == "bayes":
        _refuse_other_learners_options(options)
    made = build("learner", learner or default_learner(options), LEARNERS, options)
    if not all(callable(getattr(made, name, None)) for name in ("start", "update", "model")):
        raise InputError(
            f"{type(made).__name__} is no learner. Subclass fdbn.Learner, with update(log) and "
            "model()."
        )
    return made


def _refuse_other_learners_options(options: Mapping[str, Any]) -> None:
    def takes(name: str, option: str) -> bool:
        return option in settings_of(resolve("learner", name, LEARNERS))

    for option in options:
        if not takes("bayes", option) and (others := [n for n in LEARNERS if takes(n, option)]):
            raise InputError(
                f"The default learner, bayes, needs no {option}. Leave it out, or choose a learner "
                f"that takes it with --learner: {listing(others)}."
            )


def learn(log: Any, learner: str | type[Learner] | Learner | None = None, **options: Any) -> Model:
    """Learn one network per action from a `Log`, a DataFrame or a file. The default is `bayes`.

    `options` go to the learner, apart from those that `read_log` takes.
    """
    from fdbn.reading import LOG_OPTIONS, read_inputs

    options = {name: value for name, value in options.items() if value is not None}
    reading = {name: options.pop(name) for name in LOG_OPTIONS if name in options}
    chosen = make_learner(learner, **options)
    log = read_inputs(log, **reading).log
    chosen.start(log.space, log.actions)
    chosen.update(log)
    return chosen.model()
