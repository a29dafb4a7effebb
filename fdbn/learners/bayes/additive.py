"""Many weak parents of a two-valued variable, whose effects add up on the log-odds scale.

A full table doubles with each parent, and its rows get too thin to show a weak one. Here a parent
costs one weight per value, for each of the variable's own current values. The table's rows are
Dirichlet around that fit, with a learned concentration, so enough data overrule it.
"""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import betaln, expit, log_expit, softmax

from fdbn.common.arrays import Floats
from fdbn.learners.bayes.evidence import Evidence
from fdbn.learners.bayes.masks import mask_of, members
from fdbn.learners.bayes.rows import Rows, dirichlet

FEWEST_ROWS = 2000
FEWEST_PARENTS = 4
MOST_ROWS = 2**11
MOST_VALUES = 8
# The prior standard deviations of the intercepts, and those on offer for the other weights.
INTERCEPT, SPREADS = 3.0, (0.4, 1.0, 2.5)
CONCENTRATIONS = np.geomspace(10, 10_000, 7)
NEWTON_STEPS = 25
TRIED = 3
# A further parent whose score is below this could not pay for its place.
HOPEFUL = 4
# The log odds by which the additive form must beat the best full table.
MARGIN = 3
# The log odds that a parent needs to enter the best fit. With less it shows in draws alone.
ENTRY = 1


class Additive:
    """A logistic regression on `parents` with Laplace's approximation, on rows complete `among`."""

    def __init__(
        self, evidence: Evidence, group: int, parents: int, spread: float, among: int = 0
    ) -> None:
        space, self.mask, self.parents = evidence.space, parents, members(parents)
        codes = space.combinations(self.parents)
        self.counts = np.zeros((len(codes), 2))
        self.counts.put(*evidence.counts(group, parents, among))
        columns, contexts = [np.ones((len(codes), 1))], np.ones((len(codes), 1))
        for slot, size, values in zip(
            self.parents, space.shape(self.parents), codes.T, strict=True
        ):
            if slot == evidence.variable:
                contexts = np.eye(size)[values]
            else:
                columns.append(np.eye(size)[values, 1:])
        plain = np.concatenate(columns, axis=1)
        # Centred, or a parent that is nearly constant would gain by acting as a second intercept.
        seen = self.counts.sum(axis=1)
        within = contexts.T * seen
        plain[:, 1:] -= contexts @ (within @ plain[:, 1:] / within.sum(axis=1).clip(1)[:, None])
        self.design = (contexts[:, :, None] * plain[:, None]).reshape(len(codes), -1)
        spreads = np.tile([INTERCEPT, *[spread] * (plain.shape[1] - 1)], contexts.shape[1])

        self.weights = np.zeros(len(spreads))
        for _ in range(NEWTON_STEPS):
            chance = expit(self.design @ self.weights)
            slope = self.design.T @ (self.counts[:, 1] - seen * chance) - self.weights / spreads**2
            curve = self.design.T * (seen * chance * (1 - chance)) @ self.design
            curve += np.diag(spreads**-2)
            self.weights += (step := np.linalg.solve(curve, slope))
            if step @ slope < 1e-4:
                break
        self._root = np.linalg.cholesky(curve)
        fit = (self.counts * log_expit(np.outer(self.design @ self.weights, [-1, 1]))).sum()
        cost = ((self.weights / spreads) ** 2).sum() / 2 + np.log(
            spreads * self._root.diagonal()
        ).sum()
        self.log_posterior = float(fit - cost) + evidence.prior[parents]

    def centre(self, weights: Floats) -> Floats:
        return expit(np.outer(self.design @ weights, [-1, 1])).clip(1e-12)

    def concentrations(self) -> Floats:
        """The posterior over `CONCENTRATIONS`."""
        pseudo = self.centre(self.weights).T[:, :, None] * CONCENTRATIONS
        return softmax((betaln(*pseudo + self.counts.T[:, :, None]) - betaln(*pseudo)).sum(axis=0))

    def mean(self) -> Floats:
        shapes = self.centre(self.weights)[:, :, None] * CONCENTRATIONS + self.counts[:, :, None]
        return shapes / shapes.sum(axis=1, keepdims=True) @ self.concentrations()

    def draw(self, concentration: float, rng: np.random.Generator) -> Floats:
        noise = solve_triangular(self._root.T, rng.normal(size=len(self.weights)))
        return dirichlet(concentration * self.centre(self.weights + noise) + self.counts, rng)


class Additives:
    """The best additive fit, first, and its nearest rivals, with their posterior `shares`."""

    def __init__(self, fits: list[Additive], log_odds: list[float]) -> None:
        self.fits, self.shares = fits, softmax(log_odds)
        self._concentrations = fits[0].concentrations()

    def draw(self, rng: np.random.Generator) -> tuple[tuple[int, ...], Floats]:
        fit = self.fits[rng.choice(len(self.fits), p=self.shares)]
        return fit.parents, fit.draw(rng.choice(CONCENTRATIONS, p=self._concentrations), rng)


def additive_rival(evidence: Evidence, group: int, rows: Rows) -> Additives | None:
    """The additive posterior, if it clearly beats the full table with these `rows`."""
    prior, table_parents = evidence.prior, mask_of(rows.parents)
    if (
        prior.sizes[evidence.variable] != 2
        or evidence.rows(group) < FEWEST_ROWS
        or prior.rows(table_parents) > MOST_ROWS
        or max(evidence.space.shape(members(table_parents)), default=0) > MOST_VALUES
    ):
        return None
    if len(rows.parents) < FEWEST_PARENTS:
        scores = _promising(evidence, group, table_parents, rows.mean()).values()
        if max(scores, default=0) < HOPEFUL:
            return None

    def on_common_rows(fit: Additive, other: int) -> float:
        lacking = evidence.gaps & other & ~fit.mask
        return (
            Additive(evidence, group, fit.mask, spread, lacking) if lacking else fit
        ).log_posterior

    # The clear parents set the scale: where they are strong, a faint further one is suspect.
    first = {spread: Additive(evidence, group, table_parents, spread) for spread in SPREADS}
    spread = max(reversed(SPREADS), key=lambda spread: first[spread].log_posterior)
    best = first[spread]
    while True:
        slots = _promising(evidence, group, best.mask, best.centre(best.weights))
        fits = [Additive(evidence, group, best.mask | 1 << slot, spread) for slot in slots]
        odds = [fit.log_posterior - on_common_rows(best, fit.mask) for fit in fits]
        if max(odds, default=0) <= ENTRY:
            break
        best = fits[int(np.argmax(odds))]
    table = prior[table_parents] + evidence.fit(group, table_parents, best.mask)
    if len(best.parents) < FEWEST_PARENTS or best.log_posterior < table + MARGIN:
        return None
    for slot in members(best.mask & ~prior.required):
        fits.append(Additive(evidence, group, best.mask ^ 1 << slot, spread))
        odds.append(on_common_rows(fits[-1], best.mask) - best.log_posterior)
    return Additives([best, *fits], [0, *odds])


def _promising(evidence: Evidence, group: int, parents: int, table: Floats) -> dict[int, float]:
    """The further parents that go with a `table`'s errors most, with χ² less its mean."""
    chance, slots = table[:, 1], evidence.prior.further(parents)
    largest = min(MOST_VALUES, MOST_ROWS // len(chance))
    slots = slots[(evidence.prior.sizes[slots] <= largest) & (slots != evidence.variable)]
    counts, first = evidence.counts_by_slot(group, parents, slots)
    seen = counts[..., 0] + counts[..., 1]
    errors, variances = counts[..., 1].sum(axis=1) - seen @ chance, seen @ (chance * (1 - chance))
    scores = np.add.reduceat(errors**2 / (variances + 1) - 1, first)
    return {int(slots[k]): scores[k] for k in np.argsort(-scores, kind="stable")[:TRIED]}
