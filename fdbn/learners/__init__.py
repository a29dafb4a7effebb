"""The learners, by name."""

from typing import Any

from fdbn.learners.base import Learner, Posterior
from fdbn.log import Log
from fdbn.model import Model
from fdbn.registry import build

LEARNERS = {
    "bayes": "fdbn.learners.bayes:Bayes",
    "flat": "fdbn.learners.flat:Flat",
    "known-parents": "fdbn.learners.known_parents:KnownParents",
    "sl": "fdbn.learners.sl:SL",
    "k-meteorologists": "fdbn.learners.meteorologists:KMeteorologists",
    "ssla": "fdbn.learners.ssla:SSLA",
    "sla": "fdbn.learners.sla:SLA",
}

__all__ = ["LEARNERS", "Learner", "Posterior", "learn", "make_learner"]


def make_learner(learner: str | type[Learner] | Learner | None = None, **options: Any) -> Learner:
    """A learner from its name or class. With none given, `parents=` picks `known-parents`."""
    if learner is None:
        learner = "known-parents" if "parents" in options else "bayes"
    return build("learner", learner, LEARNERS, options)


def learn(log: Any, learner: str | type[Learner] | Learner | None = None, **options: Any) -> Model:
    """Learn one network per action from a `Log`, a DataFrame or a file. The default is `bayes`."""
    chosen = make_learner(learner, **options)
    if not isinstance(log, Log):
        from fdbn.reading import read_log

        log = read_log(log)
    chosen.start(log.space, log.actions)
    chosen.update(log)
    return chosen.model()
