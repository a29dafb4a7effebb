"""The default method: which candidates are proposed, in what order, and which one is kept."""

from dataclasses import dataclass

from fdbn.errors import InputError
from fdbn.space import MISSING
from fdbn.state_index import distinct
from spi.beliefs.beliefs import Beliefs
from spi.evaluation.in_model import ModelEvaluator
from spi.evaluation.logged import LogEvaluator
from spi.improvement.certify import Candidate, Certificate, Standard, certify
from spi.improvement.fitted_q import FittedQ
from spi.improvement.network_plans import network_plans
from spi.improvement.picking import Leads

# Fitted Q from bold to careful: the standard errors by which an action must lead, and the least
# part of its usual chance that it must have. Rare choices make most of the check's noise.
LADDER = ((0.5, 0.0), (1.0, 0.3))
# A policy that leads so far from the log that few episodes speak for it, or only a sliver of
# them, is tried in part.
FEW, SLIVER, PART = 8, 0.02, 0.2
# Fitted Q displaces the networks' policy if the log puts it ahead with this confidence.
AHEAD = 0.7
# With this many rows for each logged state, tables miss little.
DENSE = 40
BORNE_OUT = 0.5
# Simulating the networks is slow, and pays only if actions steer at least this many variables.
STEERED = 6


@dataclass(frozen=True, eq=False)
class Attempt:
    """A certificate, with the `model` that made it or the fitted Q that proposed its policy."""

    certificate: Certificate
    model: ModelEvaluator | None = None
    fitted: FittedQ | None = None

    def leads(self, checker: LogEvaluator) -> list[Leads]:
        """The actions' leads in the logged decisions: by fold, if there are folds, and overall."""
        beliefs, situations = checker.beliefs, checker.beliefs.sample.before
        if self.model is None:
            fitted = self.fitted or FittedQ(checker, *LADDER[0])
            if not self.fitted:
                fitted.fit()
            return [
                Leads(*(x[: len(situations)] for x in vars(own).values())) for own in fitted.leads
            ]
        states, whole = situations.codes.clip(0), (situations.codes != MISSING).all(axis=1)
        lead, spread = (part * whole[:, None] for part in self.model.advantages(states))
        opens, forbidden = beliefs.support.caps(states) >= 1, beliefs.limits.forbidden(situations)
        return [Leads(beliefs.baseline(states), lead, spread, opens, forbidden)]


def search(checker: LogEvaluator, planner: str, standard: Standard) -> Attempt:
    """The best attempt, accepted or not."""
    tried = []
    policies, model = (
        network_plans(checker.beliefs, planner)
        if planner != "auto" or _suited(checker.beliefs)
        else ([], None)
    )
    if planner != "auto" and not policies:
        raise InputError(
            f"The {planner} planner cannot keep to these limits, but fitted Q can. "
            "Leave out planner."
        )
    if policies:
        planned = certify(list(map(Candidate, policies)), checker, model, standard)
        tried.append(Attempt(planned, model))
        if planner != "auto" or (planned.accepted and _settled(planned, checker.beliefs)):
            return tried[0]
    for caution, least in LADDER:
        fitted = FittedQ(checker, caution, least)
        found = certify([fitted.fit()], checker, None, standard)
        tried.append(Attempt(found, None, fitted))
        if policies and planned.accepted:
            lead = found.check.parts - planned.check.parts
            return tried[found.accepted and bool(lead.sum() > found.check.reach(AHEAD, lead))]
        if found.accepted:
            return tried[-1]
    few = max(FEW, SLIVER * len(found.check.parts))
    if found.check.clusters < few and not checker.beliefs.limits:
        fitted = FittedQ(checker, *LADDER[0], PART)
        tried.append(Attempt(certify([fitted.fit()], checker, None, standard), None, fitted))
    hopeful = [a for a in tried if a.certificate.model_gain > a.certificate.rounding]
    return max(hopeful, key=lambda attempt: attempt.certificate.bound, default=tried[0])


def _settled(planned: Certificate, beliefs: Beliefs) -> bool:
    """Whether fitted Q has little to add: the log is small, or dense and bears out the claim.

    A loose bound may hide a rare trap that the networks missed, and that fitted Q would see.
    """
    if planned.evidence == "model":
        return True
    if beliefs.objective.horizon == 1 or planned.bound < BORNE_OUT * planned.model_gain:
        return False
    log = beliefs.log
    return len(log) >= DENSE * len(distinct(log.state, log.space.sizes)[0])


def _suited(beliefs: Beliefs) -> bool:
    """Whether to plan in the networks at all."""
    if not beliefs.trusted:
        return False
    steered = sum(len(groups) > 1 for groups in beliefs.model.groups)
    return steered >= STEERED or bool(beliefs.listed())
