"""One variable's posterior: its most probable structure, a sample of others, and their tables."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from fdbn.common.arrays import Floats
from fdbn.cpd import CPD
from fdbn.learners.bayes.additive import Additives, additive_rival
from fdbn.learners.bayes.chain import sample
from fdbn.learners.bayes.evidence import Evidence
from fdbn.learners.bayes.masks import Structure, mask_of, member_array, members
from fdbn.learners.bayes.rows import Rows, judged
from fdbn.learners.bayes.search import climb, polish, search
from fdbn.learners.bayes.sets import from_bytes
from fdbn.learners.bayes.splits import Splits, possible_splits
from fdbn.thinning import spaced_rows

SWEEPS = 64
# Beside the likely parents, a sweep offers about this many slots.
OFFERED = 5
# The chain stops early once it has visited this many rows, or made this many passes over them.
CHAIN_WORK = 1e8
CHAIN_PASSES = 20
# The search starts on this many rows, and finishes on all.
SEARCH_ROWS = 100_000
CANDIDATE_SHARE = 0.05
# With fewer transitions the chain itself tries further parents often enough.
SPLIT_FROM = 30
SPLIT_SHOWN = 0.6
# Draws lean to further parents, which is the safe side for a bound. To be calibrated, the shown
# probabilities leave out unlikely splits, and multiply each parent's odds by this.
SHOWN_ODDS = 0.85
# With more rows than this, full tables are not thin.
ADDITIVE_UP_TO = 500_000


class VariablePosterior:
    """`best` is the most probable structure found, and `samples` the chain's states."""

    def __init__(
        self, evidence: Evidence, best: Structure, samples: list[Structure], alone: Structure
    ) -> None:
        self.evidence, self.best, self.samples, self.alone = evidence, best, samples, alone
        self._rows: dict[tuple[int, int], Rows] = {}
        self._splits: dict[tuple[int, int], Splits | None] = {}
        # The best structure's groups for which an additive form beats the full table.
        self._additive: dict[int, Additives] = {}

    @classmethod
    def fit(cls, evidence: Evidence, rng: np.random.Generator) -> "VariablePosterior":
        data, scorer = evidence.data, evidence.scorer(rng)
        if len(data) > 2 * SEARCH_ROWS:
            rows = data.take(spaced_rows(data.starts, SEARCH_ROWS))
            part = Evidence(rows, evidence.prior, evidence.gaps)
            found, alone = search(part, part.scorer(rng))
            for action, own in alone.items():
                alone[action] = mask_of(climb(scorer, member_array(action), member_array(own), 0.0))
            found = polish(evidence, scorer, found, alone)
        else:
            found, alone = search(evidence, scorer)
        work = float(max(CHAIN_WORK, CHAIN_PASSES * len(data)))
        start = evidence.packed(found), evidence.packed(alone)
        *samples, best = from_bytes(sample(scorer, *start, SWEEPS, work, OFFERED), len(alone))
        best = best if best == found else polish(evidence, scorer, best, alone)
        posterior = cls(evidence, best, samples, alone)
        for group, parents in best.items() if len(data) < ADDITIVE_UP_TO else ():
            if rival := additive_rival(evidence, group, posterior.rows(group, parents)):
                posterior._additive[group] = rival
        return posterior

    def advanced(
        self, evidence: Evidence, rng: np.random.Generator, sweeps: int
    ) -> "VariablePosterior":
        """The chain carried some sweeps further, on a few more transitions."""
        start = evidence.packed(self.samples[-1]), evidence.packed(self.alone)
        swept = sample(evidence.scorer(rng), *start, sweeps, CHAIN_WORK, len(evidence.prior.free))
        samples = from_bytes(swept, len(self.alone))[:-1]
        return VariablePosterior(evidence, samples[-1], samples, self.alone)

    def rows(self, group: int, parents: int) -> Rows:
        if (group, parents) not in self._rows:
            self._rows[group, parents] = Rows(self.evidence, group, parents)
        return self._rows[group, parents]

    def draw(self, rng: np.random.Generator) -> dict[int, CPD]:
        """A CPD for each group of one sampled structure."""
        cpds = {}
        for group, parents in self.samples[int(rng.random() * len(self.samples))].items():
            if rivals := [fit for other, fit in self._additive.items() if _covers(group, other)]:
                drawn = rivals[0].draw(rng)
            elif splits := self._split(group, parents):
                drawn = splits.draw(rng)
            else:
                drawn = members(parents), self.rows(group, parents).draw(rng)
            cpds[group] = CPD(self.evidence.variable, *drawn)
        return cpds

    @cached_property
    def tables(self) -> dict[int, CPD]:
        """The best structure's posterior means and counts, with no other evidence."""
        cpds = {}
        for group, parents in self.best.items():
            table = self.rows(group, parents).mean()
            if group in self._additive:
                fit = self._additive[group].fits[0]
                parents, table = fit.mask, fit.mean()
            elif (splits := self._split(group, parents)) and splits.arcs.max() > SPLIT_SHOWN:
                parents, table = splits.mean(int(splits.arcs.argmax()))
            rows = self.rows(group, parents)
            cpds[group] = CPD(rows.variable, rows.parents, table, rows.counts)
        return cpds

    def estimate(self, likeliest: bool) -> dict[int, CPD]:
        """The best structure's CPDs: posterior means, or maximum `likeliest` rows where seen."""
        cpds = {}
        for group, cpd in self.tables.items():
            likely, arcs = self._rivals(group)
            candidates = tuple(dict.fromkeys([cpd.parents, *map(members, likely)]))
            cpds[group] = judged(replace(cpd, candidates=candidates, arcs=arcs), likeliest)
        return cpds

    def details(self, actions: tuple[str, ...]) -> list[dict[str, Any]]:
        """Each group of the best structure, with the share of samples that have just that group."""
        return [
            {
                "actions": [actions[action] for action in members(group)],
                "probability": sum(group in s for s in self.samples) / len(self.samples),
                "additive": group in self._additive,
                "concentration": self.rows(group, self.best[group]).concentration,
            }
            for group in sorted(self.best, key=members)
        ]

    @cached_property
    def _visited(self) -> Counter[tuple[int, int]]:
        return Counter(chain(*map(dict.items, self.samples)))

    def _split(self, group: int, parents: int) -> Splits | None:
        """A further parent's posterior, for the tables on which a full chain has settled."""
        key = group, parents
        if key not in self._splits:
            settled = len(self.samples) > 1 and any(
                theirs == parents and _covers(group, other) for other, theirs in self.best.items()
            )
            if not (settled and parents and SPLIT_FROM <= self.evidence.rows(group) < SEARCH_ROWS):
                return None
            self._splits[key] = possible_splits(self.evidence, group, parents, self.rows(*key))
        return self._splits[key]

    def _rivals(self, group: int) -> tuple[list[int], Floats]:
        """For an action of `group`: the likely parent sets, best first, and each slot's chance."""
        shares: defaultdict[int, float] = defaultdict(float)
        best, splits = self.best[group], None
        if rival := self._additive.get(group):
            shares.update(zip((fit.mask for fit in rival.fits), rival.shares, strict=True))
        else:
            splits, each = self._split(group, best), 1 / group.bit_count() / len(self.samples)
            for (other, parents), count in self._visited.items():
                if group & other:
                    shares[parents] += count * (group & other).bit_count() * each
        if splits and splits.arcs.max() > SPLIT_SHOWN:
            further = shares[best] * splits.arcs
            shares[best] -= further.sum()
            for slot, share in zip(splits.slots.tolist(), further, strict=True):
                shares[best | 1 << slot] += share
        total = sum(share * SHOWN_ODDS ** parents.bit_count() for parents, share in shares.items())
        arcs = np.zeros(2 * len(self.evidence.space))
        for parents in shares:
            shares[parents] *= SHOWN_ODDS ** parents.bit_count() / total
            arcs[member_array(parents)] += shares[parents]
        ranked = sorted(shares, key=shares.__getitem__, reverse=True)
        return [parents for parents in ranked if shares[parents] >= CANDIDATE_SHARE], arcs.round(12)


def _covers(group: int, other: int) -> bool:
    """Whether `group` holds most of the actions of `other`."""
    return 2 * (group & other).bit_count() > other.bit_count()
