"""Random factored worlds, for testing a method on problems that it was not tuned to."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from domains.building_blocks import at_least, graded_baseline
from fdbn.common.settings import number
from fdbn.cpd import CPD, table_shape
from fdbn.errors import InputError
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space


def random_world(
    variables: int = 7,
    actions: int = 4,
    shared: bool = True,
    quality: float = 0.5,
    seed: int = 0,
    values: int | Sequence[int] = 2,
    parents: Sequence[int] = (1, 3),
    concentration: float = 0.5,
) -> MDP:
    """A world with random parents and rows.

    With `shared`, actions start from the same CPDs and each redraws two; otherwise all.
    `values` is a number per variable or a (least, most) range, and `parents` such a range. Rows
    are Dirichlet with `concentration`. The baseline's value stands `quality` of the way from the
    uniform policy's to the optimum.
    """
    least, most = values if isinstance(values, Sequence) else (values, values)
    at_least(1, variables=variables, actions=actions)
    at_least(2, values=least)
    at_least(0, seed=seed)
    if not 0 <= quality < 1:
        raise InputError(f"quality is {quality}. It must be at least 0 and below 1.")
    number("concentration", concentration, positive=True)
    rng = np.random.default_rng(seed)
    space = Space.of({f"x{i}": range(rng.integers(least, most + 1)) for i in range(variables)})

    def draw(x: int) -> CPD:
        count = min(int(rng.integers(parents[0], parents[1] + 1)), variables)
        chosen = tuple(sorted(rng.choice(variables, count, replace=False).tolist()))
        rows, size = table_shape(space, x, chosen)
        return CPD(x, chosen, rng.dirichlet(np.full(size, concentration), rows))

    common = [draw(x) for x in range(variables)]
    cpds = []
    for _ in range(actions):
        own = rng.permutation(variables)[: 2 if shared else variables]
        cpds.append(tuple(draw(x) if x in own else common[x] for x in range(variables)))
    worth = [
        Term((x,), rng.normal() * np.linspace(0, 1, size)[None])
        for x, size in enumerate(space.sizes)
    ]
    cost = Term((), -0.1 * rng.random((actions, 1)))
    return MDP(
        Model(space, tuple(f"a{a}" for a in range(actions)), tuple(cpds)),
        Rewards((*worth, cost)),
        np.zeros((1, variables), dtype=CODE),
        make_baseline=partial(graded_baseline, quality=quality),
    )
