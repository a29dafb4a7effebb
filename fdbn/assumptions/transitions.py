"""Tests of what a dynamic Bayesian network assumes, on the residuals of a learned model.

Next values must be independent given the state and action, and the past must add nothing to them.
"""

import math
from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy.spatial import KDTree
from scipy.special import chdtrc, xlogy

from fdbn.assumptions.finding import Finding, Test
from fdbn.assumptions.residuals import TESTED_ROWS, Residuals, association, features
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.counts import Counts
from fdbn.errors import listing
from fdbn.log import Log
from fdbn.model import Model
from fdbn.space import MISSING
from fdbn.thinning import rows_by_action

# The chance, for each of the two tests, that a right model fails it anywhere.
FALSE_ALARMS = 0.005
RIDGE = 1e-3
# The commonest actions get an indicator each.
ACTIONS = 32
NEIGHBOURS, NEIGHBOURED_ROWS = 8, 8000
# Rows this near each other in an episode may share what the past left behind.
NEAR = 50


@dataclass(frozen=True)
class Link:
    """A dependence between two `variables`, with its `effect` in nats per transition."""

    variables: tuple[int, int]
    p_value: float
    effect: float


def check(log: Log, model: Model) -> list[Finding]:
    """The assumptions that `log` breaks; an empty list when all is well."""
    if not len(log) or not len(log.space):
        return []
    rows = rows_by_action(log.action, TESTED_ROWS)
    tested, names = log.take(rows), log.space.names
    values = tested.slot_values if model.responses and log.raw else None
    residuals = Residuals(model, tested.slots, tested.action, values)

    findings = []
    for handled, links in ((True, _joined(residuals)), (False, moving_together(residuals))):
        graph = nx.Graph(link.variables for link in links)
        for component in sorted(map(sorted, nx.connected_components(graph))):
            inside = [link for link in links if link.variables[0] in component]
            variables = [names[x] for x in component]
            outcome = "joins them by same-slice arcs" if handled else "does not capture all of it"
            message = (
                f"{listing(variables[:-1])} and {variables[-1]} move together, given the state "
                f"and action. The model {outcome}."
            )
            findings.append(_finding("move-together", variables, inside, handled, message))

    links = _remembering(residuals, log, rows)
    for x in sorted({link.variables[0] for link in links}):
        inside = [link for link in links if link.variables[0] == x]
        earlier = listing([*names, "action"][link.variables[1]] for link in inside)
        message = (
            f"The next {names[x]} depends on the step before ({earlier}), and not only on the "
            "current state and action. The state may lack a variable."
        )
        findings.append(_finding("memory", [names[x]], inside, False, message))
    return findings


def _finding(
    test: Test, variables: list[str], links: list[Link], handled: bool, message: str
) -> Finding:
    return {
        "test": test,
        "variables": variables,
        "p_value": min(link.p_value for link in links),
        "effect": max(link.effect for link in links),
        "handled": handled,
        "message": message,
    }


def _joined(residuals: Residuals) -> list[Link]:
    """The model's same-slice arcs, each with the likelihood-ratio test of its variable's."""
    model, space, n = residuals.model, residuals.model.space, len(residuals.model.space)
    links = []
    for x, groups in enumerate(model.groups):
        peers, nats, freedom = set(), 0.0, 0
        if x in residuals.numbers:
            for slot in (slot for slot in model.responses[x].slots if slot >= n):
                squares, freedom = model.responses[x].wald(slot)
                effect = math.log1p(squares / len(residuals.action)) / 2
                links.append(Link((slot - n, x), float(chdtrc(freedom, squares)), effect))
            continue
        for cpd, actions in groups.items():
            now = [slot for slot in cpd.parents if slot < n]
            if len(now) < len(cpd.parents):
                peers |= {slot - n for slot in cpd.parents[len(now) :]}
                slots = residuals.slots[np.isin(residuals.action, actions)]
                counts = Counts(space, x, cpd.parents).add(slots).table
                counts = counts.reshape(space.count(now), -1, space.sizes[x])
                by_peer, by_value = counts.sum(axis=2), counts.sum(axis=1)
                terms = [xlogy(c, c).sum() for c in (counts, by_peer.sum(1), by_peer, by_value)]
                nats += terms[0] + terms[1] - terms[2] - terms[3]
                spare = [((c > 0).sum(axis=1) - 1).clip(0) for c in (by_peer, by_value)]
                freedom += spare[0] @ spare[1]
        p_value = float(chdtrc(max(freedom, 1), 2 * max(nats, 0)))
        effect = float(max(nats - freedom / 2, 0)) / len(residuals.action)
        links += [Link((peer, x), p_value, effect) for peer in sorted(peers)]
    return links


def _remembering(residuals: Residuals, log: Log, rows: Ints) -> list[Link]:
    """Links from a next value to a variable, or the action (numbered last), one step earlier.

    A parent that the model missed would show through its own past. So only the part of the past
    that the present does not predict is used, and it must tell more than the present does.
    """
    usable = np.flatnonzero(log.follows[rows])
    if not len(usable):
        return []
    now, _ = _described(log.take(rows[usable]))
    past, source = _described(log.take(rows[usable] - 1))
    gram = (now.T @ now).astype(float) + RIDGE * len(now) * np.eye(now.shape[1])
    past -= now @ np.linalg.solve(gram, now.T @ past).astype(np.float32)
    others = np.concatenate([past, now], axis=1)
    tests = _tests(residuals, usable, others, others**2, [])
    owner, width = residuals.owner, past.shape[1]
    evidence = np.max([test[0] for test in tests], axis=0)
    present = np.array(
        [evidence[owner == x, width:].max(initial=-np.inf) for x in range(len(log.space))]
    )
    tests = [
        (np.where(e[:, :width] > present[owner, None], e[:, :width], -np.inf), nats[:, :width])
        for e, nats in tests
    ]
    links = _links(tests, owner, source, np.ones((len(owner), width), dtype=bool), len(usable))
    curved = {link.variables[0] for link in links}.intersection(residuals.numbers)
    misfit = {x: _misfit(residuals, x, log.episode[rows], rows) for x in curved}
    return [link for link in links if 2 * link.effect > misfit.get(link.variables[0], -1)]


def _misfit(residuals: Residuals, x: int, episode: Ints, place: Ints) -> float:
    """The share of a number's error that its parents could explain, though its curves do not.

    That is the correlation between nearest neighbours' errors. If the process is Markov, the past
    can explain no more.
    """
    errors = residuals.errors[:, residuals.owner == x][:, 0]
    slots = residuals.model.responses[x].slots
    rows = np.flatnonzero(errors)
    rows = rows[:: len(rows) // NEIGHBOURED_ROWS + 1]
    points = np.asarray(residuals.values)[rows][:, sorted({*slots[:8], x})]
    points = np.nan_to_num(points / (np.nanstd(points, axis=0) + 1e-300))
    points = np.column_stack([points, 1e3 * residuals.action[rows]])
    near = rows[KDTree(points).query(points, min(NEIGHBOURS, len(rows)), eps=0.5)[1]]
    apart = (episode[near] != episode[rows, None]) | (abs(place[near] - place[rows, None]) > NEAR)
    others = errors[near[np.arange(len(rows)), apart.argmax(axis=1)]] * apart.any(axis=1)
    return float(errors[rows] @ others / (others @ others + 1e-30))


def _described(log: Log) -> tuple[Floats, Ints]:
    """Centred features (row, feature) of states and actions, and the variable behind each.

    A raw number has smooth ones: the last bin would tell where in this bin it now is.
    """
    parts = []
    for x, (codes, size) in enumerate(zip(log.state.T, log.space.sizes, strict=True)):
        part, seen = features(codes, size).astype(np.float32)[codes], codes != MISSING
        if x in log.raw:
            line = np.where(seen, log.raw[x] - log.raw[x][seen].sum() / max(seen.sum(), 1), 0)
            line = (line / (2 * line.std() or 1)).clip(-3, 3)
            part = np.column_stack([line, np.abs(line)])
        parts.append((part - part[seen].sum(axis=0) / max(seen.sum(), 1)) * seen[:, None])
    action = log.action
    taken = action[:, None] == np.argsort(-np.bincount(action), kind="stable")[:ACTIONS]
    parts.append(taken - taken.mean(axis=0))
    source = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    return np.concatenate(parts, axis=1, dtype=np.float32), source


def _tests(
    residuals: Residuals, rows: Ints | slice, others: Floats, squares: Floats, more: list[Ints]
) -> list[tuple[Floats, Floats]]:
    """The errors' associations with `others`: overall, by action, by `more`, and by table row."""
    errors, variances, owner = residuals.errors, residuals.variances, residuals.owner
    if not isinstance(rows, slice):
        errors, variances = errors[rows], variances[rows]
    tests = [
        association(errors, variances, others, squares, labels)
        for labels in (np.zeros(len(errors), dtype=int), residuals.action[rows], *more)
    ]
    by_row = [
        association(errors[:, owner == x], variances[:, owner == x], others, squares, labels[rows])
        for x, labels in enumerate(residuals.contexts)
    ]
    evidence, nats = map(np.concatenate, zip(*by_row, strict=True))
    return [*tests, (evidence, nats)]


def moving_together(residuals: Residuals) -> list[Link]:
    """The pairs of variables whose next values are dependent, given the state and action."""
    errors, variances, owner = residuals.errors, residuals.variances, residuals.owner
    tests = _tests(residuals, slice(None), errors, variances, [residuals.pairs])
    tests.append((tests[-1][0].T, tests[-1][1].T))
    return _links(tests, owner, owner, owner[:, None] < owner, len(errors))


def _links(
    tests: list[tuple[Floats, Floats]], left: Ints, right: Ints, tried: Bools, rows: int
) -> list[Link]:
    """The pairs of owners that are significant after Bonferroni's correction, strongest first."""
    evidence, nats = (np.max(part, axis=0) for part in zip(*tests, strict=True))
    log_p = math.log(max(tried.sum(), 1) * len(tests)) - evidence
    links: dict[tuple[int, int], Link] = {}
    failed = np.argwhere(tried & (log_p < math.log(FALSE_ALARMS)))
    for i, j in sorted(failed.tolist(), key=lambda at: log_p[*at]):
        pair = int(left[i]), int(right[j])
        links.setdefault(pair, Link(pair, math.exp(log_p[i, j]), float(nats[i, j]) / rows))
    return list(links.values())
