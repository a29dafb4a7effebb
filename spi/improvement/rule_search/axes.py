"""A column as the search sees it: small bins with round cuts, and the clauses that name some."""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.conditions.binding import label_operands
from fdbn.conditions.clauses import Clause, Operand
from fdbn.space import Variable
from spi.improvement.rule_search.boxes import EMPTY, RARE, SLOTS, binned

BINS = 200
SAMPLE = 8192


@dataclass(frozen=True, eq=False)
class LabelAxis:
    """Bin k is the label with code `codes[k]`."""

    variable: Variable
    codes: Ints
    bins: Ints

    @classmethod
    def of(cls, variable: Variable, cells: Ints) -> "LabelAxis":
        counts = np.bincount(cells + 1, minlength=variable.size + 1)[1:]
        codes = np.sort(np.argsort(-counts, kind="stable")[:BINS])
        places = np.append(np.full(variable.size, RARE), EMPTY).astype(np.uint8)
        places[codes] = np.arange(len(codes))
        return cls(variable, codes, places[cells])

    @property
    def size(self) -> int:
        return len(self.codes)

    def clauses(self, allowed: Bools) -> list[Clause]:
        if allowed[EMPTY]:
            return [Clause(self.variable.name, "IS NULL")]
        labels = label_operands(self.variable, self.codes[allowed[: self.size]].tolist())
        return [Clause(self.variable.name, "IN" if len(labels) > 1 else "=", labels)]


@dataclass(frozen=True, eq=False)
class NumberAxis:
    """Bin k is (cuts[k-1], cuts[k]]. `units` (cut,) is the round number that each is a multiple of.

    Among whole numbers a cut may be `raised`: x > 64 is then written x >= 65.
    """

    name: str
    values: Floats
    cuts: Floats
    units: Floats
    raised: Bools
    whole: bool
    bins: Ints

    @classmethod
    def of(cls, name: str, values: Floats, rows: Ints) -> "NumberAxis":
        """The cuts come from the `rows` alone."""
        sample = np.sort(values[rows[:SAMPLE]])
        sample = sample[np.isfinite(sample)]
        marks = np.unique(sample)
        if len(marks) > BINS:
            marks = np.unique(sample[np.linspace(0, len(sample) - 1, BINS).astype(int)])
        cuts, units = roundest(marks[:-1], marks[1:])
        whole = not ((marks % 1).any() or (np.abs(marks) > 1e15).any() or (values % 1 > 0).any())
        raised = np.zeros(len(cuts), dtype=bool)
        if whole:
            next_units = roundest(cuts + 1, cuts + 1.5)[1]
            raised, units = next_units > units, np.maximum(units, next_units)
        padded = np.append(cuts, np.full(SLOTS - len(cuts), np.inf))
        return cls(
            name, values, cuts, units, raised, whole, binned(np.ascontiguousarray(values), padded)
        )

    @property
    def size(self) -> int:
        return len(self.cuts) + 1

    def clauses(self, allowed: Bools) -> list[Clause]:
        if allowed[EMPTY]:
            return [Clause(self.name, "IS NULL")]
        first, last = np.flatnonzero(allowed[: self.size])[[0, -1]]
        if first > 0 and last < self.size - 1:
            low, high = self.cuts[first - 1] + self.whole, self.cuts[last]
            if low == high:
                return [self._clause("=", low)]
            # BETWEEN takes in its lower end, which the bins do not.
            if self.whole or not (self.values == low).any():
                return [self._clause("BETWEEN", low, high)]
        ends = [(first - 1, (">", ">=")), (last, ("<=", "<"))]
        return [
            self._clause(operators[int(self.raised[k])], self.cuts[k] + self.raised[k])
            for k, operators in ends
            if 0 <= k < len(self.cuts)
        ] or [Clause(self.name, "IS NOT NULL")]

    def _clause(self, operator: str, *numbers: float) -> Clause:
        texts = (repr(float(number) + 0.0).removesuffix(".0") for number in numbers)
        return Clause(self.name, operator, tuple(Operand("number", text) for text in texts))


def roundest(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """In each [low, high), a multiple of the largest unit out of ..., 10, 5, 1, 0.5, ... ."""
    if not len(low):
        return low, low
    top = np.ceil(np.log10(max(abs(low[0]), abs(high[-1]))))
    powers = np.arange(top, max(np.floor(np.log10((high - low).min())) - 1, top - 15), -1).repeat(2)
    leads = np.resize([5.0, 1.0], len(powers))
    # Dividing by a power of ten, and not multiplying by its inverse, gives 0.3 and not 0.30…04.
    up, down = leads * 10 ** powers.clip(0), 10 ** (-powers).clip(0)
    numbers = np.ceil(low[:, None] * down / up - 1e-9) * up / down
    fits = (low[:, None] <= numbers) & (numbers < high[:, None])
    best, found = fits.argmax(axis=1), fits.any(axis=1)
    cuts = np.where(found, numbers[np.arange(len(low)), best], low)
    return cuts, np.where(found, (up / down)[best], 0)
