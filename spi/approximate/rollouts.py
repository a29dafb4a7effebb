"""Values by simulation, with most of the noise taken out.

The *arms* of a *lane* follow different policies with the same random numbers. An arm's value is
V̂(s₀) + Σ γᵗ·δₜ, where δ = r + γ·V̂(s′) − V̂(s). Two terms whose mean is zero are subtracted from δ:
how lucky the action was, by Q̂, and how lucky the next state was. So the estimate is unbiased in any
world, however poor V̂ is. A good V̂ only makes it precise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Floats, Ints, choose
from fdbn.mdp import MDP
from fdbn.operators.sampling import Sampler, Tables
from fdbn.policy import Policy
from fdbn.rewards import Term
from fdbn.space import CODE
from spi.approximate.basis import ONES, first_values, indicators
from spi.approximate.fitting import StateSample
from spi.approximate.lookahead import ActionValues
from spi.approximate.policy import BATCH_STATES, LookaheadPolicy

# Simulation stops when this much of the discount is left. The last steps stand in for the rest.
TAIL = 0.05
MAX_HORIZON = 3000
# In a space this small, each policy is computed once for all states.
LISTED_CELLS = 2**19
LUCK_STATES = 10_000


class _Stepper:
    """One world, compiled."""

    def __init__(self, world: MDP) -> None:
        self.space, n = world.space, len(world.space)
        self._sampler = Sampler(world.model)
        self._terms = len(world.rewards.terms)
        sizes = (*self.space.sizes, *self.space.sizes, len(world.actions))

        def by_slots(term: Term) -> tuple[Sequence[int], Floats]:
            return (2 * n, *term.slots) if len(term.table) > 1 else term.slots, term.table.reshape(
                -1, 1
            )

        self._tables = Tables(sizes, [*map(by_slots, (*world.rewards.terms, *world.rewards.ends))])
        firsts = first_values(self.space)
        self._values = firsts[-1]
        leaders = {s - n for g in world.model.groups for cpd in g for s in cpd.parents if s >= n}
        self._leading = [v for x in leaders for v in range(firsts[x], firsts[x + 1])]

    def __call__(
        self, states: Ints, actions: Ints, points: Floats
    ) -> tuple[Ints, Floats, Floats, Floats, Floats]:
        """Next states, rewards, chances of going on, and next states as drawn and as chances."""
        used = np.empty((len(states), self._values + 1))
        slots = self._sampler.step(states, actions, points, used)
        following = slots[:, len(self.space) :]
        cells = self._tables.at(np.vstack([slots.T, actions], dtype=CODE))
        known, chances = indicators(self.space, following), used.T.copy()
        # Given the variables that others follow within the slice, the rest are independent.
        chances[self._leading], chances[ONES] = known[self._leading], 1
        paid, going = cells[: self._terms].sum(axis=0), (1 - cells[self._terms :]).prod(axis=0)
        return following, paid, going, known, chances


@dataclass(frozen=True, eq=False)
class Lanes:
    """The `values` (arm, lane), and the `steps` that they took per arm."""

    values: Floats
    steps: int


class Rollouts:
    """Simulates policies in any world near the one in which `policy` was fitted on `sample`."""

    def __init__(
        self, world: MDP, policy: LookaheadPolicy, sample: StateSample, rng: np.random.Generator
    ) -> None:
        self.q: ActionValues = policy.q
        basis, discount = self.q.basis, self.q.discount
        self.horizon = min(math.ceil(math.log(TAIL) / math.log(max(discount, TAIL))), MAX_HORIZON)
        self._value = basis.combined(self.q.weights)
        self._listed: dict[Policy | None, Floats] = {}

        # Luck is the next state's value, plus what rewards and termination there add to it.
        states = sample.states[rng.choice(len(sample.shares), LUCK_STATES, p=sample.shares)]
        actions = choose(policy(states), rng)
        _, paid, going, known, chances = _Stepper(world)(states, actions, rng.random(states.shape))
        surprise, luck = basis.expected(known) - basis.expected(chances), discount * self.q.weights
        rest = paid + discount * going * self._value(known)[0] - luck @ surprise
        rest -= self.q(states)[np.arange(len(states)), actions]
        gram = surprise @ surprise.T + np.eye(len(basis))
        self._luck = basis.combined(luck + np.linalg.solve(gram, surprise @ rest))

    def decide(self, policies: Sequence[Policy], states: Ints) -> tuple[Floats, Floats]:
        """The probabilities and Q̂, both (arm, lane, action), at `states` (arm, lane, variable)."""
        space, flat = self.q.model.space, states.reshape(-1, states.shape[2])
        if space.size * len(self.q.model.actions) <= LISTED_CELLS:
            for policy in {None, *policies} - set(self._listed):
                self._listed[policy] = (policy or self.q)(space.states())
            rows = space.index(flat).reshape(states.shape[:2])
            chances = [self._listed[p][own] for p, own in zip(policies, rows, strict=True)]
            return np.array(chances), self._listed[None][rows]
        q = self.q(flat).reshape(*states.shape[:2], -1)
        chances = [
            p.from_q(own, values) if isinstance(p, LookaheadPolicy) and p.q is self.q else p(own)
            for p, own, values in zip(policies, states, q, strict=True)
        ]
        return np.array(chances), q

    def run(
        self,
        world: MDP,
        policies: Sequence[Policy],
        starts: Ints,
        rng: np.random.Generator,
        forced: Ints | None = None,
    ) -> Lanes:
        """One arm per policy, and one lane per row of `starts`.

        With `forced` actions (lane,), all arms follow one policy but the last opens with those,
        and gives up their advantage by Q̂. A lane then stops once its arms have met, so only the
        differences between arms have a meaning.
        """
        stepper, discount = _Stepper(world), self.q.discount
        arms, n = len(policies), starts.shape[1]
        states, lanes = np.tile(starts, (arms, 1, 1)), np.arange(len(starts))
        worth = np.tile(self._value(indicators(world.space, starts)), (arms, 1))
        values, alive, late = worth.copy(), np.ones(worth.shape, dtype=bool), np.zeros(worth.shape)
        steps, late_steps, lasting = 0, math.ceil(self.horizon / 4), []
        for step in range(self.horizon):
            chances, q = self.decide(policies, states)
            points = rng.random((len(lanes), n + 2))
            actions = _pick(chances, points[:, n])
            if forced is not None and step == 0:
                actions[-1] = forced
            taken = np.take_along_axis(q, actions[..., None], axis=2)[..., 0]
            following, paid, going, known, expected = stepper(
                states.reshape(-1, n), actions.ravel(), np.tile(points[:, :n], (arms, 1))
            )
            ahead = self._value(known)[0]
            gain = paid + discount * going * ahead - self._luck(known)[0] + self._luck(expected)[0]
            error = gain.reshape(arms, -1) - worth - taken + np.einsum("ila,ila->il", chances, q)
            error *= alive
            values[:, lanes] += discount**step * error
            going = going.reshape(arms, -1)
            if step >= self.horizon - late_steps:
                late[:, lanes] += error / late_steps
                lasting.append(going[alive].mean())
            steps += len(lanes)
            states, worth = following.reshape(arms, -1, n), ahead.reshape(arms, -1)
            alive &= points[:, n + 1] < going
            kept = alive.any(axis=0)
            if forced is not None:
                kept &= ~(alive.all(axis=0) & (states == states[0]).all(axis=(0, 2)))
            if not kept.all():
                lanes = lanes[kept]
                states = states[:, kept]
                worth = worth[:, kept]
                alive = alive[:, kept]
            if not len(lanes):
                return Lanes(values, steps)
        remaining = discount**self.horizon / (1 - discount * np.mean(lasting))
        values[:, lanes] += remaining * late[:, lanes] * alive
        return Lanes(values, steps)

    def centred(self, run: Lanes, starts: Ints, world: MDP) -> Floats:
        """A run's values without the luck of drawing its `starts` from the world's."""

        def worth(states: Ints) -> Floats:
            batches = np.array_split(states, len(states) // BATCH_STATES + 1)
            return np.hstack([self._value(indicators(world.space, b))[0] for b in batches])

        return run.values - worth(starts) + worth(world.starts).mean()


def _pick(chances: Floats, points: Floats) -> Ints:
    """The actions (arm, lane) that the lanes' uniform `points` select."""
    cumulative = chances.cumsum(axis=2)
    return (cumulative[..., :-1] <= (points * cumulative[..., -1])[..., None]).sum(axis=2)
