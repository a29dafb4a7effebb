"""Taxi: fetch a passenger and deliver them (Dietterich 1998), by Gymnasium's rules."""

from collections.abc import Callable
from functools import partial

import numpy as np

from domains.building_blocks import softmax_baseline
from fdbn.cpd import CPD
from fdbn.errors import InputError
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.rewards import Rewards, Term
from fdbn.space import Space

Cell = tuple[int, int]
ROW, COL, PASSENGER, DESTINATION, NEXT_ROW = range(5)
SIDE = 5
STOPS = ((0, 0), (0, 4), (4, 0), (4, 3))
ABOARD = len(STOPS)
# Cells with a wall on their east side.
WALLS = {(0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2)}
MOVES = {"south": (1, 0), "north": (-1, 0), "east": (0, 1), "west": (0, -1)}
SLIP = 0.1
SPACE = Space.of(
    {"row": range(SIDE), "col": range(SIDE), "passenger": range(5), "destination": range(4)}
)


def taxi(rain: bool = False, temperature: float = 2.0) -> MDP:
    """In `rain`, a move that is not blocked slips to either side with probability 0.1.

    Row and column then move together, so the next column depends on the next row.
    `temperature` is the baseline's.
    """
    if not isinstance(rain, bool):
        raise InputError(f"rain is {rain!r}. It must be true or false.")
    still = [CPD(x, (x,), np.eye(size)) for x, size in enumerate(SPACE.sizes)]
    drives = [(*_drive(move, rain, still), *still[PASSENGER:]) for move in MOVES.values()]
    carries = [
        (*still[:PASSENGER], _certain(PASSENGER, (ROW, COL, PASSENGER), rule), still[DESTINATION])
        for rule in (_pick_up, _drop_off)
    ]
    states = SPACE.states()
    passenger, destination = states[:, PASSENGER], states[:, DESTINATION]
    picked, dropped = (
        np.array([rule(*state) for state in states[:, :DESTINATION].tolist()])
        for rule in (_pick_up, _drop_off)
    )
    paid = np.full((len(MOVES) + 2, len(states)), -1.0)
    paid[-2, picked == passenger] = paid[-1, dropped == passenger] = -10
    delivered = np.zeros(paid.shape)
    delivered[-1] = (passenger == ABOARD) & (dropped == destination)
    paid[delivered == 1] = 20
    everything = tuple(range(len(SPACE)))
    return MDP(
        Model(SPACE, (*MOVES, "pickup", "dropoff"), (*drives, *carries)),
        Rewards((Term(everything, paid),), (Term(everything, delivered),)),
        states[(passenger != ABOARD) & (passenger != destination)],
        horizon=200,
        make_baseline=partial(softmax_baseline, temperature=temperature),
    )


def _pick_up(row: int, col: int, passenger: int) -> int:
    return ABOARD if passenger != ABOARD and STOPS[passenger] == (row, col) else passenger


def _drop_off(row: int, col: int, passenger: int) -> int:
    return STOPS.index((row, col)) if passenger == ABOARD and (row, col) in STOPS else passenger


def _moved(cell: Cell, move: Cell) -> Cell:
    row, col = cell[0] + move[0], cell[1] + move[1]
    walled = move[1] and (row, min(col, cell[1])) in WALLS
    return cell if walled or not (0 <= row < SIDE and 0 <= col < SIDE) else (row, col)


def _certain(variable: int, parents: tuple[int, ...], rule: Callable[..., int]) -> CPD:
    values = [rule(*row) for row in SPACE.combinations(parents).tolist()]
    return CPD(variable, parents, np.eye(SPACE.sizes[variable])[values])


def _drive(move: Cell, rain: bool, still: list[CPD]) -> tuple[CPD, CPD]:
    """The CPDs of the row and the column."""
    if not rain:
        if move[0]:
            return _certain(ROW, (ROW,), lambda row: _moved((row, 0), move)[0]), still[COL]
        return still[ROW], _certain(COL, (ROW, COL), lambda *cell: _moved(cell, move)[1])
    chances = {move: 1 - 2 * SLIP, (move[1], move[0]): SLIP, (-move[1], -move[0]): SLIP}
    joint = np.zeros((SIDE,) * 4)
    for row, col in np.ndindex(SIDE, SIDE):
        blocked = _moved((row, col), move) == (row, col)
        for way, chance in chances.items():
            joint[row, col, *_moved((row, col), move if blocked else way)] += chance
    rows = joint.sum(axis=3, keepdims=True)
    # Where the next row cannot occur, the column stays.
    stays = np.broadcast_to(np.eye(SIDE)[None, :, None, :], joint.shape).copy()
    columns = np.divide(joint, rows, out=stays, where=rows > 0)
    return (
        CPD(ROW, (ROW, COL), rows.reshape(-1, SIDE)),
        CPD(COL, (ROW, COL, NEXT_ROW), columns.reshape(-1, SIDE)),
    )
