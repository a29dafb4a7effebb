"""What an arc may look like, and each arc's posterior probability.

An arc has a *pattern*: a shape, which shares its variance out over a column's line, bend and
wiggle, and a size, in standard deviations of the noise. Its coefficients β have a density that is
proportional to |β|²·N(0, v) (Johnson and Rossell 2010). As that is 0 at 0, the evidence against an
idle column mounts quickly. How common arcs are, and each shape and size, is learned from all
targets at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdbn.common.arrays import Floats, Ints

# Each shape's share for the line, bend, wiggle, levels and empty cell; and its pseudo-count.
SHAPES = np.array(
    [[1, 0, 0, 1, 0], [0.6, 0.35, 0.05, 1, 0.3], [0.05, 0.85, 0.1, 1, 0], [0.2, 0.4, 0.4, 1, 0]]
)
SHAPE_COUNTS = np.array([2, 0.5, 0.5, 0.5])
SIZES = np.array([0.0125, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 2, 10, 100, 1000])
SIZE_COUNTS = np.array([0.3, 0.3, 0.3, 0.5, 0.5, 0.5, 0.5, 0.3, 0.1, 0.05, 0.05])
# An effect within about this many standard errors of 0 is hard to tell from none, and counts less.
# Any wider, and the prior has a hole where doubtful arcs lie. With none, idle columns seem likely.
FAINT = 1
EXPECTED_PARENTS = 1.5
ROUNDS = 12


def pattern_variances(counts: Floats) -> Floats:
    """Each coefficient's v (column, pattern, part), given their `counts` (column, part)."""
    shares = SHAPES * (counts[:, None] > 0)
    shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-300)
    each = shares / np.maximum(counts, 1)[:, None]
    # The factor |β|² raises the mean square by this much.
    each /= 1 + 2 * (counts[:, None] * each**2).sum(axis=2, keepdims=True)
    return (each[:, :, None] * SIZES[:, None] ** 2).reshape(len(counts), -1, counts.shape[1])


def log_factors(counts: Floats, variances: Floats, s: Floats, squares: Floats) -> Floats:
    """Log Bayes factors (case, column, pattern) from s and |q|² (case, column, part).

    Those are as in `regression.selection`, for noise of variance 1.
    """
    counts, s, squares = counts[:, None], s[:, :, None], squares[:, :, None]
    spread = variances * s
    left = variances / (1 + spread)
    normal = (squares * left - counts * np.log1p(spread)).sum(axis=3) / 2
    moment = (left * (squares * left + counts)).sum(axis=3) + 1e-300
    return normal + np.log(moment / ((counts * variances).sum(axis=2) + 1e-300))


@dataclass(frozen=True, eq=False)
class ArcEvidence:
    """`factors` (case, column, pattern), −∞ for a column that is barred.

    In case k the target's parents are the `chosen` ones but for the k-th, and in the last case they
    are all of those. `own` is the column of its own last value.
    """

    chosen: Ints
    factors: Floats
    own: int

    @cached_property
    def direct(self) -> Floats:
        """Each column's factors (column, pattern), given the other parents."""
        direct = self.factors[-1].copy()
        direct[self.chosen] = self.factors[np.arange(len(self.chosen)), self.chosen]
        return direct


@dataclass(frozen=True, eq=False)
class ArcPrior:
    """The chance of an arc from `other` columns and from the `own` past, and of each pattern."""

    other: float
    own: float
    shapes: Floats
    sizes: Floats

    @classmethod
    def default(cls, columns: int, rows: int) -> "ArcPrior":
        sizes = SIZE_COUNTS / (1 + (FAINT / SIZES / max(rows, 1) ** 0.5) ** 3)
        return cls(min(EXPECTED_PARENTS / columns, 0.2), 0.5, SHAPE_COUNTS, sizes)

    def learned(self, targets: Sequence[ArcEvidence]) -> "ArcPrior":
        """The prior that best explains `targets`, by EM, with this one as a few pseudo-counts."""
        factors = np.vstack([target.direct for target in targets])
        own = np.concatenate([np.arange(len(t.direct)) == t.own for t in targets])
        offered = np.isfinite(factors[:, 0])
        factors, own, prior = factors[offered], own[offered], self
        for _ in range(ROUNDS):
            weights = factors + prior._log_patterns + prior._log_odds(own)[:, None]
            weights = np.exp(weights - np.logaddexp(_log_sum(weights), 0)[:, None])
            arcs, counts = weights.sum(axis=1), weights.sum(axis=0).reshape(len(SHAPES), -1)
            prior = ArcPrior(
                (arcs[~own].sum() + 1) / ((~own).sum() + 1 / self.other),
                (arcs[own].sum() + 1) / (own.sum() + 1 / self.own),
                self.shapes + counts.sum(axis=1),
                self.sizes + counts.sum(axis=0),
            )
        return prior

    def odds(self, evidence: ArcEvidence) -> Floats:
        """Log posterior odds (case, column)."""
        own = np.arange(evidence.factors.shape[1]) == evidence.own
        return _log_sum(evidence.factors + self._log_patterns) + self._log_odds(own)

    def patterns(self, factors: Floats) -> Floats:
        """The chance of each pattern (column, pattern), given that there is an arc."""
        weights = factors + self._log_patterns
        return np.exp(weights - _log_sum(weights)[:, None])

    def chances(self, evidence: ArcEvidence) -> tuple[Floats, Floats]:
        """Each column's probability, and each chosen parent's that it or a stand-in is needed.

        A stand-in's claim on a parent's place is the evidence that it gains in that one's absence.
        """
        odds, chosen = self.odds(evidence), evidence.chosen
        against = np.logaddexp(odds[-1], 0)
        top = np.maximum(odds[:-1].max(axis=1, initial=0), odds[-1].max())[:, None]
        claims = (np.exp(odds[:-1] - top) - np.exp(odds[-1] - top)).clip(0)
        claims *= np.exp(-against)
        totals = claims.sum(axis=1) + np.exp(-top[:, 0]) + 1e-300
        absent = np.exp(-against) * (1 - claims / totals[:, None]).prod(axis=0)
        needed = claims.sum(axis=1) / totals if len(chosen) else np.zeros(0)
        return 1 - absent, needed

    @cached_property
    def _log_patterns(self) -> Floats:
        weights = np.outer(self.shapes / self.shapes.sum(), self.sizes / self.sizes.sum()).ravel()
        return np.log(weights, out=np.full(len(weights), -np.inf), where=weights > 0)

    def _log_odds(self, own: np.ndarray) -> Floats:
        chance = np.where(own, self.own, self.other)
        return np.log(chance / (1 - chance))


def _log_sum(logs: Floats) -> Floats:
    # SciPy's logsumexp takes ten times as long on arrays this small.
    top = np.maximum(logs.max(axis=-1), -1e300)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(logs - top[..., None]).sum(axis=-1))
