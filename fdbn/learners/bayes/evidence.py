"""How well each structure explains one variable's next values.

A *structure* maps each group of actions to its parents, both as masks. Its log posterior is the sum
over groups of log (size − 1)! (the Chinese-restaurant prior), the parents' log prior, and the log
marginal likelihood of the group's pooled transitions.

With empty cells, two structures are compared on the rows that are complete for both. Hence `among`,
the mask of further slots that a row must have.
"""

import math
from typing import TypeAlias

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.learners.bayes.kernels import tally, weigh
from fdbn.learners.bayes.masks import member_array, members
from fdbn.learners.bayes.priors import ParentPrior, row_priors
from fdbn.learners.bayes.transitions import CountingLayout

Structure: TypeAlias = dict[int, int]

# The kernels hold the interpreter's lock and leave this zeroed, so all can share it. Only the
# pages that a table touches take memory.
_SCRATCH = np.zeros(limits.CPD_CELLS, dtype=np.int32)
# What a call costs beside its rows, in rows.
CALL = 3000


class Evidence:
    """Cached scores. `work` counts the rows visited: a clock that is the same on every machine."""

    def __init__(self, data: CountingLayout, prior: ParentPrior, gaps: int) -> None:
        self.data, self.prior, self.gaps = data, prior, gaps
        self.space, self.variable = data.space, prior.variable
        self.row_priors = row_priors(self.space.sizes[self.variable])
        self.work = 0
        self._child = len(self.space) + self.variable
        self._sizes = np.array(self.space.sizes * 2)
        self._rows = np.diff(data.starts).tolist()
        self._fits: dict[tuple[int, int, int], float] = {}
        self._group_rows: dict[int, int] = {}

    def rows(self, group: int) -> int:
        """How many stored rows the actions have."""
        if group not in self._group_rows:
            self._group_rows[group] = sum(map(self._rows.__getitem__, members(group)))
        return self._group_rows[group]

    def counts(self, group: int, parents: int, among: int = 0) -> Ints:
        """The cells of the flat table that have data, and their counts: (2, cell)."""
        data = self.data
        self.work += CALL + self.rows(group)
        return tally(
            data.columns,
            data.starts,
            data.weights,
            self._sizes,
            member_array(group),
            member_array(parents),
            self._child,
            member_array(among),
            _SCRATCH,
        )

    def weigh(self, counts: Ints, parents: int) -> tuple[float, Floats]:
        """The log marginal likelihood of `counts`, and each row prior's term in it."""
        priors = self.row_priors
        terms = priors.log_weights.copy()
        slots = member_array(parents)
        return weigh(
            counts, self._sizes, slots, self._child, priors.pseudo, priors.rising, terms, _SCRATCH
        ), terms

    def fit(self, group: int, parents: int, among: int = 0) -> float:
        """The log marginal likelihood of the group's transitions."""
        key = group, parents, self.gaps and self.gaps & among & ~parents
        fit = self._fits.get(key)
        if fit is None:
            fit = self.weigh(self.counts(*key), parents)[0] if self.rows(group) else 0.0
            self._fits[key] = fit
        return fit

    def gain(self, group: int, new: int, old: int) -> float:
        """The log posterior odds of the parents `new` against `old`."""
        odds = self.prior[new] - self.prior[old]
        if odds == -math.inf:
            return odds
        return odds + self.fit(group, new, old) - self.fit(group, old, new)

    def odds(self, new: Structure, old: Structure) -> float:
        """The log posterior odds between two structures for the same actions."""
        ours, theirs = new.items() - old.items(), old.items() - new.items()
        among = 0
        for _, parents in ours | theirs:
            if self.prior[parents] == -math.inf:
                return -math.inf
            among |= parents
        return math.fsum(
            sign * (math.lgamma(g.bit_count()) + self.prior[p] + self.fit(g, p, among))
            for sign, groups in ((1, ours), (-1, theirs))
            for g, p in groups
        )
