"""What a model failed to predict in each transition, and a test of whether anything else could.

If the model is right, a residual r has mean 0 whatever else is known, so for any z the sum
S = Σ r·z is a martingale. With V = ⅓ Σ (r·z)² + ⅔ Σ E(r·z)², exp(λS − λ²V/2) has mean at most 1
for every λ, at any sample size and however skewed r is (Delyon 2009). Averaged over λ and
multiplied over strata it is an e-value: it passes 1/p with probability at most p. That is
exact for the true model, and approximate for one fitted to the same transitions.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import kernel
from fdbn.model import Model
from fdbn.space import MISSING

TESTED_ROWS = 40_000
# A variable's commonest values get an indicator each.
INDICATORS = 4
STRATA = 128
BATCH = 256
SMALLEST_STRATUM = 8
# The prior variance of λ, for products of the size that two even coins give.
BET_VARIANCE = 1.0
# A number whose noise is less than this share of its spread follows exactly from its parents.
EXACT = 2e-3
# A sum of squared errors below this is rounding.
FORETOLD = 1e-6


def features(codes: Ints, size: int) -> Floats:
    """Numbers (value, feature) that describe a variable: its commonest values, and their order."""
    if size <= 2:
        return np.arange(size, dtype=float)[:, None]
    common = np.argsort(-np.bincount(codes[codes != MISSING], minlength=size), kind="stable")
    values = np.arange(size)
    return np.column_stack([values[:, None] == common[:INDICATORS], values / (size - 1)])


class Residuals:
    """`errors` (row, feature) of the next values in `slots` (row, slot), and their `variances`.

    `owner` is each feature's variable, and `contexts[x]` numbers the table row that predicted x.
    A transition that lacks a cell of x's family has error and variance 0. A number with a
    curve is judged by that, on the raw `values` (row, slot). A variable with no CPD, or no error,
    has no feature.
    """

    def __init__(
        self, model: Model, slots: Ints, action: Ints, values: Floats | None = None
    ) -> None:
        self.model, self.action, self.slots = model, action, np.asfortranarray(slots)
        self.values, self._gaps = values, set(np.flatnonzero((self.slots == MISSING).any(axis=0)))
        self.numbers = [] if values is None else list(model.responses)
        parts = [
            (self._of_number if x in self.numbers else self._of)(x) for x in range(len(model.space))
        ]
        self.errors = np.concatenate([part[0] for part in parts], axis=1)
        self.variances = np.concatenate([part[1] for part in parts], axis=1)
        self.contexts = [part[2] for part in parts]
        self.owner = np.repeat(np.arange(len(parts)), [part[0].shape[1] for part in parts])

    @property
    def noise(self) -> Floats:
        """How unpredictable each variable is."""
        return np.bincount(self.owner, self.variances.sum(axis=0), len(self.contexts)).astype(float)

    @cached_property
    def pairs(self) -> Ints:
        """A number for each row's state and action."""
        pairs = self.action.astype(np.int64)
        for x, size in enumerate(self.model.space.sizes):
            if pairs.max(initial=0) > 2**46:
                pairs = pd.factorize(pairs)[0]
            pairs = pairs * (size + 1) + self.slots[:, x] + 1
        return pd.factorize(pairs)[0]

    def _of_number(self, x: int) -> tuple[Floats, Floats, Ints]:
        response, values = self.model.responses[x], np.asarray(self.values)
        target, noise = values[:, len(self.model.space) + x], response.noise[self.action]
        used = ~np.isnan(values[:, list(response.slots)].sum(axis=1) + target)
        used &= noise > EXACT * response.usual[1]
        errors = np.zeros((len(target), 1), dtype=np.float32)
        errors[used, 0] = ((target - response(values, self.action))[used] / noise[used]).clip(-3, 3)
        errors[used] = (errors[used] - errors.sum() / max(used.sum(), 1)) / 2
        return errors, errors**2, np.full(len(target), -1)

    def _of(self, x: int) -> tuple[Floats, Floats, Ints]:
        space, n = self.model.space, len(self.model.space)
        described = features(self.slots[:, n + x], space.sizes[x])
        width = described.shape[1] + 2 * (space.sizes[x] > 2)
        width *= bool(self.model.groups[x])
        errors, variances = np.zeros((2, len(self.action), width), dtype=np.float32)
        contexts, offset = np.full(len(self.action), -1), 0
        for cpd, actions in self.model.groups[x].items():
            used = np.bincount(actions, minlength=len(self.model.actions)).astype(bool)[self.action]
            for slot in self._gaps.intersection((*cpd.parents, n + x)):
                used &= self.slots[:, slot] != MISSING
            at = np.flatnonzero(used)
            rows, values = space.rows(cpd.parents, self.slots)[at], self.slots[:, n + x][at]
            mean, square = cpd.table @ described, cpd.table @ described**2
            error = described.take(values, axis=0) - mean.take(rows, axis=0)
            variance = (square - mean**2).take(rows, axis=0)
            if space.sizes[x] > 2:
                # With many values, what tells is whether it kept its value, or took the likeliest.
                marked = np.column_stack([self.slots[at, x], cpd.table.argmax(axis=1)[rows]])
                chance = cpd.table[rows[:, None], marked] * (marked != MISSING)
                error = np.column_stack([error, (marked == values[:, None]) - chance])
                variance = np.column_stack([variance, chance * (1 - chance)])
            if cpd.counts is not None:
                # A prior pulls thin rows all the same way, which would pass for a common cause.
                sizes = np.bincount(rows).clip(1)
                for column in error.T:
                    column -= (np.bincount(rows, column) / sizes)[rows]
                # A row that was fitted to few transitions understates their spread.
                seen = np.maximum(cpd.counts.sum(axis=1), 2)
                variance *= ((seen / (seen - 1)) ** 2)[rows][:, None]
            errors[at], variances[at], contexts[at] = error, variance.clip(0), offset + rows
            offset += len(cpd.table)
        # What is always foretold can go with nothing else.
        erring = np.einsum("rf,rf->f", errors, errors) > FORETOLD
        return errors.compress(erring, axis=1), variances.compress(erring, axis=1), contexts


def strata(labels: Ints) -> Ints:
    """Each row's place among the commonest labels, or −1. A negative label is none."""
    sizes = np.bincount(labels + 1, minlength=1)
    sizes[0] = 0
    large = np.flatnonzero(sizes >= SMALLEST_STRATUM)
    common = large[np.argsort(-sizes[large], kind="stable")[:STRATA]]
    rank = np.full(len(sizes), -1, np.int16)
    rank[common] = np.arange(len(common))
    return rank[labels + 1]


@kernel(fastmath=True)
def _add_products(
    errors: Floats,
    variances: Floats,
    others: Floats,
    squares: Floats,
    rows: Ints,
    ends: Ints,
    upper: bool,
    totals: Floats,
) -> None:
    """Add Σ r·z and 3·V to `totals` (2, stratum, error, other). Strata end at `ends` in `rows`."""
    # A batch is gathered by column, so that the sums run along memory.
    left = np.empty((2, errors.shape[1], BATCH), np.float32)
    right = np.empty((2, BATCH), np.float32)
    for place in range(len(ends) - 1):
        for first in range(ends[place], ends[place + 1], BATCH):
            batch = rows[first : min(first + BATCH, ends[place + 1])]
            for i in range(errors.shape[1]):
                for k, row in enumerate(batch):
                    left[0, i, k], left[1, i, k] = errors[row, i], 2 * variances[row, i]
            for j in range(others.shape[1]):
                for k, row in enumerate(batch):
                    right[0, k], right[1, k] = others[row, j], squares[row, j]
                for i in range(j + 1 if upper else errors.shape[1]):
                    total = spread = np.float32(0)
                    for k in range(len(batch)):
                        product = left[0, i, k] * right[0, k]
                        total += product
                        spread += product * product + left[1, i, k] * right[1, k]
                    totals[0, place, i, j] += total
                    totals[1, place, i, j] += spread


def association(
    errors: Floats, variances: Floats, others: Floats, squares: Floats, labels: Ints
) -> tuple[Floats, Floats]:
    """Log e-values and total nats (error, other) for a link between each pair of columns.

    The link may differ between the strata that `labels` give. `squares` is the expected square of
    `others`. If they are the errors themselves, only the upper triangle is filled.
    """
    stratum = strata(labels)
    rows, ends = np.argsort(stratum, kind="stable"), np.bincount(stratum + 1, minlength=1).cumsum()
    totals = np.zeros((2, len(ends) - 1, errors.shape[1], others.shape[1]))
    columns = map(np.ascontiguousarray, (errors, variances, others, squares))
    _add_products(*columns, rows.view(np.uint64), ends, errors is others, totals)
    sums, spreads = totals[0], totals[1] / 3
    scale = 1 + BET_VARIANCE * spreads
    each = (BET_VARIANCE * sums**2 / scale - np.log(scale)) / 2
    # Half of the stake is kept back in each stratum, so those with no link cost little.
    evidence = (np.logaddexp(each, 0) - np.log(2)).sum(axis=0)
    nats = (BET_VARIANCE * (sums**2 - spreads) / scale).sum(axis=0) / 2
    return evidence, nats.clip(0)
