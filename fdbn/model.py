"""The model: one two-slice Bayesian network per action, and which of its rows are known."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.cpd import CPD, Doubt
from fdbn.errors import InputError
from fdbn.rewards import Rewards
from fdbn.space import Space, action_code

if TYPE_CHECKING:
    import networkx as nx
    from pgmpy.models import (
        DiscreteBayesianNetwork,
        DynamicBayesianNetwork,
        LinearGaussianBayesianNetwork,
    )

    from fdbn.learners.numbers.response import Response
    from fdbn.operators.sampling import Sampler


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """`cpds[action][variable]`. Actions that share a CPD hold the same object.

    `details` is plain JSON data: the learner's name, its settings and its findings. A model from
    an influence diagram or a result has `rewards`, which serve wherever none are given.
    `responses` has the curves of each number that was learned from its raw values.
    """

    space: Space
    actions: tuple[str, ...]
    cpds: tuple[tuple[CPD, ...], ...]
    details: Mapping[str, Any] = field(default_factory=dict)
    rewards: Rewards | None = None
    responses: Mapping[int, "Response"] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Model: {len(self.space)} variables, {len(self.actions)} actions>"

    def _repr_html_(self) -> str:
        from fdbn.display import model_html

        return model_html(self)

    @property
    def variables(self) -> tuple[str, ...]:
        return self.space.names

    def factor(self, action: object, variable: str) -> CPD:
        """The arrays behind one CPD."""
        return self.cpds[action_code(self.actions, action)][self.space.position(variable)]

    def cpd(self, action: object, variable: str) -> pd.DataFrame:
        """One CPD, a cell to a row, with its count, 95% interval and whether it is known."""
        from fdbn.display.tables import cpd_frame

        return cpd_frame(self, action, variable)

    def response(self, variable: str) -> "Response":
        """The arrays behind a number's curves."""
        x = self.space.position(variable)
        if self.space.variables[x].edges is None:
            raise InputError(f"{variable!r} has labels, and only a number has curves. See its cpd.")
        if x not in self.responses:
            raise InputError(
                f"This model has only the bins of {variable!r}. Learn it from a log of raw numbers "
                "with the default learner."
            )
        return self.responses[x]

    def effects(self, variable: str) -> pd.DataFrame:
        """For a number: each parent's effect on its next value, by action, with a 95% interval."""
        from fdbn.display.effects import effects_frame

        return effects_frame(self, variable)

    def parents(self, action: object, variable: str) -> tuple[str, ...]:
        """A variable's parents. One in the same slice is named `next_x`."""
        return tuple(map(self.space.slot_name, self.factor(action, variable).parents))

    def structure(self) -> dict[str, dict[str, list[str]]]:
        """All parents, as `{action: {variable: [parent, ...]}}`."""
        return {a: {x: list(self.parents(a, x)) for x in self.variables} for a in self.actions}

    def candidates(self, action: object, variable: str) -> list[tuple[str, ...]]:
        """The parent sets that the learner still has in play."""
        cpd = self.factor(action, variable)
        return [tuple(map(self.space.slot_name, c)) for c in cpd.candidates or [cpd.parents]]

    def arc_probabilities(self, action: object, variable: str) -> dict[str, float]:
        """Each possible parent's posterior probability, or else its share of the candidates."""
        arcs = arc_chances(self.space, self.factor(action, variable))
        return {
            self.space.slot_name(slot): float(p)
            for slot, p in enumerate(arcs)
            if slot < len(self.space) or p > 0
        }

    def sharing(self, variable: str) -> list[tuple[str, ...]]:
        """The actions, grouped by the CPD of `variable` that they share."""
        groups = self.groups[self.space.position(variable)]
        return [tuple(self.actions[a] for a in actions) for actions in groups.values()]

    @cached_property
    def groups(self) -> list[dict[CPD, list[int]]]:
        """For each variable, its distinct CPDs and the actions that use each."""
        groups: list[dict[CPD, list[int]]] = [{} for _ in self.space.names]
        for action, cpds in enumerate(self.cpds):
            for cpd in cpds:
                groups[cpd.variable].setdefault(cpd, []).append(action)
        return groups

    def network(self, action: object) -> "DiscreteBayesianNetwork":
        """A new pgmpy network over `x_0` and `x_1`. `from_networks` turns edits into a model."""
        from fdbn.networks import network_of

        return network_of(self, action_code(self.actions, action))

    def dynamic_network(self, action: object) -> "DynamicBayesianNetwork":
        """A new pgmpy network over `(x, 0)` and `(x, 1)`, ready for `DBNInference`."""
        from fdbn.networks import to_dynamic_network

        return to_dynamic_network(self.space, self.cpds[action_code(self.actions, action)])

    def gaussian_network(self, action: object) -> "LinearGaussianBayesianNetwork":
        """A new pgmpy network of least-squares lines on the parents, if all are numbers."""
        from fdbn.networks import gaussian_network

        return gaussian_network(self, action_code(self.actions, action))

    def networks(self) -> dict[str, "DiscreteBayesianNetwork"]:
        return {action: self.network(action) for action in self.actions}

    def graph(self, action: object = None) -> "nx.DiGraph":
        """The arcs of one action, or of any, each with its `probability` and `actions`."""
        from fdbn.display.structure import graph

        return graph(self, action)

    def unroll(
        self, actions: Iterable[object], start: Mapping[str, object] | None = None
    ) -> "DiscreteBayesianNetwork":
        """A pgmpy network over `x_0` to `x_k` for k actions. What `start` leaves out is uniform."""
        from fdbn.queries import unroll

        return unroll(self, actions, start)

    def query(
        self,
        variables: str | Iterable[str],
        actions: Iterable[object],
        start: Mapping[str, object] | None = None,
        evidence: Mapping[str, object] | None = None,
    ) -> pd.Series:
        """The distribution of `variables` after `actions`. `evidence` is `{"x_2": value}`."""
        from fdbn.queries import query

        return query(self, variables, actions, start, evidence)

    def states(self) -> pd.DataFrame:
        """One row per state, in tensor order."""
        return self.space.frame(self.space.states())

    def transition_tensor(self) -> Floats:
        """P(next state | state, action) as (action, state, next state)."""
        from fdbn.operators.dense import transition_tensor

        return transition_tensor(self).transpose(0, 2, 1)

    def known(self, states: Ints) -> Bools:
        """The KWIK answer (state, action) for codes (state, variable): every factor is known."""
        known = np.ones((len(states), len(self.actions)), dtype=bool)
        for groups in self.groups:
            for cpd, actions in groups.items():
                if cpd.doubt is not None:
                    known[:, actions] &= (self._doubt(cpd, states) == Doubt.NONE)[:, None]
        return known

    def why_unknown(self, state: Mapping[str, object], action: object) -> dict[str, str]:
        """For each variable that is not known at this state and action, the reason."""
        codes = self.space.encode(state)[None]
        reasons = {}
        for name, cpd in zip(
            self.variables, self.cpds[action_code(self.actions, action)], strict=True
        ):
            doubt = self._doubt(cpd, codes)[0]
            now = [slot for slot in cpd.parents if slot < len(self.space)]
            where = self.space.describe(codes[0, now], now) or "any state"
            if doubt == Doubt.FEW_DATA:
                reasons[name] = f"too few transitions at {where}"
            elif doubt == Doubt.DISAGREEMENT:
                reasons[name] = f"the candidate parent sets disagree at {where}"
        return reasons

    def _doubt(self, cpd: CPD, states: Ints) -> Ints:
        if cpd.doubt is None:
            return np.zeros(len(states), dtype=int)
        now = [slot for slot in cpd.parents if slot < len(self.space)]
        # Same-slice parents can take values that never occur, so the best such row speaks for all.
        doubt = cpd.doubt.reshape(self.space.count(now), -1).min(axis=1)
        return doubt[self.space.rows(now, states)]

    def sample(self, states: Ints, actions: Ints, rng: np.random.Generator) -> Ints:
        """A next state (row, variable) for each state and action."""
        return self._sampler.sample(states, actions, rng)

    @cached_property
    def _sampler(self) -> "Sampler":
        from fdbn.operators.sampling import Sampler  # Numba is slow to import.

        return Sampler(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, which `fdbn.load` reads."""
        from fdbn.storage.models import save

        save(self, path)

    def export(
        self, out: str | PathLike[str], format: str = "xmlbif", **options: Any
    ) -> list[Path]:
        """Write a file per action, for other tools to read.

        `options` are `combined`, `dynamic`, `decision` and `rewards`: see `fdbn.exchange.export`.
        """
        from fdbn.exchange import export

        return export(self, out, format, **options)


def arc_chances(space: Space, cpd: CPD) -> Floats:
    """For each slot, its probability of being a parent, or else its share of the candidates."""
    if cpd.arcs is not None:
        return np.pad(cpd.arcs, (0, 2 * len(space) - len(cpd.arcs)))
    sets = cpd.candidates or (cpd.parents,)
    slots = np.array([slot for parents in sets for slot in parents], dtype=int)
    return np.bincount(slots, minlength=2 * len(space)) / len(sets)
