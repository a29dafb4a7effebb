"""One variable's posterior: its most probable structure, a sample of others, and their tables."""

from collections import Counter
from random import Random
from typing import Any

import numpy as np

from fdbn.arrays import Floats
from fdbn.cpd import CPD, Doubt
from fdbn.learners.bayes.chain import sweep
from fdbn.learners.bayes.evidence import Evidence, Structure
from fdbn.learners.bayes.masks import members
from fdbn.learners.bayes.rows import Rows
from fdbn.learners.bayes.search import TIE, climb, polish, search
from fdbn.residuals import spaced_rows

SWEEPS = 64
FEWEST_SWEEPS = 2
# The chain stops early once it has visited this many rows, or made this many passes over them.
CHAIN_WORK = 1e8
CHAIN_PASSES = 20
# The search starts on this many rows, and finishes on all.
SEARCH_ROWS = 100_000
# A row is known when draws lie within this total-variation distance of it, in root mean square.
KNOWN_WITHIN = 0.1
CANDIDATE_SHARE = 0.05


class VariablePosterior:
    """`best` is the most probable structure found, and `samples` the chain's states."""

    def __init__(
        self, evidence: Evidence, best: Structure, samples: list[Structure], alone: list[int]
    ) -> None:
        self.evidence, self.best, self.samples, self.alone = evidence, best, samples, alone
        self._rows: dict[tuple[int, int], Rows] = {}

    @classmethod
    def fit(cls, evidence: Evidence, rng: Random) -> "VariablePosterior":
        data = evidence.data
        if len(data) > 2 * SEARCH_ROWS:
            part = data.take(spaced_rows(data.starts, SEARCH_ROWS))
            best, alone = search(Evidence(part, evidence.prior, evidence.gaps), rng)
            alone = [climb(evidence, 1 << action, own) for action, own in enumerate(alone)]
            best = polish(evidence, best, alone)
        else:
            best, alone = search(evidence, rng)
        budget = evidence.work + max(CHAIN_WORK, CHAIN_PASSES * len(data))
        samples, structure, found = [], best, best
        while len(samples) < FEWEST_SWEEPS or (len(samples) < SWEEPS and evidence.work < budget):
            structure = sweep(evidence, structure, alone, rng)
            samples.append(structure)
            if evidence.odds(structure, best) > TIE:
                best = structure
        best = best if best is found else polish(evidence, best, alone)
        return cls(evidence, best, samples, alone)

    def advanced(self, evidence: Evidence, rng: Random) -> "VariablePosterior":
        """The chain carried one sweep further, on a few more transitions."""
        structure = sweep(evidence, self.samples[-1], self.alone, rng)
        return VariablePosterior(evidence, structure, [structure], self.alone)

    def rows(self, group: int, parents: int) -> Rows:
        if (group, parents) not in self._rows:
            self._rows[group, parents] = Rows(self.evidence, group, parents)
        return self._rows[group, parents]

    def draw(self, rng: np.random.Generator) -> dict[int, CPD]:
        """A CPD for each group of one sampled structure."""
        cpds = {}
        for group, parents in self.samples[int(rng.random() * len(self.samples))].items():
            rows = self.rows(group, parents)
            cpds[group] = CPD(rows.variable, rows.parents, rows.draw(rng))
        return cpds

    def tables(self) -> dict[int, CPD]:
        """The best structure's posterior means and counts, with no other evidence."""
        tables = {group: self.rows(group, parents) for group, parents in self.best.items()}
        return {g: CPD(r.variable, r.parents, r.mean(), r.counts) for g, r in tables.items()}

    def estimate(self, likeliest: bool) -> dict[int, CPD]:
        """The best structure's CPDs: posterior means, or maximum `likeliest` rows where seen."""
        cpds = {}
        for group, parents in self.best.items():
            rows = self.rows(group, parents)
            table, seen = rows.mean(), rows.counts.sum(axis=1, keepdims=True)
            # The half count keeps a row from being known on the strength of the prior alone.
            spread = np.sqrt(table * (1 - table) / (seen + 1)).sum(axis=1) / 2 + 0.5 / (
                seen[:, 0] + 1
            )
            doubt = np.where(spread <= KNOWN_WITHIN, Doubt.NONE, Doubt.FEW_DATA)
            if likeliest:
                np.divide(rows.counts, seen, out=table, where=seen > 0)
            shares = self._parent_shares(group)
            others = [p for p in shares if shares[p] >= CANDIDATE_SHARE and p != parents]
            candidates = tuple(map(members, [parents, *others]))
            cpds[group] = CPD(
                rows.variable,
                rows.parents,
                table,
                rows.counts,
                doubt,
                candidates,
                self._arcs(shares),
            )
        return cpds

    def details(self, actions: tuple[str, ...]) -> list[dict[str, Any]]:
        """Each group of the best structure, with the share of samples that have just that group."""
        return [
            {
                "actions": [actions[action] for action in members(group)],
                "probability": sum(group in s for s in self.samples) / len(self.samples),
                "concentration": self.rows(group, self.best[group]).concentration,
            }
            for group in sorted(self.best, key=members)
        ]

    def _parent_shares(self, group: int) -> dict[int, float]:
        """Each parent set's posterior probability for an action of `group`, largest first."""
        tally: Counter[int] = Counter()
        for sample in self.samples:
            for other, parents in sample.items():
                if group & other:
                    tally[parents] += (group & other).bit_count()
        total = tally.total()
        return {parents: count / total for parents, count in tally.most_common()}

    def _arcs(self, shares: dict[int, float]) -> Floats:
        arcs = np.zeros(2 * len(self.evidence.space))
        for parents, share in shares.items():
            arcs[list(members(parents))] += share
        return arcs.round(12)
