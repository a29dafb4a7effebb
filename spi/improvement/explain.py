"""What action values show: where data would help, and how a lead runs along a number."""

import numpy as np
from scipy.special import ndtri

from fdbn.common.arrays import Floats
from fdbn.space import MISSING
from spi.beliefs.beliefs import Beliefs
from spi.improvement.picking import Leads
from spi.results.change import TELLING, Places, scope_of, wanting
from spi.results.summary import Advantage, Driver, Need

PLOTTED, STRETCHES, FEWEST = 2, 20, 5
REASONS = ("the baseline rarely takes it in such states", "its effect is uncertain")


def movers(beliefs: Beliefs, *parts: Floats) -> list[Driver]:
    """The variables by how much of the `parts` (decision, action) their labels explain."""
    space, codes = beliefs.log.space, beliefs.sample.before.codes
    shown = np.hstack([part / (part.std() or 1) for part in parts])
    shown -= shown.mean(axis=0)
    places = [Places(space, codes, [x]) for x in range(len(space))]
    scores = [float(own.share @ own.means(shown) ** 2 @ np.ones(shown.shape[1])) for own in places]
    order = np.argsort(scores)[::-1][:TELLING]
    return [
        Driver(variable=space.names[x], importance=scores[x])
        for x in order
        if scores[x] >= max(scores) / 10
    ]


def needs_data(beliefs: Beliefs, leads: Leads) -> list[Need]:
    """Where more data could pay most: often visited, promising, uncertain and little tried.

    Only where today's practice is known to take the action, since it may have reasons not to.
    """
    sample, space = beliefs.sample, beliefs.log.space
    scope = scope_of(space, movers(beliefs, leads.lead, leads.today) if beliefs.numeric else [])
    codes = sample.before.codes
    places = Places(space, codes, scope)
    potential = np.minimum(leads.lead + 2 * leads.spread, 2 * leads.spread)
    potential[leads.opens & (leads.lead > 2 * leads.spread)] = 0  # already known to be good
    ruled_out = leads.forbidden | (leads.today <= 0 if beliefs.given else ~leads.opens)
    potential[ruled_out | (codes[:, scope] == MISSING).any(axis=1, keepdims=True)] = -np.inf
    return wanting(
        places, beliefs.log.actions, sample.action, potential, REASONS, 1.0 * leads.opens
    )


def unsupported_places(beliefs: Beliefs, leaning: Floats) -> list[Need]:
    """Where a policy's unsupported choices, `leaning` (decision, action), mostly lie."""
    sample, space = beliefs.sample, beliefs.log.space
    scope = sorted(space.position(d["variable"]) for d in movers(beliefs, leaning))
    places = Places(space, sample.before.codes, scope)
    return wanting(
        places, beliefs.log.actions, sample.action, leaning * len(sample), REASONS, 0 * leaning
    )


def along_numbers(beliefs: Beliefs, leads: Leads, confidence: float) -> list[Advantage]:
    """For the numbers that matter most, the lead of the action that turns most on each."""
    space, sample, found = beliefs.log.space, beliefs.sample, []
    numbers = [
        x
        for x in (space.position(d["variable"]) for d in movers(beliefs, leads.lead))
        if space.variables[x].numbers is not None
    ]
    for x in numbers[:PLOTTED]:
        values = sample.before.values[:, x]
        known = np.flatnonzero(~np.isnan(values))
        low, high = np.quantile(values[known], [0.01, 0.99]).tolist()
        edges = np.linspace(low, high, STRETCHES + 1)[1:-1]
        stretch = np.searchsorted(edges, values[known])
        parts = [known[stretch == k] for k in np.flatnonzero(np.bincount(stretch) >= FEWEST)]
        if len(parts) < 3:
            continue
        lead, spread, opens = (
            np.array([v[rows].mean(axis=0) for rows in parts])
            for v in (leads.lead, leads.spread, leads.opens)
        )
        a = int(np.argmax(np.std(lead * opens, axis=0)))
        reach = ndtri((1 + confidence) / 2) * spread[:, a]
        found.append(
            Advantage(
                variable=space.names[x],
                action=beliefs.log.actions[a],
                at=[float(np.median(values[rows])) for rows in parts],
                lead=lead[:, a].tolist(),
                low=(lead[:, a] - reach).tolist(),
                high=(lead[:, a] + reach).tolist(),
                rows=list(map(len, parts)),
                uses=[int((sample.action[rows] == a).sum()) for rows in parts],
                supported=opens[:, a].tolist(),
            )
        )
    return found
