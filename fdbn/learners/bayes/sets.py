"""Sets for compiled code, as ascending arrays that are never changed, and structures of them.

A `Seating` is the compiled form of a structure: a list of (actions, parents). Seatings pass to and
from Python as rows of bytes: one row of bits per group, and an empty row after each seating.
"""

from typing import TypeAlias

import numpy as np

from fdbn.common.arrays import Ints
from fdbn.common.compiled import inner
from fdbn.learners.bayes.masks import Structure

Seating: TypeAlias = list[tuple[Ints, Ints]]


@inner
def has(items: Ints, item: int) -> bool:
    found = False
    for i in range(len(items)):
        found |= items[i] == item
    return found


@inner
def same(one: Ints, other: Ints) -> bool:
    equal = len(one) == len(other)
    for i in range(len(one) if equal else 0):
        equal &= one[i] == other[i]
    return equal


@inner
def toggled(items: Ints, item: int) -> Ints:
    """The set without `item` if it has it, and otherwise with it."""
    step = -1 if has(items, item) else 1
    new, below = np.empty(len(items) + step, np.int64), 0
    for i in range(len(items)):
        if items[i] != item:
            new[i + step * (items[i] > item)] = items[i]
            below += items[i] < item
    if step > 0:
        new[below] = item
    return new


@inner
def union(one: Ints, other: Ints) -> Ints:
    for i in range(len(other)):
        if not has(one, other[i]):
            one = toggled(one, other[i])
    return one


@inner
def minus(one: Ints, other: Ints) -> Ints:
    for i in range(len(other)):
        if has(one, other[i]):
            one = toggled(one, other[i])
    return one


@inner
def without(seating: Seating, action: int) -> tuple[Seating, Ints, Ints]:
    """The groups other than an action's, the rest of its own group, and that group's parents."""
    others, (left, parents) = [], seating[0]
    for group, theirs in seating:
        if has(group, action):
            left, parents = toggled(group, action), theirs
        else:
            others.append((group, theirs))
    return others, left, parents


def to_bytes(structure: Structure, actions: int, slots: int) -> Ints:
    width = (actions + slots + 7) // 8
    rows = (group | p << actions for group, p in (*structure.items(), (0, 0)))
    buffer = bytearray(b"".join(row.to_bytes(width, "little") for row in rows))
    return np.frombuffer(buffer, np.uint8).reshape(-1, width)


def from_bytes(rows: Ints, actions: int) -> list[Structure]:
    structures: list[Structure] = [{}]
    buffer, width, everyone = rows.tobytes(), rows.shape[1], (1 << actions) - 1
    for first in range(0, len(buffer) - width, width):
        if row := int.from_bytes(buffer[first : first + width], "little"):
            structures[-1][row & everyone] = row >> actions
        else:
            structures.append({})
    return structures


@inner
def pack(seatings: list[Seating], actions: int, slots: int) -> Ints:
    row = 0
    for seating in seatings:
        row += len(seating) + 1
    rows, row = np.zeros((row, (actions + slots + 7) // 8), np.uint8), 0
    for seating in seatings:
        for group, parents in seating:
            for i in range(len(group) + len(parents)):
                bit = group[i] if i < len(group) else actions + parents[i - len(group)]
                rows[row, bit >> 3] |= 1 << (bit & 7)
            row += 1
        row += 1
    return rows


@inner
def unpack(rows: Ints, actions: int) -> Seating:
    """The one seating in `rows`."""
    seating: Seating = []
    for row in range(len(rows) - 1):
        group = parents = np.empty(0, np.int64)
        for bit in range(8 * rows.shape[1]):
            if rows[row, bit >> 3] >> (bit & 7) & 1:
                if bit < actions:
                    group = toggled(group, bit)
                else:
                    parents = toggled(parents, bit - actions)
        seating.append((group, parents))
    return seating
