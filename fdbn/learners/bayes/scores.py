"""How well each structure explains one variable's next values, in compiled code.

A structure's log posterior is the sum over its groups of log (size − 1)! (the Chinese-restaurant
prior), the parents' log prior, and the log marginal likelihood of the group's pooled transitions.

With empty cells, two structures are compared on the rows that are complete for both. Hence `among`,
the further slots that a row must have.
"""

import math
import warnings
from typing import Any

import numpy as np
from numba import NumbaExperimentalFeatureWarning, types
from numba.experimental import structref

from fdbn.common.arrays import Ints
from fdbn.common.compiled import borrowed, inner, kernel
from fdbn.learners.bayes.priors import log_prior
from fdbn.learners.bayes.sets import Seating, has, same, union, unpack

# What a score costs beside its rows, in rows.
CALL = 500
# A gain this small is rounding, or a tie between parents that are copies.
TIE = 1e-7
# Scores are remembered by a hash of their sets. Its low bits give the place, and the newer stays.
REMEMBERED = 2**14

warnings.filterwarnings("ignore", "First-class function", NumbaExperimentalFeatureWarning)


@structref.register
class ScorerType(types.StructRef):
    pass


class Scorer(structref.StructRefProxy):
    """The arrays of an `Evidence` behind one pointer, which keeps compiled calls cheap.

    `owners` keeps the borrowed ones alive. `work` counts the rows visited: a clock that is the
    same on every machine.
    """

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"Only compiled code can read a scorer's {name}.")


structref.define_proxy(
    Scorer,
    ScorerType,
    [
        *("columns", "starts", "weights", "sizes", "child", "gaps", "scratch"),
        *("free", "others", "roles", "gap_costs", "by_size", "most_rows"),
        *("log_weights", "pseudo", "rising", "codes", "keys", "scores", "work"),
        *("owners", "required", "both", "rng"),
    ],
)


@kernel
def new_scorer(
    arrays: tuple[Any, ...], required: Ints, both: Any, rng: np.random.Generator
) -> Scorer:
    """`required` is not borrowed, as a search may return it."""
    return Scorer(*borrowed(arrays), arrays, required, both, rng)


@inner
def rows_of(s: Scorer, group: Ints) -> int:
    """How many stored rows the actions have."""
    starts, rows = s.starts, 0
    for i in range(len(group)):
        rows += starts[group[i] + 1] - starts[group[i]]
    return rows


@inner
def score(s: Scorer, group: Ints, parents: Ints, among: Ints) -> float:
    """The parents' log prior, plus the log marginal likelihood of the group's transitions."""
    codes, gaps, key, lacking = s.codes, s.gaps, 1, 0
    for i in range(len(group)):
        key ^= codes[0, group[i]]
    for i in range(len(parents)):
        key ^= codes[1, parents[i]]
    for i in range(len(among)):
        if gaps[among[i]] and not has(parents, among[i]):
            key, lacking = key ^ codes[2, among[i]], len(among)
    place = key & REMEMBERED - 1
    if s.keys[place] != key:
        s.keys[place], s.scores[place] = key, _counted(s, group, parents, among[:lacking])
    return s.scores[place]


@inner
def _counted(s: Scorer, group: Ints, parents: Ints, among: Ints) -> float:
    prior = log_prior(parents, s.sizes, s.roles, s.gap_costs, s.by_size, s.most_rows)
    if prior == -math.inf:
        return prior
    s.work[0] += CALL + rows_of(s, group)
    return prior + s.both(
        s.columns, s.starts, s.weights, s.sizes, group, parents, s.child, among,
        s.scratch, s.log_weights, s.pseudo, s.rising,
    )  # fmt: skip


@inner
def gain(s: Scorer, group: Ints, new: Ints, old: Ints) -> float:
    """The log posterior odds of the parents `new` against `old`."""
    return score(s, group, new, old) - score(s, group, old, new)


@inner
def odds(s: Scorer, new: Seating, old: Seating) -> float:
    """The log posterior odds between two seatings of the same actions. A group may be empty."""
    differing, among = [], s.required
    for sign, ours, theirs in ((1.0, new, old), (-1.0, old, new)):
        for group, parents in ours:
            shared = len(group) == 0
            for other, others in theirs:
                shared |= same(group, other) and same(parents, others)
            if not shared:
                differing.append((sign, group, parents))
                among = union(parents, among)
    total = 0.0
    for sign, group, parents in differing:
        total += sign * (math.lgamma(len(group)) + score(s, group, parents, among))
    return total


@kernel
def packed_odds(s: Scorer, new: Ints, old: Ints) -> float:
    actions = len(s.starts) - 1
    return odds(s, unpack(new, actions), unpack(old, actions))


@inner
def below(s: Scorer, count: int) -> int:
    """A random index. `rng.integers` takes far longer to compile."""
    return int(s.rng.random() * count)
