"""What a study measures of a model and of a policy."""

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.log import Log
from fdbn.model import Model
from fdbn.space import MISSING
from spi.planning import gap_closed
from spi.studies.log_sources import Truth

# Each measure's column, with its name on a figure.
MEASURES = {
    "value": "value",
    "gap_closed": "gap closed",
    "harm": "share of runs that do harm",
    "missing_parents": "missing parents",
    "extra_parents": "extra parents",
    "right_share": "share of factors with the true parents",
    "known_share": "share of known pairs",
    "log_likelihood": "held-out log-likelihood per transition",
    "reward": "cumulative reward",
    "regret": "cumulative regret",
    "seconds": "CPU seconds",
}
# A share of known pairs is over all states up to this many, and over the logged ones beyond.
COUNTED_STATES = 2**16


def structure(model: Model, truth: Model) -> dict[str, float]:
    """Parents in the previous slice against the true ones, summed over actions and variables.

    Where several candidates are still in play, each counts for an equal share. A learner that
    weighs its candidates by a posterior is judged on the one that it chose.
    """
    n, errors = len(truth.space), []
    for cpds, true_cpds in zip(model.cpds, truth.cpds, strict=True):
        for cpd, true_cpd in zip(cpds, true_cpds, strict=True):
            true = {slot for slot in true_cpd.parents if slot < n}
            playing = cpd.candidates if cpd.candidates and cpd.arcs is None else [cpd.parents]
            sets = [{slot for slot in parents if slot < n} for parents in playing]
            errors.append(
                np.mean([(len(true - s), len(s - true), s == true) for s in sets], axis=0)
            )
    missing, extra, right = np.sum(errors, axis=0).tolist()
    return {"missing_parents": missing, "extra_parents": extra, "right_share": right / len(errors)}


def known_share(model: Model, logged: Ints) -> float:
    """The share of states and actions that the model knows."""
    if model.space.size <= COUNTED_STATES:
        return float(model.known(model.space.states()).mean())
    return float(model.known(logged[(logged != MISSING).all(axis=1)]).mean())


def performance(policy: Floats, truth: Truth) -> dict[str, float]:
    """The true value of `policy` (state, action), and how it compares."""
    same = np.array_equal(policy, truth.baseline)
    value = truth.baseline_value if same else truth.mdp.tabular.value(policy, truth.discount)
    return {
        "value": value,
        "gap_closed": gap_closed(value, truth.baseline_value, truth.optimal_value),
        "harm": int(truth.baseline_value - value > truth.harmless_loss + 1e-9 * abs(value)),
    }


def log_likelihood(model: Model, held_out: Log, learned_from: int) -> float:
    """Nats per held-out transition that has no empty cell.

    Every row is mixed with the uniform one at the weight of one transition in the `learned_from`,
    or a single value that a maximum-likelihood row has not seen would score minus infinity.
    """
    log = held_out.take((held_out.slots != MISSING).all(axis=1))
    space, weight, total = model.space, 1 / (learned_from + 1), 0.0
    for groups in model.groups:
        for cpd, actions in groups.items():
            slots = log.slots[np.isin(log.action, actions)]
            chances = cpd.table[space.rows(cpd.parents, slots), slots[:, len(space) + cpd.variable]]
            total += np.log((1 - weight) * chances + weight / space.sizes[cpd.variable]).sum()
    return float(total / len(log)) if len(log) else float("nan")
