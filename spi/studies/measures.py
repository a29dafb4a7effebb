"""What a study measures of a model and of a policy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from fdbn.common.arrays import Floats, Ints
from fdbn.cpd import CPD
from fdbn.log import Log
from fdbn.model import Model, arc_chances
from fdbn.space import MISSING
from spi.planning import gap_closed
from spi.studies.log_sources import Parents, Truth

# Each measure's column, with its name on a figure.
MEASURES = {
    "value": "value",
    "gap_closed": "gap closed",
    "harm": "share of runs that do harm",
    "missing_parents": "missing parents",
    "extra_parents": "extra parents",
    "wrong_parents": "wrong parents",
    "arc_brier": "Brier score of the arc probabilities",
    "right_share": "share of factors with the true parents",
    "known_share": "share of known pairs",
    "log_likelihood": "held-out log-likelihood per transition",
    "reward": "cumulative reward",
    "regret": "cumulative regret",
    "seconds": "CPU seconds",
}
# A share of known pairs is over all states up to this many, and over the logged ones beyond.
COUNTED_STATES = 2**16


def structure(model: Model, truth: Parents) -> dict[str, float]:
    """Parents in the previous slice against the true ones, summed over actions and variables.

    Where several candidates are still in play, each counts for an equal share. A learner that
    weighs its candidates by a posterior is judged on the one that it chose.
    """
    n, errors = len(model.space), []
    for cpd, true in _factors(model, truth):
        playing = cpd.candidates if cpd.candidates and cpd.arcs is None else [cpd.parents]
        sets = [{slot for slot in parents if slot < n} for parents in playing]
        errors.append(np.mean([(len(true - s), len(s - true), s == true) for s in sets], axis=0))
    missing, extra, right = np.sum(errors, axis=0).tolist()
    return {
        "missing_parents": missing,
        "extra_parents": extra,
        "wrong_parents": missing + extra,
        "right_share": right / len(errors),
    }


def calibration(model: Model, truth: Parents) -> dict[str, Any]:
    """The Brier score of the probabilities of arcs from the previous slice, and their `tally`.

    For each tenth of probability, the tally has the arcs, their probabilities' sum, and the true.
    """
    n, factors = len(model.space), list(_factors(model, truth))
    given = np.concatenate([arc_chances(model.space, cpd)[:n] for cpd, _ in factors])
    true = np.concatenate([np.isin(range(n), list(parents)) for _, parents in factors])
    tenth = np.minimum(given * 10, 9).astype(int)
    tally = [np.bincount(tenth, weights, 10).tolist() for weights in (None, given, true)]
    return {"arc_brier": float(np.mean((given - true) ** 2)), "tally": tally}


def _factors(model: Model, truth: Parents) -> Iterator[tuple[CPD, set[int]]]:
    """Each action's CPDs, with their true parents in the previous slice."""
    for action, cpds in zip(model.actions, model.cpds, strict=True):
        for name, cpd in zip(model.variables, cpds, strict=True):
            yield (
                cpd,
                {x for x, other in enumerate(model.variables) if other in truth[action][name]},
            )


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
    A number with curves is scored by the chance that they and Gaussian noise give to its bin,
    unless a parent is in the same slice: its raw value would give away more than its bin does.
    """
    log = held_out.take((held_out.slots != MISSING).all(axis=1))
    space, weight, total = model.space, 1 / (learned_from + 1), 0.0
    for groups in model.groups:
        for cpd, actions in groups.items():
            chances = _chances(model, cpd, log.take(np.isin(log.action, actions)))
            total += np.log((1 - weight) * chances + weight / space.sizes[cpd.variable]).sum()
    return float(total / len(log)) if len(log) else float("nan")


def _chances(model: Model, cpd: CPD, log: Log) -> Floats:
    space, codes = model.space, log.next_state[:, cpd.variable]
    response = model.responses.get(cpd.variable)
    if response is None or max(response.slots, default=0) >= len(space):
        return cpd.table[space.rows(cpd.parents, log.slots), codes]
    edges = np.array([-np.inf, *(space.variables[cpd.variable].edges or ()), np.inf])
    mean, noise = response(log.slot_values, log.action), response.noise[log.action] + 1e-150
    return ndtr((edges[codes + 1] - mean) / noise) - ndtr((edges[codes] - mean) / noise)
