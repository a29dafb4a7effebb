"""The search for one variable's most probable structure, which lists no more sets than it must."""

from itertools import combinations
from random import Random

from fdbn.learners.bayes.evidence import CALL, Evidence, Structure
from fdbn.learners.bayes.masks import members

# A gain this small is rounding, or a tie between parents that are copies.
TIE = 1e-7
# Comparisons on different rows can go round in a circle, so every loop has an end.
ROUNDS = 4
PROBES = 200
ROWS_PER_PROBED_ROW = 3
SWAP_WORK = 2e7


def climb(evidence: Evidence, group: int, parents: int, swaps: bool = False) -> int:
    """Add, drop or swap the parent that gains most, until none does."""
    free, gain = evidence.prior.free, evidence.gain
    visited = {parents}
    while True:
        best, most = parents, TIE
        for slot in free:
            if (more := gain(group, parents ^ 1 << slot, parents)) > most:
                best, most = parents ^ 1 << slot, more
        inside = members(parents & ~evidence.prior.required)
        work = len(inside) * len(free) * (CALL + evidence.rows(group))
        if best == parents and swaps and work < SWAP_WORK:
            for swapped in (parents ^ 1 << i | 1 << j for i in inside for j in free):
                if (more := gain(group, swapped, parents)) > most:
                    best, most = swapped, more
        if best in visited:
            return parents
        visited.add(parents := best)


def explore(evidence: Evidence, group: int, parents: int, rng: Random) -> int:
    """Climb, and then look for parents that only matter together, as in a parity.

    Any set that holds them all has telling rows. So probe with random sets as large as the data can
    fill, and prune the best of them.
    """
    prior = evidence.prior
    parents = climb(evidence, group, parents)
    seen = int(evidence.counts(group, prior.required)[1].sum())
    room = min(seen // ROWS_PER_PROBED_ROW, prior.most_rows)
    probes = set()
    for attempt in range(min(PROBES, 2 + seen // 40, len(prior.free) ** 2 // 4 + 1)):
        probe = prior.required if attempt % 2 else parents
        rows = prior.rows(probe)
        for slot in rng.sample(prior.free, len(prior.free)):
            if not probe >> slot & 1 and rows * prior.sizes[slot] <= room:
                probe, rows = probe | 1 << slot, rows * prior.sizes[slot]
        probes.add(probe)
        if probe.bit_count() >= len(prior.free) + prior.required.bit_count():
            break
    probe = best = max(sorted(probes), key=lambda probe: evidence.gain(group, probe, parents))
    while inside := members(probe & ~prior.required):
        smaller = [probe ^ 1 << slot for slot in inside]
        probe = max(zip([evidence.gain(group, s, probe) for s in smaller], smaller, strict=True))[1]
        if not probe & ~parents:
            break
        if evidence.gain(group, probe, best) > 0:
            best = probe
    if evidence.gain(group, best, parents) > TIE or best.bit_count() <= parents.bit_count() + 3:
        best = climb(evidence, group, best)
    return best if evidence.gain(group, best, parents) > TIE else parents


def search(evidence: Evidence, rng: Random) -> tuple[Structure, list[int]]:
    """The best structure found, and the best parents for each action taken alone."""
    actions = range(evidence.data.actions)
    everyone = (1 << len(actions)) - 1
    pooled = explore(evidence, everyone, evidence.prior.required, rng)
    alone = [explore(evidence, 1 << action, pooled, rng) for action in actions]

    # Start once from a single group, and once by seating the actions one at a time.
    seated: Structure = {}
    for action in sorted(actions, key=lambda action: -evidence.rows(1 << action)):
        seated = _seat(evidence, seated | {1 << action: alone[action]}, action, alone[action])
    best, other = polish(evidence, seated, alone), polish(evidence, {everyone: pooled}, alone)
    if evidence.odds(other, best) > TIE:
        best = other
    for group in best:
        if group != everyone and group.bit_count() > 1:
            best[group] = explore(evidence, group, best[group], rng)
    return polish(evidence, best, alone), alone


def polish(evidence: Evidence, structure: Structure, alone: list[int]) -> Structure:
    """Move actions, merge groups and change parents while the posterior rises."""
    for _ in range(ROUNDS):
        before = structure
        for action, parents in enumerate(alone):
            structure = _seat(evidence, structure, action, parents)
        structure = {g: climb(evidence, g, p, swaps=True) for g, p in structure.items()}
        structure = _merge(evidence, structure)
        if structure == before:
            break
    return structure


def without(structure: Structure, action: int) -> tuple[Structure, int, int]:
    """The structure less one action, the rest of that action's group, and its parents."""
    group = next(group for group in structure if group >> action & 1)
    rest, left = dict(structure), group ^ 1 << action
    parents = rest.pop(group)
    if left:
        rest[left] = parents
    return rest, left, parents


def _seat(evidence: Evidence, structure: Structure, action: int, own: int) -> Structure:
    """Move one action to the group where it fits best, or to a new one with the parents `own`."""
    rest, left, parents = without(structure, action)
    bit, here = 1 << action, {left | 1 << action: parents}
    stays = {left: parents} if left else {}
    best, most = structure, TIE
    if (gain := evidence.odds(stays | {bit: own}, here)) > most:
        best, most = rest | {bit: own}, gain
    for group, theirs in rest.items():
        for joint in () if group == left else {theirs, theirs | own}:
            if (gain := evidence.odds(stays | {group | bit: joint}, here | {group: theirs})) > most:
                others = {g: p for g, p in rest.items() if g != group}
                best, most = others | {group | bit: joint}, gain
    return best


def _merge(evidence: Evidence, structure: Structure) -> Structure:
    """Join each pair of groups that is better as one."""
    structure = dict(structure)
    for (one, ours), (other, theirs) in combinations(list(structure.items()), 2):
        if one in structure and other in structure:
            apart, both = {one: ours, other: theirs}, one | other
            options = sorted({ours, theirs, ours | theirs, ours & theirs})
            gain, parents = max((evidence.odds({both: p}, apart), p) for p in options)
            if gain > TIE:
                del structure[one], structure[other]
                structure[both] = parents
    return structure
