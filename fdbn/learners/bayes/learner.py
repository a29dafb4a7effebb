"""The learner: one posterior per variable, joined into models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import networkx as nx
import numpy as np

from fdbn import limits
from fdbn.assumptions.residuals import TESTED_ROWS, Residuals
from fdbn.assumptions.transitions import moving_together
from fdbn.common.progress import track
from fdbn.common.settings import whole
from fdbn.cpd import CPD
from fdbn.learners.base import Learner
from fdbn.learners.bayes.constraints import ArcConstraints, Arcs, parse_arcs
from fdbn.learners.bayes.evidence import Evidence
from fdbn.learners.bayes.forecast import Forecast
from fdbn.learners.bayes.masks import mask_of, members
from fdbn.learners.bayes.number_tables import NumberTables
from fdbn.learners.bayes.posterior import VariablePosterior
from fdbn.learners.bayes.priors import ParentPrior
from fdbn.learners.bayes.transitions import CountingLayout
from fdbn.learners.numbers.sample import raw_numbers, sampled
from fdbn.learners.numbers.structure import NumberStructure
from fdbn.log import Log
from fdbn.model import Model
from fdbn.space import Space
from fdbn.thinning import spaced_rows

# Cells in the tables of one variable given itself, over all actions.
VARIABLE_CELLS = 2**27
SAME_SLICE_ROUNDS = 3
# Between draws the chains run on, until the data have grown by this factor since the last search.
GROWTH = 2
FORECAST_SWEEPS = 16
Posteriors = Sequence[VariablePosterior | NumberTables]


class Bayes(Learner):
    """A posterior over each variable's parents, the actions that share its CPD, and its rows.

    `require` and `forbid` list arcs, as (parent, child) pairs or "parent->child" text; a parent
    `next_x` is in the same slice. With `same_slice`, variables that the data show to move together
    may become each other's parents.

    A binned number's parents come from a regression on its raw values, where the log has them.

    `model` and `mean` depend on the data and `seed` alone, and not on how the data arrived.
    """

    def __init__(
        self, seed: int = 0, require: Arcs = None, forbid: Arcs = None, same_slice: bool = True
    ) -> None:
        self.seed, self.same_slice = whole("seed", seed, 0), bool(same_slice)
        self.require, self.forbid = parse_arcs("require", require), parse_arcs("forbid", forbid)

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        for name, size in zip(space.names, space.sizes, strict=True):
            what, fix = f"cells in the tables of {name!r}", "Bin it, or leave it out of the state."
            limits.require(size**2, limits.CPD_CELLS, f"{what} for one action", fix)
            limits.require(size**2 * len(actions), VARIABLE_CELLS, what, fix)
        self._constraints = ArcConstraints(space, self.require, self.forbid)
        super().start(space, actions)
        self._data = CountingLayout.empty(space, len(actions))
        # The logs, for as long as all have raw numbers, and the variables that they have.
        self._logs: list[Log] = []
        self._numbers: list[int] = []
        self._offered = self._all_slots = dict.fromkeys(range(len(space)), (1 << len(space)) - 1)
        self._fitted: Posteriors | None = None
        self._models: dict[bool, Model] = {}
        # What the last draw came from, and how many transitions it and the last search had seen.
        self._drawn: Posteriors = []
        self._drawn_at = self._searched_at = 0

    def update(self, log: Log) -> None:
        if len(log):
            if self._numbers or not len(self._data):
                self._numbers = raw_numbers([*self._logs, log])
                self._logs = [*self._logs, log] if self._numbers else []
            self._data = self._data.extended(log)
            self._fitted, self._models = None, {}

    def model(self) -> Model:
        """The most probable structure, with maximum-likelihood rows wherever there are data."""
        return self._estimate(likeliest=True)

    def mean(self) -> Model:
        """The most probable structure, with posterior-mean rows."""
        return self._estimate(likeliest=False)

    def draw(self, rng: np.random.Generator) -> Model:
        """Groups, parents and rows from the posterior.

        The first draw after a small update carries the last draw's chains on, with no new search.
        """
        self._advance(rng, 1)
        return self._assemble(posterior.draw(rng) for posterior in self._drawn)

    def forecast(self, rng: np.random.Generator) -> Forecast | None:
        """The posterior over full tables, state by state. It carries the chains on as `draw` does.

        None if some variables are numbers or move together, which only `draw` can express.
        """
        n = len(self.space)

        def apart(chains: list[VariablePosterior]) -> bool:
            priors = [chain.evidence.prior for chain in chains]
            return len(chains) == n and not any((p.allowed | p.required) >> n for p in priors)

        if not apart(self._running() or _chains(self._posteriors())):
            return None
        self._advance(rng, FORECAST_SWEEPS)
        return Forecast([(chain.evidence, chain.samples) for chain in _chains(self._drawn)])

    def _running(self) -> list[VariablePosterior]:
        """The last draw's chains, or none if it is time for a search."""
        chains, seen = _chains(self._drawn), len(self._data)
        recent = self._drawn_at < seen < GROWTH * self._searched_at
        return chains if recent and len(chains) == len(self.space) else []

    def _advance(self, rng: np.random.Generator, sweeps: int) -> None:
        if chains := self._running():
            self._drawn = [
                old.advanced(self._evidence(x, old.evidence.prior.allowed), rng, sweeps)
                for x, old in enumerate(chains)
            ]
        else:
            self._drawn, self._searched_at = self._posteriors(), len(self._data)
        self._drawn_at = len(self._data)

    def _estimate(self, likeliest: bool) -> Model:
        if likeliest not in self._models:
            posteriors = self._posteriors()
            details = {
                "learner": "bayes",
                "seed": self.seed,
                "require": [list(arc) for arc in self.require],
                "forbid": [list(arc) for arc in self.forbid],
                "same_slice": self.same_slice,
                "transitions": len(self._data),
                "groups": {
                    name: posterior.details(self.actions)
                    for name, posterior in zip(self.space.names, posteriors, strict=True)
                },
            }
            responses = {
                p.variable: p.fit.response for p in posteriors if isinstance(p, NumberTables)
            }
            cpds = (posterior.estimate(likeliest) for posterior in posteriors)
            self._models[likeliest] = replace(self._assemble(cpds, details), responses=responses)
        return self._models[likeliest]

    def _assemble(
        self, variables: Iterable[dict[int, CPD]], details: Mapping[str, Any] | None = None
    ) -> Model:
        """A model from each variable's CPDs by group."""
        networks: list[list[CPD]] = [[] for _ in self.actions]
        for cpds in variables:
            for group, cpd in cpds.items():
                for action in members(group):
                    networks[action].append(cpd)
        return Model(self.space, self.actions, tuple(map(tuple, networks)), details or {})

    def _posteriors(self) -> Posteriors:
        if self._fitted is None:
            self._offered = self._all_slots
            found = self._with_numbers() if self._numbers else self._labelled()
            self._fitted = [found[x] for x in range(len(self.space))]
        return self._fitted

    def _labelled(self) -> dict[int, VariablePosterior]:
        """The posteriors of the variables in `_offered`, each among the slots that it has there."""
        apart = {x: self._fit(x, 0) for x in track(self._offered, "Learning")}
        return self._join(apart) if self.same_slice and len(apart) > 1 else apart

    def _with_numbers(self) -> Mapping[int, VariablePosterior | NumberTables]:
        n, sample, required = len(self.space), sampled(self._logs), self._constraints.required
        arcs = ([members(mask) for mask in m] for m in (required, self._constraints.forbidden))
        structure = NumberStructure(sample, self._numbers, *arcs)
        self._offered = {x: mask_of(slots) for x, slots in structure.plausible_parents().items()}
        labelled, order = self._labelled(), nx.empty_graph(n, nx.DiGraph)
        for x in range(n):
            cpds = labelled[x].tables.values() if x in labelled else ()
            parents = {*members(required[x]), *(slot for cpd in cpds for slot in cpd.parents)}
            order.add_edges_from((slot - n, x) for slot in parents if slot >= n)
        fits = structure.fits(self.same_slice, order).items()
        return labelled | {x: NumberTables(x, f, sample, self._data, required[x]) for x, f in fits}

    def _fit(self, variable: int, peers: int) -> VariablePosterior:
        n = len(self.space)
        evidence = self._evidence(variable, self._offered[variable] | peers << n)
        return VariablePosterior.fit(evidence, np.random.default_rng(self.seed * n + variable))

    def _evidence(self, variable: int, allowed: int) -> Evidence:
        n, required = len(self.space), self._constraints.required[variable]
        allowed &= ~self._constraints.forbidden[variable]
        data = self._data.merged([n + x for x in (variable, *members((allowed | required) >> n))])
        return Evidence(data, ParentPrior(self._data, variable, required, allowed), self._data.gaps)

    def _join(self, apart: dict[int, VariablePosterior]) -> dict[int, VariablePosterior]:
        """Learn again those variables that move together, each with the earlier ones on offer."""
        data = self._data.take(spaced_rows(self._data.starts, TESTED_ROWS))
        together = nx.empty_graph(apart)
        fit = cache(lambda x, peers: self._fit(x, peers) if peers else apart[x])

        def chained(order: list[int]) -> dict[int, VariablePosterior]:
            steps = track(enumerate(order), "Joining variables", len(order))
            return {x: fit(x, mask_of(order[:place])) for place, x in steps}

        def gain(order: list[int]) -> float:
            return sum(p.evidence.odds(p.best, apart[x].best) for x, p in chained(order).items())

        posteriors = dict(apart)
        for _ in range(SAME_SLICE_ROUNDS):
            model = self._assemble(posterior.tables for posterior in posteriors.values())
            residuals = Residuals(model, data.columns.T, data.action)
            before = nx.number_connected_components(together)
            together.add_edges_from(link.variables for link in moving_together(residuals))
            if nx.number_connected_components(together) == before:
                break
            # Try the least predictable variable first, as the others may follow from it, and last.
            noisiest = np.argsort(-residuals.noise, kind="stable").tolist()
            # One order for all components keeps required arcs between them free of cycles.
            ways = [noisiest] if self._constraints.same_slice else [noisiest, noisiest[::-1]]
            orders = [self._constraints.order(way) for way in ways]
            for component in nx.connected_components(together):
                best = max(([x for x in order if x in component] for order in orders), key=gain)
                for x, posterior in chained(best).items():
                    posteriors[x] = posterior
        return posteriors


def _chains(posteriors: Posteriors) -> list[VariablePosterior]:
    return [posterior for posterior in posteriors if isinstance(posterior, VariablePosterior)]
