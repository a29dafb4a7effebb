"""Idle columns: measurements that are logged and matter to nothing."""

from domains.everyday.parts import Columns, Luck, rounded

# Mean, spread, memory from one step to the next (1 for a fixed trait), and decimals.
IDLE = {
    "height": (170, 9, 1, 0),
    "pulse": (78, 11, 0.6, 0),
    "temperature": (37.1, 0.5, 0.5, 1),
    "sodium": (139, 3, 0.8, 1),
    "glucose": (6.1, 1.1, 0.3, 2),
    "sleep": (7, 1, 0.2, 1),
    "humidity": (55, 9, 0.7, 0),
    "ambient": (18, 5, 0.8, 1),
    "voltage": (400, 4, 0, 1),
    "flow": (1250, 140, 0.5, 0),
    "acidity": (7.2, 0.3, 0.4, 2),
    "income": (42000, 8000, 1, 0),
    "distance": (14, 3, 1, 1),
    "usage": (310, 60, 0.7, 1),
    "visits": (60, 12, 0.3, 0),
    "rating": (3.6, 0.3, 0.9, 2),
}


def first_idle(names: tuple[str, ...], luck: Luck) -> Columns:
    return {n: rounded(IDLE[n][0] + IDLE[n][1] * luck.normal(), IDLE[n][3]) for n in names}


def next_idle(names: tuple[str, ...], state: Columns, luck: Luck) -> Columns:
    changing = (n for n in names if IDLE[n][2] < 1)
    return {n: rounded(luck.wander(state[n], *IDLE[n][:3]), IDLE[n][3]) for n in changing}
