"""The arcs into every number, and the numbers that a labelled variable may depend on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import networkx as nx
import numpy as np
from scipy.special import expit

from fdbn import limits
from fdbn.assumptions.residuals import features
from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.progress import track
from fdbn.learners.numbers.action_groups import active_chances, pooled, sharing
from fdbn.learners.numbers.arc_prior import ArcPrior
from fdbn.learners.numbers.parent_search import Fitted, Offer, ParentSearch
from fdbn.learners.numbers.response import Response
from fdbn.learners.numbers.robust_fit import selected
from fdbn.learners.numbers.same_slice import shocks_in_common
from fdbn.learners.regression import Design, Expansion
from fdbn.log import Log
from fdbn.space import MISSING

GRAM_CELLS = 2**28
# A labelled variable's search is offered the numbers that are this probable, and the likeliest few.
PLAUSIBLE, LIKELIEST = 0.05, 2
# An action with fewer rows than this takes its noise and its line from all of them.
OWN_ROWS = 30


@dataclass(frozen=True, eq=False)
class ActionGroup:
    """`actions` that share a CPD, its `parents`, strongest first, and `arcs` (slot,)."""

    actions: list[int]
    parents: list[int]
    arcs: Floats


@dataclass(frozen=True, eq=False)
class NumberFit:
    """`probability` is that of the effects by which the `groups` differ."""

    response: Response
    groups: list[ActionGroup]
    probability: float


class NumberStructure:
    """`fits` for the `numbers` of a `log`, with each variable's `required` and `forbidden`."""

    def __init__(
        self,
        log: Log,
        numbers: Sequence[int],
        required: Sequence[Sequence[int]],
        forbidden: Sequence[Sequence[int]],
    ) -> None:
        self.log, self.numbers, self.n = log, list(numbers), len(log.space)
        self.required, self.forbidden = required, forbidden
        self.values, self.prior = log.slot_values, ArcPrior.default(self.n, len(log))
        self._now = list(range(self.n))

    def _offers(self, slots: list[int]) -> Callable[[Bools], Offer]:
        """The design over `slots`, as a function of the rows that have the target."""
        log, values = self.log, self.values[:, slots]
        ordered = [log.space.variables[slot % self.n].numbers is not None for slot in slots]
        expansion = Expansion.of(values, ordered)
        cells, fix = len(expansion.column) ** 2 * len(log.actions), "Use fewer state variables."
        limits.require(cells, GRAM_CELLS, "cells for the regression of the numbers", fix)
        expanded = expansion(values)

        @lru_cache(1)
        def offer(known: bytes) -> Offer:
            weight = np.frombuffer(known, dtype=bool).astype(float)
            return Offer(Design(expansion, expanded, log.action, len(log.actions), weight))

        return lambda known: offer(known.tobytes())

    @cached_property
    def _plain(self) -> Callable[[Bools], Offer]:
        return self._offers(self._now)

    def _search(
        self, offers: Callable[[Bools], Offer], slots: list[int], x: int, peers: Sequence[int] = ()
    ) -> ParentSearch:
        target = self.values[:, self.n + x]
        required = [slots.index(slot) for slot in self.required[x] if slot in slots]
        barred = self._barred(slots, x, peers)
        return ParentSearch(offers(~np.isnan(target)), target, x, barred, required)

    def _barred(self, slots: list[int], x: int, peers: Sequence[int]) -> Bools:
        offered = {*self._now, *(self.n + peer for peer in peers)} - set(self.forbidden[x])
        return np.array([slot not in offered for slot in slots])

    def plausible_parents(self) -> dict[int, list[int]]:
        """For each labelled variable, the labelled ones and the numbers that may be its parents.

        A regression of its values decides. Bins hide part of a number, so on bins alone its
        correlates would pass for parents too.
        """
        labelled = [x for x in self._now if x not in self.numbers]
        plausible = {}
        for x in track(labelled, "Screening numbers"):
            codes, chances = self.log.next_state[:, x], np.zeros(self.n)
            offer, barred = self._plain(codes != MISSING), self._barred(self._now, x, ())
            for target in features(codes, self.log.space.sizes[x])[codes].T:
                search = ParentSearch(offer, target, x, barred)
                chances = np.maximum(chances, search.chances(self.prior))
            ranked = sorted(self.numbers, key=lambda number: -chances[number])
            plausible[x] = labelled + [
                y for k, y in enumerate(ranked) if k < LIKELIEST or chances[y] > PLAUSIBLE
            ]
        return plausible

    def fits(self, same_slice: bool, arcs: nx.DiGraph) -> dict[int, NumberFit]:
        """Each number's fit. `arcs` join the variables whose next values are already ordered."""
        found = {
            x: (self._now, self._search(self._plain, self._now, x))
            for x in track(self.numbers, "Learning numbers")
        }
        errors = {x: search.errors for x, (_, search) in found.items()}
        links = shocks_in_common(self.log, errors) if same_slice else nx.empty_graph(self.n)
        links.add_edges_from(arcs.in_edges(self.numbers), weight=1e9)
        if links.edges:
            slots = [*self._now, *(self.n + x for x in sorted(links) if links.degree[x])]
            offers = self._offers(slots)
            for x, peers in track(
                self._peers(links, arcs, offers, slots).items(), "Joining numbers"
            ):
                found[x] = slots, self._search(offers, slots, x, peers)
        prior = self.prior.learned([search.evidence for _, search in found.values()])
        return {x: self._fit(x, slots, search, prior) for x, (slots, search) in found.items()}

    def _peers(
        self, links: nx.Graph, arcs: nx.DiGraph, offers: Callable[[Bools], Offer], slots: list[int]
    ) -> dict[int, list[int]]:
        """The linked variables before each number, in the order that has the best BIC."""

        @lru_cache(None)
        def cost(x: int, *peers: int) -> float:
            target = self.values[:, self.n + x]
            offer = offers(~np.isnan(target))
            found, _, errors = selected(offer.design, target, self._barred(slots, x, peers), False)
            terms = len(found.chosen) * np.log(offer.rows + 1)
            return offer.rows * np.log(errors @ errors + 1e-300) + terms

        order = nx.DiGraph(arcs)
        forest = nx.maximum_spanning_tree(links.subgraph(self.numbers)).edges
        mixed = [(a, b) for b in self.numbers for a in links[b] if a not in self.numbers]
        turned = [
            (a, b) if cost(a) + cost(b, a) <= cost(b) + cost(a, b) else (b, a) for a, b in forest
        ]
        for a, b in (*turned, *mixed):
            if not nx.has_path(order, b, a):
                order.add_edge(a, b)
        place = {x: k for k, x in enumerate(nx.lexicographical_topological_sort(order))}
        peers = {x: [y for y in links[x] if place[y] < place[x]] for x in self.numbers}
        return {x: earlier for x, earlier in peers.items() if earlier}

    def _fit(self, x: int, slots: list[int], search: ParentSearch, prior: ArcPrior) -> NumberFit:
        fitted, chances = search.fitted(prior), search.chances(prior)
        owners = search.expansion.column[fitted.surface.terms]
        acting = [group for group in search.kept if group.contrast]
        members = sharing(fitted)
        shares = np.ones((len(members), len(slots)))
        for column in {c for group in acting for c in group.columns} - search.required:
            terms = (owners == column).any(axis=1)
            shares[:, column] = active_chances(fitted, terms, members)
        groups = []
        for actions, share in zip(members, shares, strict=True):
            arcs = np.zeros(2 * self.n)
            arcs[slots] = chances * share
            squares = fitted.surface.weights[:, actions[0]] ** 2
            strength = {
                slots[c]: np.inf
                if c in search.required
                else squares[(owners == c).any(axis=1)].sum()
                for c in fitted.parents
                if share[c] > 0.5
            }
            parents = sorted(strength, key=lambda slot: -strength[slot])
            groups.append(ActionGroup(actions, parents, arcs.round(12)))
        sure = np.prod([expit(search.extras[columns]) for columns in {g.columns for g in acting}])
        response = self._response(x, slots, search.expansion, fitted, groups)
        return NumberFit(response, groups, float(sure))

    def _response(
        self, x: int, slots: list[int], whole: Expansion, fitted: Fitted, groups: list[ActionGroup]
    ) -> Response:
        own = [slots[column] for column in fitted.parents]
        expansion = Expansion(tuple(whole.curves[column] for column in fitted.parents))
        kept = np.flatnonzero(np.isin(whole.column, [-1, *fitted.parents]))
        terms = np.searchsorted(kept, fitted.surface.terms)
        surface = pooled(replace(fitted.surface, terms=terms), [group.actions for group in groups])
        rows = ~np.isnan(self.values[:, [*own, self.n + x]]).any(axis=1)
        values, target = self.values[:, own][rows], self.values[rows, self.n + x]
        action, expected = self.log.action[rows], surface(expansion(values))
        errors = target - expected[np.arange(len(target)), action]
        count = len(self.log.actions)
        noise, line_noise, lines = np.zeros(count), np.zeros(count), np.zeros((count, 1 + len(own)))
        for group in groups:
            at: Bools | Ints = np.isin(action, group.actions)
            at = at if at.sum() >= OWN_ROWS else np.arange(len(action))
            used = np.flatnonzero(np.isin(own, group.parents))
            outcome = expected[at, group.actions[0]] + errors[at]
            line, left = _least_squares(values[at][:, used], outcome)
            lines[np.ix_(np.array(group.actions), np.append(0, used + 1))] = line
            noise[group.actions], line_noise[group.actions] = _spread(errors[at]), _spread(left)
        now = self.values[~np.isnan(self.values[:, x]), x]
        mean = now.sum() / max(len(now), 1)
        usual = np.array([mean, _spread(now - mean)])
        return Response(tuple(own), expansion, surface, noise, lines, line_noise, usual)


def _least_squares(values: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The intercept and slopes, and what they leave."""
    rows = max(len(target), 1)
    middle, mean = values.sum(axis=0) / rows, target.sum() / rows
    scale = np.abs(values - middle).max(axis=0, initial=1e-300)
    slopes = np.linalg.lstsq((values - middle) / scale, target - mean)[0] / scale
    return np.append(mean - middle @ slopes, slopes), target - mean - (values - middle) @ slopes


def _spread(errors: Floats) -> float:
    return float(np.sqrt(errors @ errors / max(len(errors), 1)))
