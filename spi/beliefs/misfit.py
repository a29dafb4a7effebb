"""The safe answer to a failed assumption test: stop trusting the variables that it names.

In each draw, every action tilts their CPDs its own way, by several times the misfit that was
measured. An improvement that does not depend on those variables keeps its bound, and one that does
loses it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fdbn.assumptions.finding import Finding
from fdbn.cpd import CPD
from fdbn.mdp import MDP
from fdbn.rewards import Term

# A hidden cause that shifts the log odds by δ in a tenth of the rows shows as about δ²/90 nats.
TILT = 8
REWARD_SHIFT = 3


def loosened(world: MDP, findings: Sequence[Finding], rng: np.random.Generator) -> MDP:
    """`world`, perturbed wherever a finding that the model did not absorb applies."""
    tilts: dict[int, float] = {}
    for finding in findings:
        if finding["test"] == "reward-memory":
            shifts = REWARD_SHIFT * finding["effect"] * rng.normal(size=(len(world.actions), 1))
            terms = (*world.rewards.terms, Term((), shifts))
            world = replace(world, rewards=replace(world.rewards, terms=terms))
        elif not finding["handled"]:
            for x in map(world.space.position, finding["variables"]):
                tilts[x] = max(tilts.get(x, 0), TILT * max(finding["effect"], 0) ** 0.5)
    if not tilts:
        return world

    def tilted(cpd: CPD) -> CPD:
        if cpd.variable not in tilts:
            return cpd
        table = cpd.table * np.exp(tilts[cpd.variable] * rng.normal(size=cpd.table.shape[1]))
        return CPD(cpd.variable, cpd.parents, table / table.sum(axis=1, keepdims=True))

    cpds = tuple(tuple(map(tilted, network)) for network in world.model.cpds)
    return replace(world, model=replace(world.model, cpds=cpds))
