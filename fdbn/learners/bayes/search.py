"""The search for one variable's most probable structure, which lists no more sets than it must."""

import math

from fdbn.common.arrays import Ints
from fdbn.common.compiled import inner, kernel
from fdbn.learners.bayes.evidence import Evidence
from fdbn.learners.bayes.masks import Structure, mask_of, member_array
from fdbn.learners.bayes.scores import CALL, TIE, Scorer, below, gain, odds, packed_odds, rows_of
from fdbn.learners.bayes.sets import (
    Seating,
    from_bytes,
    has,
    minus,
    pack,
    toggled,
    union,
    unpack,
    without,
)

# Comparisons on different rows can go round in a circle, so every loop has an end.
ROUNDS = 4
STEPS = 64
PROBES = 200
ROWS_PER_PROBED_ROW = 3
# No probes are made if their chance of holding a given pair of slots is below this.
HOPELESS = 0.02
SWAP_WORK = 2e7


def search(evidence: Evidence, s: Scorer) -> tuple[Structure, Structure]:
    """The best structure found, and the one in which each action is alone with its best parents."""

    probed = set()

    def explored(group: int, parents: int) -> int:
        if group in probed:
            return parents
        probed.add(group)
        seen = int(evidence.counts(group, required)[1].sum())
        return mask_of(explore(s, member_array(group), member_array(parents), seen).tolist())

    def climbed(group: int, start: int) -> int:
        return mask_of(climb(s, member_array(group), member_array(start), 0.0).tolist())

    def own(action: int) -> int:
        parents = climbed(action, pooled)
        return explored(action, parents) if parents & ~pooled or parents == required else parents

    # An action that keeps some of the common parents, and adds none, is probed later in its group.
    actions = [1 << action for action in range(evidence.data.actions)]
    everyone, required = sum(actions), evidence.prior.required
    pooled = climbed(everyone, required)
    pooled = pooled if pooled != required else explored(everyone, required)
    alone = {action: own(action) for action in sorted(actions, key=evidence.rows)[::-1]}
    # Start once by seating the actions one at a time, and once from a single group.
    best = polish(evidence, s, {}, alone)
    other = polish(evidence, s, {everyone: pooled}, alone, best)
    if best != other and packed_odds(s, evidence.packed(other), evidence.packed(best)) > TIE:
        best = other
    wider = {group: explored(group, parents) for group, parents in best.items()}
    return (best if wider == best else polish(evidence, s, wider, alone)), alone


def polish(
    evidence: Evidence,
    s: Scorer,
    structure: Structure,
    alone: Structure,
    polished: Structure | None = None,
) -> Structure:
    """Move actions, merge groups and change parents while the posterior rises."""
    packed = evidence.packed(alone)
    for _ in range(ROUNDS):
        before = structure
        (structure,) = from_bytes(_round(s, evidence.packed(before), packed), len(alone))
        if structure in (before, polished):
            break
    return structure


@kernel
def climb(s: Scorer, group: Ints, parents: Ints, swap_work: float) -> Ints:
    """Add or drop the parent that gains most, until none does. Swap too, if it costs little."""
    for _ in range(STEPS):
        best, most, inside = parents, TIE, minus(parents, s.required)
        work = len(inside) * len(s.free) * (CALL + rows_of(s, group))
        for out in range(-1, len(inside) if work < swap_work else 0):
            rest = parents if out < 0 else toggled(parents, inside[out])
            for slot in s.free:
                changed = toggled(rest, slot)
                more = gain(s, group, changed, parents)
                if more > most:
                    best, most = changed, more
            if out < 0 and most > TIE:
                break
        if most == TIE:
            break
        parents = best
    return parents


@kernel
def explore(s: Scorer, group: Ints, parents: Ints, seen: int) -> Ints:
    """Climb, and then look for parents that only matter together, as in a parity.

    Any set that holds them all has telling rows. So probe with random sets as large as the `seen`
    transitions can fill, and prune the best of them.
    """
    parents = climb(s, group, parents, 0.0)
    room, slots = min(seen // ROWS_PER_PROBED_ROW, s.most_rows), len(s.free)
    attempts = min(min(PROBES, 2 + seen // 40), slots * slots // 4 + 1)
    if attempts * math.log2(room + 1) ** 2 < HOPELESS * slots * slots:
        return parents
    probe = best = _best_probe(s, group, parents, room, attempts)
    while len(minus(probe, parents)) > 1:
        pruned, most = probe, -math.inf
        for slot in minus(probe, parents):
            smaller = toggled(probe, slot)
            more = gain(s, group, smaller, probe)
            if more >= most:
                pruned, most = smaller, more
        probe = pruned
        if gain(s, group, probe, best) > 0:
            best = probe
    if gain(s, group, best, parents) > TIE or len(best) <= len(parents) + 3:
        best = climb(s, group, best, 0.0)
    return best if gain(s, group, best, parents) > TIE else parents


@inner
def _best_probe(s: Scorer, group: Ints, parents: Ints, room: int, attempts: int) -> Ints:
    best, most, order = parents, -math.inf, s.free.copy()
    for attempt in range(attempts):
        probe, rows = s.required if attempt % 2 else parents, 1
        for slot in probe:
            rows *= s.sizes[slot]
        for place in range(len(order)):
            if 2 * rows > room:
                break
            other = place + below(s, len(order) - place)
            order[place], order[other] = order[other], order[place]
            slot = order[place]
            if not has(probe, slot) and rows * s.sizes[slot] <= room:
                probe, rows = toggled(probe, slot), rows * s.sizes[slot]
        more = gain(s, group, probe, parents)
        if more > most:
            best, most = probe, more
        if len(probe) >= len(order) + len(s.required):
            break
    return best


@kernel
def _round(s: Scorer, packed: Ints, alone: Ints) -> Ints:
    """Seat every action, climb in every group, and merge. An empty seating is filled as it goes."""
    actions = len(s.starts) - 1
    seating = unpack(packed, actions)
    empty = not len(seating)
    for single, own in unpack(alone, actions):
        if empty:
            seating.append((single, own))
        seating = _seat(s, seating, single, own)
    for place, (group, parents) in enumerate(seating):
        seating[place] = group, climb(s, group, parents, SWAP_WORK)
    return pack([_merged(s, seating)], actions, len(s.sizes))


@inner
def _seat(s: Scorer, seating: Seating, single: Ints, own: Ints) -> Seating:
    """Move one action to the group where it fits best, or to a new one with the parents `own`."""
    others, left, parents = without(seating, single[0])
    here = union(left, single), parents
    others.append((single[:0], own))
    chosen, joined, most = -1, here, TIE
    for place, (group, theirs) in enumerate(others):
        for joint in (theirs, union(theirs, own)):
            seat = union(group, single), joint
            more = odds(s, [(left, parents), seat], [here, (group, theirs)])
            if more > most:
                chosen, joined, most = place, seat, more
    if chosen < 0:
        return seating
    others[chosen] = joined
    others.append((left, parents))
    return [seat for seat in others if len(seat[0])]


@inner
def _merged(s: Scorer, seating: Seating) -> Seating:
    """Join each pair of groups that is better as one."""
    for second in range(len(seating)):
        for first in range(second):
            (one, ours), (other, theirs) = seating[first], seating[second]
            if len(one) and len(other):
                apart, both, most = [(one, ours), (other, theirs)], union(one, other), TIE
                for parents in (
                    ours,
                    theirs,
                    union(ours, theirs),
                    minus(ours, minus(ours, theirs)),
                ):
                    more = odds(s, [(both, parents)], apart)
                    if more > most:
                        seating[first], seating[second] = (both, parents), (one[:0], ours)
                        most = more
    return [seat for seat in seating if len(seat[0])]
