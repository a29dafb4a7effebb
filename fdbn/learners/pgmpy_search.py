"""pgmpy's own structure searches, scores and fit, one action at a time."""

import warnings
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints
from fdbn.counts import Counts
from fdbn.cpd import CPD
from fdbn.errors import InputError, unknown
from fdbn.learners.kwik.fixed import counted_cpd
from fdbn.learners.kwik.thresholds import Thresholded
from fdbn.log import Log
from fdbn.space import MISSING, Space

ON_LABELS = ("bic-d", "aic-d", "k2", "bdeu", "bds", "chi_square", "g_sq")
ON_NUMBERS = ("bic-g", "aic-g", "pearsonr", "fisher_z")
# For pc, the score is a test of independence. The first of each list is the default.
_SCORES = ("bic-d", "aic-d", "k2", "bdeu", "bds", "bic-g", "aic-g", "bic-cg", "aic-cg")
SEARCHES = {
    "hill-climb": _SCORES,
    "ges": _SCORES,
    "pc": ("chi_square", "g_sq", "pearsonr", "fisher_z"),
}


class PgmpySearch(Thresholded):
    """`search` and `score` are as in `SEARCHES`. A row is known after `min_count` transitions.

    The Gaussian scores see a number as it was logged, and the others see its bin. Transitions with
    an empty cell are left out, as pgmpy takes none.
    """

    name = "pgmpy"

    def __init__(
        self,
        search: str = "hill-climb",
        score: str | None = None,
        same_slice: bool = True,
        min_count: int | None = None,
    ) -> None:
        super().__init__(min_count, None, None)
        if search not in SEARCHES:
            raise unknown("search", search, SEARCHES)
        score = {"bic": "bic-d", "aic": "aic-d"}.get(str(score), score) or SEARCHES[search][0]
        if score not in SEARCHES[search]:
            raise unknown(f"score for {search}:", score, SEARCHES[search])
        self.search, self.score, self.same_slice = search, score, bool(same_slice)

    def settings(self) -> dict[str, Any]:
        chosen = {"search": self.search, "score": self.score, "same_slice": self.same_slice}
        return chosen | super().settings()

    def start(self, space: Space, actions: tuple[str, ...]) -> None:
        labelled = [variable.name for variable in space.variables if variable.edges is None]
        if self.score in ON_NUMBERS and labelled:
            raise InputError(
                f"The score {self.score} is for numbers, and {labelled[0]!r} has labels. "
                "Use bic-cg, or a score for labels."
            )
        super().start(space, actions)
        self._slots: list[list[Ints]] = [[np.empty((0, 2 * len(space)), int)] for _ in actions]
        self._numbers: list[list[Floats]] = [[np.empty((0, 2 * len(space)))] for _ in actions]

    def update(self, log: Log) -> None:
        log = log.take((log.slots != MISSING).all(axis=1))
        numbers = np.column_stack([log.raw.get(s, codes) for s, codes in enumerate(log.slots.T)])
        for action in np.unique(log.action):
            self._numbers[action].append(numbers[log.action == action])
        super().update(log)

    def observe(self, action: int, slots: Ints) -> None:
        self._slots[action].append(slots)

    def network(self, action: int) -> tuple[CPD, ...]:
        space, n = self.space, len(self.space)
        slots = np.concatenate(self._slots[action])
        labels = pd.DataFrame(
            {
                f"v{slot}": pd.Categorical.from_codes(codes, range(space.sizes[slot % n]))
                for slot, codes in enumerate(slots.T)
            }
        )
        data = labels.copy()
        for slot, numbers in enumerate(np.concatenate(self._numbers[action]).T):
            if self.score not in ON_LABELS and space.variables[slot % n].edges is not None:
                data[f"v{slot}"] = numbers
        # pgmpy warns about its own deprecated imports, and statsmodels about constant columns.
        with warnings.catch_warnings(action="ignore"):
            graph = self._arcs(data)
            families = [Counts(space, x, tuple(sorted(graph.pred[n + x]))) for x in range(n)]
            return tuple(
                counted_cpd(counts.add(slots), _fitted(counts, labels), self.min_count)
                for counts in families
            )

    def _arcs(self, data: pd.DataFrame) -> nx.DiGraph:
        """The arcs into the second slice, between slots."""
        from pgmpy.causal_discovery import GES, PC, ExpertKnowledge, HillClimbSearch

        n, names = len(self.space), list(data.columns)
        graph = nx.empty_graph(2 * n, nx.DiGraph)
        if len(data) < 2:
            return graph
        common: dict[str, Any] = {"return_type": "dag", "show_progress": False}
        if self.search == "hill-climb":
            barred = [(a, b) for a in names for b in names[:n] if a != b]
            barred += [(a, b) for a in names[n:] for b in names[n:] if not self.same_slice]
            search = HillClimbSearch(self.score, expert_knowledge=ExpertKnowledge(barred), **common)
        elif self.search == "pc":
            tiers = ExpertKnowledge(temporal_order=[names[:n], names[n:]])
            search = PC("stable", self.score, expert_knowledge=tiers, **common)
        else:
            search = GES(self.score, return_type="dag")
        found = search.fit(data).causal_graph_.edges
        for parent, child in sorted((names.index(a), names.index(b)) for a, b in found):
            # GES knows nothing of time, and PC's orientations can form a cycle.
            if min(parent, child) < n <= max(parent, child):
                graph.add_edge(*sorted((parent, child)))
            elif parent >= n and self.same_slice and not nx.has_path(graph, child, parent):
                graph.add_edge(parent, child)
        return graph


def _fitted(counts: Counts, labels: pd.DataFrame) -> Floats:
    """pgmpy's maximum-likelihood table (row, value), in which a row with no data is uniform."""
    from pgmpy.models import DiscreteBayesianNetwork
    from pgmpy.parameter_estimator import DiscreteMLE

    if labels.empty:
        return counts.estimate()
    family = [f"v{slot}" for slot in (*counts.parents, len(counts.space) + counts.variable)]
    network = DiscreteBayesianNetwork([(parent, family[-1]) for parent in family[:-1]])
    network.add_node(family[-1])
    states = {name: list(labels[name].cat.categories) for name in family}
    cpd = network.fit(labels[family], DiscreteMLE(state_names=states)).get_cpds(family[-1])
    return cpd.values.transpose(list(map(cpd.variables.index, family))).reshape(counts.table.shape)
