"""Which groups a target depends on, and how strongly (after Tipping and Faul 2003).

With C the target's covariance under the other groups, let s = tr(ΦᵀC⁻¹Φ)/k and q = ΦᵀC⁻¹y for a
group Φ of k coefficients, and R = |q|²/(k·s). Its best variance is (R − 1)/s, which raises the log
marginal likelihood by k·(R − 1 − ln R)/2. That must pay for the group's choice among its rivals.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.learners.regression.design import Design, Group
from fdbn.learners.regression.expansion import LABEL, LINE, Surface

CONSTANT = Group((), "constant", 0)
PRICE, LEAST_PRICE = 0.75, 1.0
ROUNDS = 40
ADDED = 3
# A step that would add less than this to the log marginal likelihood is not worth taking.
SLACK = 0.25
SHORTLIST = 24
# Variances, relative to the target's: of a group that is always kept, and the least for the noise.
FREE = 1e4
LEAST_NOISE = 1e-6
DRAWS = 16
PAIRED_COLUMNS = 4
SCREENED_PAIRS = 3


@dataclass(frozen=True, eq=False)
class Selection:
    """The posterior `weights` and `covariance` of the `chosen` coefficients of a `design`.

    `variances` has the groups in use. `evidence` (group,) is what each on offer adds to the log
    marginal likelihood, given the others.
    """

    design: Design
    variances: dict[Group, float]
    evidence: Floats
    chosen: Ints
    weights: Floats
    covariance: Floats
    noise: float

    def surface(
        self, rng: np.random.Generator | None = None, weights: Floats | None = None
    ) -> Surface:
        """The fitted function or that of other `weights`. With `rng` it has draws of its error."""
        design, draws = self.design, np.zeros((len(self.chosen), 0))
        if rng is not None:
            values, vectors = np.linalg.eigh(self.covariance)
            draws = vectors * np.sqrt(values.clip(0)) @ rng.normal(size=(len(values), DRAWS))
        weights = self.weights if weights is None else weights
        return Surface.of(design.terms, design.contrasts, self.chosen, weights, draws)

    def fitted(self) -> Floats:
        """The fit (row,) at the design's own rows."""
        design = self.design
        return self.surface()(design.features)[np.arange(len(design.action)), design.action]

    def strengths(self) -> dict[Group, float]:
        """For each group in use, its log posterior odds: its evidence less that of its rivals."""
        odds = dict(
            zip(self.design.groups, self.evidence - np.log(self.design.rivals), strict=True)
        )
        return {group: float(odds[group]) for group in self.variances}


def regress(design: Design, target: Floats, kept: Collection[Group] = ()) -> Selection:
    """`select`, first among single columns and then with their likeliest pairs too."""
    return with_pairs(select(design, target, kept), target, kept)


def select(
    design: Design,
    target: Floats,
    kept: Collection[Group] = (),
    start: Selection | None = None,
    surcharge: Floats | float = 0,
) -> Selection:
    """Regress `target` (row,) on the groups that earn their place, and on the `kept` ones.

    A `surcharge` (group,) is evidence that a group must show beyond the usual price.
    """
    weight, members, names = design.weight, design.members, list(design.groups)
    total, target = max(weight.sum(), 1e-300), np.where(weight > 0, target, 0)
    mean = float(weight @ target / total)
    scale = float(np.sqrt(weight @ (target - mean) ** 2 / total))
    scale = max(scale, 1e-9 * abs(mean)) or 1.0
    target = np.asarray(target - mean) / scale
    moments, squares, size = design.moments(target), weight @ target**2, np.diff(members.indptr)
    price = np.maximum(PRICE * np.log(design.rivals), LEAST_PRICE) + surcharge
    fixed = np.array([group == CONSTANT or group in kept for group in names])
    earlier, noise = (start.variances, start.noise / scale**2) if start else ({}, 1.0)
    variances = np.where(fixed, FREE, [min(earlier.get(g, 0) / scale**2, FREE) for g in names])
    noise, dropped = float(np.clip(noise, LEAST_NOISE, 1)), np.zeros(len(names), dtype=int)
    cells, spread = list(design.groups.values()), members.T.tocsr()

    for round_ in range(ROUNDS):
        prior = spread @ variances
        chosen = np.flatnonzero(prior)
        gram = design.gram(chosen)
        covariance = np.linalg.inv(gram[:, chosen] / noise + np.diag(1 / prior[chosen]))
        weights = covariance @ moments[chosen] / noise
        s, q = design.diagonal / noise, (moments - weights @ gram) / noise
        # What the chosen explain of s costs the most, so only likely groups have it taken off.
        promise = (members @ q**2 / np.maximum(members @ s, 1e-300) - 1) * size**0.5
        likely = np.argsort(np.where(variances > 0, np.inf, -promise))[:SHORTLIST]
        likely = np.unique(np.concatenate([cells[g] for g in likely]))
        s[likely] -= np.einsum("ij,ij->j", covariance @ gram[:, likely], gram[:, likely]) / noise**2
        # For a coefficient in use those differences lose all their digits, and these do not.
        learned = 1 - np.diag(covariance) / prior[chosen]
        s[chosen], q[chosen] = learned / prior[chosen], weights / prior[chosen]
        s = np.maximum(members @ s / size, 1e-9 / noise)
        unexplained = np.maximum(1 - variances * s, 1e-12)
        ratio = np.maximum(members @ q**2 / (size * s * unexplained), 1)
        evidence = size * (ratio - 1 - np.log(ratio)) / 2
        best = np.minimum((ratio - 1) * unexplained / s, FREE)

        used, worth, last = (variances > 0) & ~fixed, evidence - price, variances.copy()
        left = squares - 2 * weights @ moments[chosen] + weights @ gram[:, chosen] @ weights
        # One more row, as noisy as the target, keeps a fit to a handful of rows from seeming exact.
        fresh = max((left + (total < 100)) / max(total - learned.sum(), 1), LEAST_NOISE)
        # Half a step, since groups that overlap would otherwise overshoot together.
        variances[used] = np.sqrt(variances * np.maximum(best, variances / 100))[used]
        losers = np.flatnonzero(used & (worth < -SLACK))
        # Of groups that stand in for each other only one may go at a time.
        apart = {names[g].columns: g for g in losers[np.argsort(-worth[losers], kind="stable")]}
        losers = np.array(list(apart.values())[-ADDED:], dtype=int)
        variances[losers], dropped[losers] = 0, dropped[losers] + 1
        worth[(last > 0) | (dropped > 1)] = 0
        winners = np.argsort(-worth, kind="stable")[:ADDED]
        winners = winners[worth[winners] > max(worth.max() / 2, SLACK)]
        variances[winners] = best[winners]
        reached = size * (ratio * (1 - unexplained) + np.log(unexplained)) / 2
        settled = (evidence - reached)[used].max(initial=0) < SLACK and abs(fresh / noise - 1) < 0.1
        if round_ == ROUNDS - 1 or (settled and not len(winners) + len(losers)):
            break
        noise = fresh

    weights = weights * scale
    weights[0] += mean
    found = {names[g]: float(last[g] * scale**2) for g in np.flatnonzero(last)}
    return Selection(
        design, found, evidence, chosen, weights, covariance * scale**2, noise * scale**2
    )


def with_pairs(found: Selection, target: Floats, kept: Collection[Group] = ()) -> Selection:
    """`found` again, with the products of the columns that matter, and of those that may."""
    design, strengths = found.design, found.strengths()
    importance = np.zeros(len(design.expansion.curves))
    for group, odds in strengths.items():
        if group not in kept:
            importance[list(group.columns)] += np.log1p(max(odds, 0.1)) * (1 + bool(group.contrast))
    importance[list(design.single)] = 0
    leading = sorted(x for x in np.argsort(-importance)[:PAIRED_COLUMNS].tolist() if importance[x])
    pairs = {*combinations(leading, 2), *screened_pairs(found, target)}
    pairs |= {(g.columns[0], g.columns[1]) for g in strengths if len(g.columns) == 2}
    return select(design.paired(pairs), target, kept, found) if pairs else found


def screened_pairs(found: Selection, target: Floats, least: float = 6) -> list[tuple[int, int]]:
    """The pairs whose product best follows the residuals, overall or for one action."""
    design, expansion = found.design, found.design.expansion
    fitted = found.fitted()
    residual = np.where(design.weight > 0, target - fitted, 0) * design.weight
    picks = np.flatnonzero(
        np.isin(expansion.shape, (LINE, LABEL)) & ~np.isin(expansion.column, list(design.single))
    )
    sums = np.zeros((2, design.actions, len(picks), len(picks)))
    # A screen needs few digits, and no unit.
    residual = (residual / (np.abs(residual).max(initial=0) or 1)).astype(np.float32)
    picked = design.features.T[picks].astype(np.float32)
    for action in range(design.actions):
        rows = np.flatnonzero((design.action == action) & (design.weight > 0))
        lines = picked.take(rows, axis=1)
        weighed = lines * residual[rows]
        sums[0, action] = weighed @ lines.T
        weighed *= lines
        sums[1, action] = weighed @ weighed.T
    signal, noise = (np.tensordot(design.contrasts**k, sums[k - 1], (0, 0)) for k in (1, 2))
    column = expansion.column[picks]
    score = (signal**2 / (noise + 1e-300)).max(axis=0) * (column[:, None] < column)
    best = np.unravel_index(np.argsort(-score, axis=None)[:SCREENED_PAIRS], score.shape)
    return [
        (int(column[i]), int(column[j])) for i, j in zip(*best, strict=True) if score[i, j] > least
    ]
