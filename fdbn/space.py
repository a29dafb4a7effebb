"""Labelled variables and the state space that they span.

Inside the library a state is a row of integer *codes*, one per variable, and `MISSING` marks an
empty cell. A *slot* is a column of a state joined to its next state: with n variables, slot i is
variable i now and slot n + i is the same variable one step later. Tables are indexed by the codes
of their slots in C order (the last slot varies fastest), and so are states.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.common.arrays import Floats, Ints
from fdbn.errors import InputError, unknown
from fdbn.labels import label_key, truth, variable_key

MISSING = -1
CODE = np.int16


@dataclass(frozen=True)
class Variable:
    """A name and its labels. A binned number also has `edges`: bin k is (edges[k-1], edges[k]]."""

    name: str
    labels: tuple[str, ...]
    edges: tuple[float, ...] | None = None

    @classmethod
    def of(cls, name: str, values: Iterable[object]) -> "Variable":
        """A variable from any values, which must be distinct as labels."""
        variable = cls(str(name), tuple(str(value) for value in values))
        if not variable.labels or len(variable._codes) < variable.size:
            raise InputError(f"{name!r} needs one or more distinct values, got {variable.labels}.")
        return variable

    @property
    def size(self) -> int:
        return len(self.labels)

    @cached_property
    def values(self) -> tuple[Any, ...]:
        """The labels as Python shows them: integers if all are written as integers, else text."""
        if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in self.labels):
            return tuple(int(label) for label in self.labels)
        return self.labels

    @cached_property
    def numbers(self) -> Floats | None:
        """The number that each code stands for, such as a bin's middle. None for words."""
        if self.edges:
            widths = np.diff(self.edges) if len(self.edges) > 1 else np.ones(1)
            edges = np.r_[self.edges[0] - widths[0], self.edges, self.edges[-1] + widths[-1]]
            return (edges[:-1] + edges[1:]) / 2
        numbers = pd.to_numeric(list(self._codes), errors="coerce").astype(float)
        return (
            numbers
            if len(np.unique(numbers)) == self.size > 2 and np.isfinite(numbers).all()
            else None
        )

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {label_key(label): code for code, label in enumerate(self.labels)}

    def find(self, value: object) -> int:
        """The code of a label, or of the bin that holds a raw number, or else `MISSING`."""
        key = label_key(value)
        if key in self._codes:
            return self._codes[key]
        if self.edges is not None:
            number = pd.to_numeric(key, errors="coerce")
            return int(np.searchsorted(self.edges, float(key))) if np.isfinite(number) else MISSING
        # Only in a variable that is nothing but true or false are TRUE, yes and 1 the same.
        truths = [truth(label) for label in self.labels[:3]]
        if truths in ([False, True], [True, False]) and truth(key) is not None:
            return truths.index(truth(key))
        return MISSING

    def code(self, value: object) -> int:
        """As `find`, but an unknown value is an error."""
        code = self.find(value)
        if code == MISSING:
            kind = "action" if self.name == "action" else f"value of {self.name!r}:"
            raise unknown(kind, value, self.labels)
        return code


@dataclass(frozen=True)
class Space:
    """The state variables, in order."""

    variables: tuple[Variable, ...]

    @classmethod
    def of(cls, variables: Mapping[str, Iterable[object]]) -> "Space":
        """A space from `{name: values}`."""
        return cls(tuple(Variable.of(name, values) for name, values in variables.items()))

    def __len__(self) -> int:
        return len(self.variables)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(variable.size for variable in self.variables)

    @cached_property
    def size(self) -> int:
        """The number of states, which may be far past any machine integer."""
        return math.prod(self.sizes)

    @cached_property
    def _places(self) -> dict[str, int]:
        exact = {name: place for place, name in enumerate(self.names)}
        return {variable_key(name): place for name, place in exact.items()} | exact

    def __contains__(self, name: str) -> bool:
        return variable_key(name) in self._places

    def position(self, name: str) -> int:
        if name not in self:
            raise unknown("variable", name, self.names)
        return self._places[name if name in self._places else variable_key(name)]

    def slot_name(self, slot: int) -> str:
        """A slot's column name in a log: `x` or `next_x`."""
        return self.names[slot] if slot < len(self) else f"next_{self.names[slot - len(self)]}"

    def shape(self, slots: Iterable[int]) -> tuple[int, ...]:
        return tuple(self.sizes[slot % len(self)] for slot in slots)

    def count(self, slots: Iterable[int]) -> int:
        """How many combinations of values the slots have."""
        return math.prod(self.shape(slots))

    def rows(self, slots: Sequence[int], codes: Ints) -> Ints:
        """For each row of `codes` (row, slot), its row in a table over `slots`."""
        rows = np.zeros(len(codes), dtype=np.int64)
        for slot, size in zip(slots, self.shape(slots), strict=True):
            rows *= size
            rows += codes[:, slot]
        return rows

    def combinations(self, slots: Sequence[int]) -> Ints:
        """The codes (table row, position in `slots`) of every row of a table over `slots`."""
        rest = np.arange(self.count(slots))
        codes = np.empty((len(rest), len(slots)), dtype=CODE, order="F")
        for column, size in reversed(list(enumerate(self.shape(slots)))):
            rest, codes[:, column] = np.divmod(rest, size)
        return codes

    def index(self, states: Ints) -> Ints:
        """Each state's place in `states()`."""
        return self.rows(range(len(self)), states)

    def states(self) -> Ints:
        """Every state (state, variable), in tensor order."""
        limits.require(
            self.size, limits.LISTED_STATES, "states to list", "Use fewer variables or values."
        )
        return self.combinations(range(len(self)))

    def values(self, codes: Ints, raw: Mapping[int, Floats]) -> Floats:
        """States (row, variable) as numbers: `raw` ones, or a label's own, or its code, or NaN."""
        values = np.empty(codes.shape, order="F")
        for x, variable in enumerate(self.variables):
            known = np.arange(variable.size) if variable.numbers is None else variable.numbers
            values[:, x] = raw[x] if x in raw else np.append(known, np.nan)[codes[:, x]]
        return values

    def frame(self, codes: Ints, slots: Sequence[int] | None = None) -> pd.DataFrame:
        """Codes as a table of labels. Its columns are `slots`, by default the state variables."""
        columns = {}
        for column, slot in enumerate(range(len(self)) if slots is None else slots):
            values = pd.Series(self.variables[slot % len(self)].values).array
            columns[self.slot_name(slot)] = values.take(codes[:, column], allow_fill=True)
        return pd.DataFrame(columns, index=pd.RangeIndex(len(codes)))

    def encode(self, state: Mapping[str, object]) -> Ints:
        """The codes of one state given as `{variable: label}`."""
        given = {self.names[self.position(name)]: value for name, value in state.items()}
        for name in self.names:
            if name not in given:
                raise InputError(f"The state has no value for {name!r}. Give every variable.")
        return np.array([v.code(given[v.name]) for v in self.variables], dtype=CODE)

    def describe(self, codes: Iterable[int], slots: Sequence[int] | None = None) -> str:
        """One row of codes in words: `pump=on, valve=shut`."""
        slots = range(len(self)) if slots is None else slots
        return ", ".join(
            f"{self.slot_name(slot)}={self.variables[slot % len(self)].labels[code]}"
            for slot, code in zip(slots, codes, strict=True)
            if code != MISSING
        )


def action_code(actions: tuple[str, ...], action: object) -> int:
    """An action's place in `actions`."""
    if isinstance(action, str) and action in actions:  # Indexing all spellings takes far longer.
        return actions.index(action)
    return Variable("action", actions).code(action)
