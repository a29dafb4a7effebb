"""A Metropolis–Hastings chain over one variable's structures, with the rows integrated out."""

import math

import numpy as np

from fdbn.common.arrays import Floats, Ints
from fdbn.common.compiled import inner, kernel
from fdbn.learners.bayes.priors import OTHER, SIZE_DECAY
from fdbn.learners.bayes.scores import TIE, Scorer, below, gain, odds, score
from fdbn.learners.bayes.sets import (
    Seating,
    has,
    minus,
    pack,
    same,
    toggled,
    union,
    unpack,
    without,
)

# Proposals per action and sweep.
TRIES = 2
FEWEST_SWEEPS = 2
# A slot is offered as a parent in a share of the sweeps that is this many times its odds.
ATTENTION = 10
# Likewise an action is offered another seat, but never in less than this share of the sweeps.
SETTLED = 1 / 8


@kernel
def sample(
    s: Scorer,
    start: Ints,
    alone: Ints,
    sweeps: int,
    work: float,
    offered: int,
) -> Ints:
    """The seating after each sweep, and last the best one met. Stops once `work` is spent.

    A sweep offers the actions another group, and every group other parents: the likely ones, and
    about `offered` of the others.
    """
    actions, budget = len(s.starts) - 1, s.work[0] + work
    seating = best = unpack(start, actions)
    singles, attention = unpack(alone, actions), _attention(s, seating, offered)
    restless = [
        _restless(s, seating, single, own) if sweeps > 1 else 1.0 for single, own in singles
    ]
    samples = [seating][:0]
    while len(samples) < sweeps and (len(samples) < FEWEST_SWEEPS or s.work[0] < budget):
        for place, (single, own) in enumerate(singles):
            if restless[place] >= 1 or s.rng.random() < restless[place]:
                seating = _reseat(s, seating, single, own)
        seating = [(group, _rewire(s, group, parents, attention)) for group, parents in seating]
        samples.append(seating)
        if odds(s, seating, best) > TIE:
            best = seating
    samples.append(best)
    return pack(samples, actions, len(s.sizes))


@inner
def _attention(s: Scorer, seating: Seating, offered: int) -> Floats:
    """For each slot, the share of sweeps in which it is offered. Idle columns then cost little."""
    attention = np.empty(len(s.sizes))
    for slot in s.free:
        share = offered / len(s.free)
        for group, parents in seating:
            if has(parents, slot):
                share = 1.0
            elif share < 1:
                more = gain(s, group, toggled(parents, slot), parents)
                share = max(share, ATTENTION * math.exp(more))
        attention[slot] = min(share, 1.0)
    return attention


@inner
def _restless(s: Scorer, seating: Seating, single: Ints, own: Ints) -> float:
    """The share of sweeps in which an action is offered a seat: more, if another is likely."""
    seats, left, parents = without(seating, single[0])
    if not len(left):
        return 1.0
    seats.append((single[:0], own))
    share = SETTLED
    for group, theirs in seats:
        moved = [(left, parents), (union(group, single), theirs)]
        more = odds(s, moved, [(union(left, single), parents), (group, theirs)])
        share = max(share, ATTENTION * math.exp(more))
    return share


@inner
def _rewire(s: Scorer, group: Ints, parents: Ints, attention: Floats) -> Ints:
    for slot in s.free:
        # Dropping is always proposed, so the odds are corrected by the chance of the offer.
        inside, offer = has(parents, slot), attention[slot]
        if inside or offer == 1 or s.rng.random() < offer:
            flipped = toggled(parents, slot)
            against = math.exp(-gain(s, group, flipped, parents)) * (1 / offer if inside else offer)
            # Barker's rule: under Metropolis's, a parent at even odds would flip in every sweep.
            if s.rng.random() * (1 + against) < 1:
                parents = flipped
    # A swap passes between parents that stand in for each other, where neither flip would.
    chosen = minus(parents, s.required)
    if len(chosen):
        rest = toggled(parents, chosen[below(s, len(chosen))])
        swapped = toggled(rest, s.free[below(s, len(s.free))])
        if len(swapped) > len(rest) and gain(s, group, swapped, parents) > math.log(s.rng.random()):
            parents = swapped
    return parents


@inner
def _reseat(s: Scorer, seating: Seating, single: Ints, own: Ints) -> Seating:
    """Propose a seat at one of the other actions' groups, or alone.

    Alone, its parents come from the prior, or as often from the other groups' and its `own`.
    """
    seats, left, parents = without(seating, single[0])
    if len(left):
        seats.append((left, parents))
    first = here = len(seats) - (len(left) > 0)
    before = parents
    seats.append((single[:0], own))
    for _ in range(TRIES):
        there = below(s, len(seats))
        theirs = seats[there][1]
        if there == len(seats) - 1:
            theirs = _drawn(s) if s.rng.random() < 0.5 else seats[below(s, len(seats))][1]
        if there != here or not same(theirs, parents):
            new = _weight(s, seats, there, single, theirs, parents)
            if new - _weight(s, seats, here, single, parents, theirs) > math.log(s.rng.random()):
                here, parents = there, theirs
    if here == first and same(parents, before):
        return seating
    seats[here] = union(seats[here][0], single), parents
    return [seat for seat in seats if len(seat[0])]


@inner
def _weight(
    s: Scorer, seats: Seating, place: int, single: Ints, parents: Ints, among: Ints
) -> float:
    """A seat's log posterior over its log chance of being proposed."""
    group = seats[place][0]
    if len(group):
        joined = score(s, toggled(group, single[0]), parents, among)
        return math.log(len(group)) + joined - score(s, group, parents, among)
    others, copied = 0, 0
    for slot in parents:
        others += s.roles[slot] == OTHER
    for _, theirs in seats:
        copied += same(theirs, parents)
    chance = (math.exp(s.by_size[others]) + copied / len(seats)) / 2
    return score(s, single, parents, among) - math.log(chance)


@inner
def _drawn(s: Scorer) -> Ints:
    """A set from the prior as it is before tables' sizes and empty cells are considered."""
    # A geometric number stays geometric when it wraps around.
    size = int(math.log(1 - s.rng.random()) / math.log(SIZE_DECAY)) % (len(s.others) + 1)
    parents = s.required
    while len(parents) < len(s.required) + size:
        slot = s.others[below(s, len(s.others))]
        if not has(parents, slot):
            parents = toggled(parents, slot)
    if len(s.free) > len(s.others) and s.rng.random() < 0.5:
        parents = toggled(parents, s.child - len(s.sizes) // 2)
    return parents
