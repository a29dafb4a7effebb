"""Random worlds of numbers with known arcs, some of them curved, for studies of structure."""

from typing import NamedTuple

import numpy as np

from domains.building_blocks import at_least
from domains.everyday.parts import Columns, Luck, Move
from domains.everyday.process import Process
from fdbn.common.arrays import Floats, Ints
from fdbn.common.settings import number

# The line, and then bounded curves with about its spread.
SHAPES = (
    lambda x: x,
    lambda x: 1.6 * (np.minimum(np.abs(x), 3) - 0.9),
    lambda x: 1.4 * np.sin(2 * x),
    lambda x: 3 * np.exp(-(x**2)) - 1.6,
    lambda x: 1.3 * np.tanh(3 * x),
)
BURN_IN = 30


class Cause(NamedTuple):
    """`slot` is a variable now or, past the last of those, one step later."""

    slot: int
    shape: int
    weight: float


class Curves(Process):
    """Each number is a sum of its own last value, `parents` others' effects and Gaussian noise.

    A share of those effects are `curved`. Each has a weight from `weakest` to 0.4, and `same_slice`
    more come from within the step. Every action but the first shifts one number and gives another
    a new parent. The reward is minus the mean square of the next numbers.
    """

    episodes, horizon, deadline = 20, 50, False

    def __init__(
        self,
        variables: int = 10,
        parents: int = 2,
        curved: float = 1 / 3,
        weakest: float = 0.15,
        same_slice: int = 0,
        actions: int = 1,
        seed: int = 0,
    ) -> None:
        at_least(0, parents=parents, same_slice=same_slice, seed=seed)
        at_least(max(parents + 2, same_slice + 1), variables=variables)
        at_least(1, actions=actions)
        number("curved", curved, most=1)
        number("weakest", weakest, most=0.4)
        rng, n = np.random.default_rng(seed), variables
        self.names = [f"x{x}" for x in range(n)]
        self.actions = tuple(f"a{a}" for a in range(actions)) if actions > 1 else ("step",)

        def cause(slot: int) -> Cause:
            shape = int(rng.integers(1, len(SHAPES))) if rng.random() < curved else 0
            return Cause(int(slot), shape, rng.choice([-1, 1]) * rng.uniform(weakest, 0.4))

        others = [rng.permutation(np.delete(np.arange(n), x)) for x in range(n)]
        own = [Cause(x, 0, rng.uniform(0.2, 0.5)) for x in range(n)]
        common = [[own[x], *map(cause, others[x][:parents])] for x in range(n)]
        self.order = rng.permutation(n)
        for place in rng.choice(np.arange(1, n), same_slice, replace=False):
            common[self.order[place]].append(cause(n + rng.choice(self.order[:place])))
        self.causes, self.shifts = [common], np.zeros((actions, n))
        for action in range(1, actions):
            shifted, rewired = rng.choice(n, 2, replace=False)
            self.shifts[action, shifted] = rng.choice([-0.6, 0.6])
            extra = cause(others[rewired][parents])
            self.causes.append([[*c, extra] if x == rewired else c for x, c in enumerate(common)])
        # Only lines can make the process explode, so they are damped until they cannot.
        lines = np.zeros((n, n))
        for network in self.causes:
            for x, causes in enumerate(network):
                for slot, shape, weight in causes:
                    lines[x, slot % n] = max(lines[x, slot % n], abs(weight) * (not shape))
        self.damping = min(1, 0.95 / np.abs(np.linalg.eigvals(lines)).max())

    def __repr__(self) -> str:
        return f"<Curves: {len(self.names)} numbers, {len(self.actions)} actions>"

    def structure(self) -> dict[str, dict[str, list[str]]]:
        """The true parents, as `Model.structure` gives them."""
        slots = [*self.names, *(f"next_{name}" for name in self.names)]
        return {
            action: {
                name: [slots[cause.slot] for cause in sorted(causes)]
                for name, causes in zip(self.names, network, strict=True)
            }
            for action, network in zip(self.actions, self.causes, strict=True)
        }

    def start(self, luck: Luck) -> Columns:
        state = {name: luck.normal() for name in self.names}
        for _ in range(BURN_IN):
            state = self.move(state, np.zeros(luck.size, dtype=int), luck).changed
        return state

    def move(self, state: Columns, action: Ints, luck: Luck) -> Move:
        after = self._next(state, action, np.array([luck.normal() for _ in self.names]))
        reward = -(after**2).mean(axis=0)
        return Move(dict(zip(self.names, after, strict=True)), reward, reward)

    def ideal(self, state: Columns) -> Ints:
        """The action that is best for the next step, noise aside."""
        rows, calm = len(state["x0"]), np.zeros((len(self.names), 1))
        after = [self._next(state, np.full(rows, a), calm) for a in range(len(self.actions))]
        return np.square(after).sum(axis=1).argmin(axis=0)

    def _next(self, state: Columns, action: Ints, noise: Floats) -> Floats:
        n = len(self.names)
        slots = np.concatenate(
            [[state[name] for name in self.names], self.shifts[action].T + noise]
        )
        for x in self.order:
            for code, network in enumerate(self.causes):
                for slot, shape, weight in network[x]:
                    effect = weight * SHAPES[shape](slots[slot]) * (1 if shape else self.damping)
                    slots[n + x] += effect * (action == code)
        return slots[n:]
