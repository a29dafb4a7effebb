"""One variable's data and priors, and what Python asks of them. Sets are masks here."""

from functools import lru_cache

import numpy as np

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.learners.bayes import scores
from fdbn.learners.bayes.kernels import marginal_likelihood, tally, tally_by_slot, weigh
from fdbn.learners.bayes.masks import Structure, member_array, members
from fdbn.learners.bayes.priors import ParentPrior, row_priors
from fdbn.learners.bayes.sets import to_bytes
from fdbn.learners.bayes.transitions import CountingLayout

# The kernels hold the interpreter's lock and leave this zeroed, so all can share it. Only the
# pages that a table touches take memory.
_SCRATCH = np.zeros(limits.CPD_CELLS, dtype=np.int32)


class Evidence:
    """`gaps` is the mask of the slots that have empty cells anywhere in the log."""

    def __init__(self, data: CountingLayout, prior: ParentPrior, gaps: int) -> None:
        self.data, self.prior, self.gaps = data, prior, gaps
        self.space, self.variable = data.space, prior.variable
        self.row_priors = row_priors(self.space.sizes[self.variable])
        self._child = len(self.space) + self.variable
        self._layout = data.columns, data.starts, data.weights, prior.sizes
        self._rows = np.diff(data.starts).tolist()

    def scorer(self, rng: np.random.Generator) -> scores.Scorer:
        """The same for compiled code, with an empty memory of scores."""
        prior, rows, slots = self.prior, self.row_priors, len(self.prior.sizes)
        columns, *layout = self._layout
        gaps = np.zeros(slots, dtype=bool)
        gaps[member_array(self.gaps)] = True
        return scores.new_scorer(
            (
                *(columns.view(np.int8), *layout, self._child, gaps, _SCRATCH),
                *(prior.free, prior.others, prior.roles),
                *(prior.gap_costs, prior.by_size, prior.most_rows),
                *(rows.log_weights, rows.pseudo, rows.rising),
                _hash_codes(max(slots, self.data.actions)),
                *(np.zeros(scores.REMEMBERED, np.int64), np.empty(scores.REMEMBERED)),
                np.zeros(1, np.int64),
            ),
            member_array(prior.required),
            marginal_likelihood(columns.dtype),
            rng,
        )

    def packed(self, structure: Structure) -> Ints:
        return to_bytes(structure, self.data.actions, len(self.prior.sizes))

    def rows(self, group: int) -> int:
        """How many stored rows the actions have."""
        return sum(map(self._rows.__getitem__, members(group)))

    def counts(self, group: int, parents: int, among: int = 0) -> Ints:
        """The cells of the flat table that have data, and their counts: (2, cell)."""
        family = member_array(group), member_array(parents), self._child
        return tally(*self._layout, *family, member_array(among), _SCRATCH)

    def counts_by_slot(self, group: int, parents: int, slots: Ints) -> tuple[Floats, Ints]:
        """Counts (value of each of `slots` in turn, row, value), and where each slot's start."""
        prior, sizes = self.prior, self.prior.sizes[slots]
        counts = np.zeros((sizes.sum(), prior.rows(parents), prior.sizes[self.variable]))
        family = member_array(group), member_array(parents), self._child
        tally_by_slot(*self._layout, *family, slots, counts)
        return counts, sizes.cumsum() - sizes

    def weigh(self, counts: Ints, parents: int) -> tuple[float, Floats]:
        """The log marginal likelihood of `counts`, and each row prior's term in it."""
        priors, sizes = self.row_priors, self.prior.sizes
        terms, slots = priors.log_weights.copy(), member_array(parents)
        return weigh(
            counts, sizes, slots, self._child, priors.pseudo, priors.rising, terms, _SCRATCH
        ), terms

    def fit(self, group: int, parents: int, among: int = 0) -> float:
        """The log marginal likelihood of the group's transitions that have the slots `among`."""
        return self.weigh(self.counts(group, parents, among), parents)[0]

    def odds(self, new: Structure, old: Structure) -> float:
        """The log posterior odds between two structures."""
        return scores.packed_odds(
            self.scorer(np.random.default_rng(0)), self.packed(new), self.packed(old)
        )


@lru_cache(maxsize=8)
def _hash_codes(items: int) -> Ints:
    """A random number for each item as an action, a parent, and a slot that rows must have."""
    return np.random.default_rng(0).integers(2**63, size=(3, items))
