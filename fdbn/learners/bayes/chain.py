"""A Metropolis–Hastings chain over one variable's structures, with the rows integrated out."""

import math
from random import Random

from fdbn.learners.bayes.evidence import Evidence, Structure
from fdbn.learners.bayes.masks import members
from fdbn.learners.bayes.search import without

# Proposals per action and sweep.
TRIES = 2


def sweep(evidence: Evidence, structure: Structure, alone: list[int], rng: Random) -> Structure:
    """Offer every action another group, and every group other parents."""
    for action, own in enumerate(alone):
        structure = _reseat(evidence, structure, action, own, rng)
    return {group: _rewire(evidence, group, parents, rng) for group, parents in structure.items()}


def _rewire(evidence: Evidence, group: int, parents: int, rng: Random) -> int:
    free, gain, random = evidence.prior.free, evidence.gain, rng.random
    for slot in free:
        # Barker's rule: under Metropolis's, a parent at even odds would flip in every sweep.
        odds = gain(group, parents ^ 1 << slot, parents)
        if odds > -30 and random() * (1 + math.exp(-odds)) < 1:
            parents ^= 1 << slot
    # A swap passes between parents that stand in for each other, where neither flip would.
    if inside := members(parents & ~evidence.prior.required):
        swapped = parents ^ 1 << rng.choice(inside) | 1 << rng.choice(free)
        same_size = swapped.bit_count() == parents.bit_count()
        if same_size and gain(group, swapped, parents) > math.log(1 - random()):
            parents = swapped
    return parents


def _reseat(
    evidence: Evidence, structure: Structure, action: int, own: int, rng: Random
) -> Structure:
    """Propose a seat at one of the other actions' groups, or alone (group 0).

    Alone, its parents come from the prior, or as often from the other groups' and its `own`.
    """
    rest, group, parents = without(structure, action)
    prior, fit, bit = evidence.prior, evidence.fit, 1 << action
    groups, likely = [0, *rest], [own, *rest.values()]

    def weight(group: int, parents: int, among: int) -> float:
        """The seat's log posterior over its log chance of being proposed."""
        if group:
            joined = fit(group | bit, parents, among) - fit(group, parents, among)
            return math.log(group.bit_count()) + joined
        chance = (math.exp(prior.log_chance(parents)) + likely.count(parents) / len(likely)) / 2
        return prior[parents] + fit(bit, parents, among) - math.log(chance)

    for _ in range(TRIES):
        if other := groups[int(rng.random() * len(groups))]:
            theirs = rest[other]
        else:
            theirs = prior.draw(rng) if rng.random() < 0.5 else rng.choice(likely)
        if (other, theirs) != (group, parents) and prior[theirs] > -math.inf:
            odds = weight(other, theirs, parents) - weight(group, parents, theirs)
            if odds > math.log(1 - rng.random()):
                group, parents = other, theirs
    rest.pop(group, None)
    rest[group | bit] = parents
    return rest
