"""A near-optimal policy, by dynamic programming on a grid over the columns that matter."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np
from scipy import sparse

from domains.building_blocks import DISCOUNT
from domains.everyday.parts import Columns, EvenLuck, Luck, Move
from fdbn.common.arrays import Floats, Ints

Grid = Mapping[str, Sequence[float] | Floats | Ints]
DRAWS = 200
SWEEPS = 400


def action_values(
    grid: Grid,
    start: Callable[[Luck], Columns],
    move: Callable[[Columns, Ints, Luck], Move],
    actions: int,
    deadline: int | None,
) -> Floats:
    """Optimal values (step, cell, action). With no deadline there is one step."""
    points = [axis.ravel() for axis in np.meshgrid(*grid.values(), indexing="ij")]
    cells = len(points[0])
    average = sparse.kron(sparse.eye_array(cells), np.full((1, DRAWS), 1 / DRAWS), format="csr")
    rewards, moves = [], []
    for action in range(actions):
        luck = EvenLuck(cells, DRAWS)
        state = start(luck) | {n: p.repeat(DRAWS) for n, p in zip(grid, points, strict=True)}
        outcome = move(state | {"step": np.zeros(luck.size)}, np.full(luck.size, action), luck)
        rewards.append(average @ outcome.expected)
        going_on = average.multiply(np.logical_not(outcome.ended)).tocsr()
        moves.append(going_on @ interpolation(grid, state | outcome.changed))
    values, backwards = np.zeros(cells), []
    for _ in range(deadline or SWEEPS):
        backwards.append(np.transpose(rewards + DISCOUNT * np.array([m @ values for m in moves])))
        values = backwards[-1].max(axis=1)
    return np.array(backwards[::-1][: deadline or 1])


def interpolation(grid: Grid, state: Columns) -> sparse.csr_array:
    """The weights (episode, cell) that interpolate linearly between the grid's points."""
    sides = []
    for name, axis in grid.items():
        place = np.interp(state[name], axis, np.arange(len(axis)))
        low = np.minimum(place.astype(int), len(axis) - 2)
        sides.append([(low, 1 - (place - low)), (low + 1, place - low)])
    shape = [len(axis) for axis in grid.values()]
    corners = list(product(*sides))
    cells = np.transpose([np.ravel_multi_index([i for i, _ in c], shape) for c in corners])
    weights = np.transpose([np.prod([w for _, w in c], axis=0) for c in corners])
    rows = np.arange(len(cells) + 1) * len(corners)
    return sparse.csr_array((weights.ravel(), cells.ravel(), rows), (len(cells), np.prod(shape)))
