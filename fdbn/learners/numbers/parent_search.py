"""One target's parents: the regression's choice, then weighed a whole column at a time."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.learners.numbers.arc_prior import ArcEvidence, ArcPrior, log_factors, pattern_variances
from fdbn.learners.numbers.robust_fit import is_extra, joint_odds, selected
from fdbn.learners.regression import Design, Group, Selection, Surface
from fdbn.learners.regression.expansion import LABEL, LINE, SHAPES, WIGGLE
from fdbn.learners.regression.selection import FREE, LEAST_NOISE

# A curve with wiggles has more that the features miss. Other columns can mimic this share of them.
MISFIT = 0.01
MOVES = 12
# Columns with lower log odds than this can become no parent once the prior is learned.
SHORTLISTED = -4


class Offer:
    """A design's own features for each column, which are the same for all actions."""

    def __init__(self, design: Design) -> None:
        self.design, expansion = design, design.expansion
        self.columns, self.rows = len(expansion.curves), float(design.weight.sum())
        # Levels would count a number's evidence a second time.
        ordered = np.isin(expansion.column, expansion.column[expansion.shape == LINE])
        levels = expansion.shape == LABEL
        self.features = np.flatnonzero((expansion.column >= 0) & ~(ordered & levels))
        self.coefficients = self.features * design.contrasts.shape[1]
        self.column, self.part = expansion.column[self.features], expansion.shape[self.features]
        self.counts = self.by_part(np.ones(len(self.features)))
        self.variances = pattern_variances(self.counts)

    def by_part(self, values: Floats) -> Floats:
        """Sums (column, part) of `values` (feature,)."""
        places = self.column * len(SHAPES) + self.part
        sums = np.bincount(places, values, self.columns * len(SHAPES))
        return sums.astype(float).reshape(self.columns, -1)

    @cached_property
    def squares(self) -> Floats:
        return np.square(self.design.features[:, self.features], dtype=np.float32)


class ParentSearch:
    """A target's `evidence` for each column, and what is needed to fit it once the prior is known.

    The pairs and the action's effects that the regression chose are `kept` in every fit. `extras`
    has their log odds, by their columns. The design is let go, as each pattern of empty cells has
    its own.
    """

    def __init__(
        self, offer: Offer, target: Floats, own: int, barred: Bools, required: Collection[int] = ()
    ) -> None:
        found, target, self.errors = selected(offer.design, target, barred)
        design, self.required, self._own = found.design, set(required), own
        self.expansion = design.expansion
        self.terms = design.terms
        self.contrasts = design.contrasts
        self.kept: list[Group] = list(filter(is_extra, found.variances))
        self.extras = {group.columns: joint_odds(found, group.columns) for group in self.kept}
        self._rows, self._mean = offer.rows, float(design.weight @ target / max(offer.rows, 1))
        target = target - self._mean
        self._moments, self._squares = design.moments(target), float(design.weight @ target**2)
        self._least = LEAST_NOISE * max(self._squares / max(offer.rows, 1), 1e-12 * found.noise)
        self._main = offer.coefficients, offer.column, offer.part, offer.variances, offer.counts
        # Prior variances are in units of the noise's.
        self._fixed = np.zeros(len(self._moments))
        self._fixed[0] = FREE
        for group in self.kept:
            self._fixed[design.groups[group]] += found.variances[group] / found.noise
        self.evidence, listed = self._climb(offer, found, barred)
        self._listed = np.union1d(
            np.flatnonzero(self._fixed), offer.coefficients[listed[offer.column]]
        )
        self._shortlist, self._gram = listed, design.gram(self._listed)[:, self._listed]

    def _climb(self, offer: Offer, found: Selection, barred: Bools) -> tuple[ArcEvidence, Bools]:
        """Add, drop or swap columns under the default prior. Also gives the plausible columns."""
        prior = ArcPrior.default(offer.columns, int(offer.rows))
        variances: Floats = np.zeros(offer.counts.shape)
        for group, variance in found.variances.items():
            if len(group.columns) == 1 and not group.contrast:
                variances[group.columns, SHAPES.index(group.shape)] = variance / found.noise
        chosen = self.required | set(np.flatnonzero(variances.any(axis=1)).tolist())
        # Where the noise grows with a column, its evidence is less than it seems.
        weights = (self.errors**2 / (np.mean(self.errors**2) + 1e-300)).astype(np.float32)
        uneven = offer.by_part(weights @ offer.squares) / np.maximum(offer.counts * len(weights), 1)
        uneven = np.maximum(uneven - 4 / max(offer.rows, 1) ** 0.5, 1)
        for _ in range(MOVES):
            evidence = self._weigh(offer, found.design, sorted(chosen), variances, uneven, barred)
            odds = prior.odds(evidence)
            better = self._moved(odds, evidence.chosen)
            if better == chosen:
                break
            chosen = better
            variances = self._variances(prior, evidence, sorted(chosen))
        listed = odds[-1] > SHORTLISTED
        listed[evidence.chosen] = True
        return evidence, listed

    def _moved(self, odds: Floats, chosen: Ints) -> set[int]:
        """The parents after the one addition, removal or swap that gains most, if any does."""
        own = odds[np.arange(len(chosen)), chosen]
        gains = np.column_stack([odds, np.zeros(len(odds))]) - np.append(own, 0)[:, None]
        # The evidence is approximate, so a swap that gains little could be undone for ever.
        gains[:-1, :-1] -= 1 + 0.02 * np.abs(own)[:, None]
        gains[:-1][np.isin(chosen, list(self.required))] = -np.inf
        case, column = np.unravel_index(gains.argmax(), gains.shape)
        parents = set(chosen.tolist())
        if gains[case, column] > 0:
            parents -= set(chosen[case : case + 1].tolist())
            parents |= {int(column)} - {odds.shape[1]}
        return parents

    def _weigh(
        self,
        offer: Offer,
        design: Design,
        chosen: list[int],
        variances: Floats,
        uneven: Floats,
        barred: Bools,
    ) -> ArcEvidence:
        main, prior = offer.coefficients, self._prior(variances)
        used = np.flatnonzero(prior)
        rows = design.gram(used)
        gram, across = rows[:, used], rows[:, main]
        weights, _, noise = self._solved(gram, used, prior)
        owner, wiggle = np.full(len(prior), -1), np.zeros(len(prior), dtype=bool)
        owner[main], wiggle[main] = offer.column, offer.part == WIGGLE
        misfit = MISFIT * weights @ (weights * wiggle[used]) / noise
        s, squares = np.zeros((2, len(chosen) + 1, *offer.counts.shape))
        for case, column in enumerate([*chosen, -2]):
            on = np.flatnonzero(owner[used] != column)
            inverse = np.linalg.inv(gram[on][:, on] + np.diag(1 / prior[used[on]]))
            explained = inverse @ across[on]
            s[case] = offer.by_part(design.diagonal[main] - (explained * across[on]).sum(axis=0))
            q = self._moments[main] - self._moments[used[on]] @ explained
            squares[case] = offer.by_part(q**2 / noise)
        s = s.clip(1e-9) / np.maximum(offer.counts, 1)
        doubt = uneven + misfit * s
        factors = log_factors(offer.counts, offer.variances, s / doubt, squares / doubt**2)
        factors[:, barred | ~offer.counts.any(axis=1)] = -np.inf
        cases, columns = np.arange(len(chosen)), np.array(chosen, dtype=int)
        direct = factors[cases, columns].clip(-1e9)
        factors[:, columns] = -np.inf
        factors[cases, columns] = direct
        return ArcEvidence(columns, factors, self._own)

    def _variances(self, prior: ArcPrior, evidence: ArcEvidence, parents: list[int]) -> Floats:
        """The prior variances (column, part) that the evidence suggests for `parents`."""
        patterns = self._main[3]
        # A stand-in shows its evidence only where the parent that it replaces is left out.
        likely = prior.patterns(evidence.factors[:, parents].max(axis=0).clip(-1e9))
        variances = np.zeros(self._main[4].shape)
        variances[parents] = 3 * np.einsum("cp,cpk->ck", likely, patterns[parents])
        return variances.clip(0, FREE / LEAST_NOISE)

    def _prior(self, variances: Floats) -> Floats:
        coefficients, column, part, *_ = self._main
        prior = self._fixed.copy()
        prior[coefficients] += variances[column, part]
        return prior * (prior > 1e-12)

    def _solved(self, gram: Floats, used: Ints, prior: Floats) -> tuple[Floats, Floats, float]:
        """The `used` coefficients' posterior mean and covariance, and the noise's variance."""
        inverse = np.linalg.inv(gram + np.diag(1 / prior[used]))
        weights = inverse @ self._moments[used]
        left = self._squares - 2 * weights @ self._moments[used] + weights @ gram @ weights
        spare = self._rows - (1 - np.diag(inverse) / prior[used]).sum()
        noise = max(left / max(spare, 1), self._least, 1e-300)
        return weights, inverse * noise, noise

    def chances(self, prior: ArcPrior) -> Floats:
        """Each column's probability of being a parent under some action."""
        absent = 1 - prior.chances(self.evidence)[0]
        for columns, odds in self.extras.items():
            absent[list(columns)] *= expit(-odds)
        absent[list(self.required)] = 0
        return 1 - absent

    def fitted(self, prior: ArcPrior) -> "Fitted":
        chosen, needed = self.evidence.chosen, prior.chances(self.evidence)[1]
        added = np.flatnonzero((prior.odds(self.evidence)[-1] > 0) & self._shortlist)
        parents = sorted({*chosen[needed > 0.5].tolist(), *added.tolist(), *self.required})
        variances = self._prior(self._variances(prior, self.evidence, parents))
        on = np.flatnonzero(variances[self._listed])
        used = self._listed[on]
        weights, covariance, noise = self._solved(self._gram[np.ix_(on, on)], used, variances)
        weights[0] += self._mean
        values, vectors = np.linalg.eigh(covariance)
        # As many "draws" as coefficients, whose mean square is exactly the covariance.
        errors = vectors * np.sqrt(values.clip(0) * len(values))
        spreads = np.diag(np.sqrt(variances[used] * noise * len(values)))
        surface, before = (
            Surface.of(self.terms, self.contrasts, used, weights, draws)
            for draws in (errors, spreads)
        )
        parents = sorted({*parents, *(c for group in self.kept for c in group.columns)})
        return Fitted(parents, surface, before)


@dataclass(frozen=True, eq=False)
class Fitted:
    """The columns that are `parents`, the `surface`, and the same with the `prior`'s errors."""

    parents: list[int]
    surface: Surface
    prior: Surface
