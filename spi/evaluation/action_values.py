"""A policy's action values, by regression of r + γ·V(s′) on the episodes outside one fold.

With no deadline the weights are the fixed point of that regression (least-squares temporal
differences). Under a deadline it runs backwards in time. Each step is then fitted on the rows of
all steps, and corrected by whatever its own rows show to be different.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.learners.regression import Selection, Surface, regress, select, with_pairs
from fdbn.learners.regression.expansion import rows_of
from fdbn.policy import completed
from spi.evaluation.outcomes import Outcomes

# The chances (situation, action) of a policy at a time, given the action values found for it.
Choice = Callable[[int, Surface], Floats]

ROUNDS, PAIRING_ROUNDS = 5, (1, 3)
STRETCH = 4
# Further than this from a deadline, the choices no longer change.
STAGES = 40
PAIRING_STAGES = (0, 1, 3, 7, 15)
# Prior log odds against any one way in which a step differs from the others.
ALIKE = 3.0


@dataclass(frozen=True, eq=False)
class Values:
    """A policy's `chances` and `q` (situation, action), fitted without the `held` decisions.

    `surfaces` are Q with no time left after the decision, with one step left, and so on.
    """

    held: Bools
    chances: Floats
    q: Floats
    surfaces: list[Surface]


def fixed_point(
    usual: Floats, change: Floats, start: Floats, discount: float, most: float
) -> Floats:
    """The x with x = start + (usual + change)·x, where `usual` is the step of today's practice.

    A projection can make a stable process seem to explode where the data are thin. So the policy's
    `change` is damped until it stretches nothing more than `most` times as far as `usual` does.
    """
    usual = usual * min(1, discount / max(np.abs(np.linalg.eigvals(usual)).max(), 1e-300))
    solved = np.linalg.solve(np.eye(len(start)) - usual, np.column_stack([start, change]))
    growth, limit = np.linalg.eigvals(solved[:, 1:]).real.max(), 1 - 1 / most
    return np.linalg.solve(
        np.eye(len(start)) - solved[:, 1:] * limit / max(growth, limit), solved[:, 0]
    )


class ValueFit:
    """One fold's regression. Each run sets out from the groups that the last one found."""

    def __init__(self, outcomes: Outcomes, held: Bools, rng: np.random.Generator) -> None:
        self.outcomes, self.sample, self.held, self.rng = outcomes, outcomes.sample, held, rng
        self.rows = np.flatnonzero((~held & ~np.isnan(self.sample.reward))[: self.sample.real])
        self.paid = regress(
            outcomes.design(self.rows, outcomes.worth), self.sample.reward[self.rows], outcomes.kept
        )
        self._found: list[Selection] = []

    def run(self, choice: Choice, price: Floats | None = None) -> Values:
        """The values of following `choice`, if each action costs its `price` (action,) as well."""
        reward = self.sample.reward - (0 if price is None else price[self.sample.action])
        if self.outcomes.objective.horizon:
            return self._backwards(choice, reward, self.outcomes.objective.horizon)
        return self._stationary(choice, reward[self.rows])

    def _surface(self, found: Selection, weights: Floats | None = None) -> Surface:
        return found.surface(self.rng, weights).take(self.outcomes.kind)

    def _stationary(self, choice: Choice, reward: Floats) -> Values:
        outcomes = self.outcomes
        going = self.sample.going[self.rows]
        after = self.sample.after[self.rows]
        [found], first = self._found or [self.paid], (ROUNDS - 1) * bool(self._found)
        for round_ in range(first, ROUNDS + 1):
            surface = self._surface(found)
            # The first values are those of today's practice, which need no extrapolation.
            chances = choice(0, surface) * (round_ > 0)
            q = self._solved(found, chances, reward)(outcomes.features)
            if round_ < ROUNDS:
                target = reward + going * outcomes.values(chances, q)[after]
                found = select(found.design, target, outcomes.kept, found)
                found = (
                    with_pairs(found, target, outcomes.kept) if round_ in PAIRING_ROUNDS else found
                )
        self._found = [found]
        return Values(self.held, chances, q, [surface])

    def _solved(self, found: Selection, chances: Floats, reward: Floats) -> Surface:
        outcomes, design, after = self.outcomes, found.design, self.sample.after[self.rows]
        going, chosen = self.sample.going[self.rows, None], found.chosen
        kinds = np.eye(design.actions)[outcomes.kind]
        prior = np.array([found.variances.get(g, 0) for g in design.groups]) @ design.members
        ridge = np.r_[1e-9, found.noise / prior[chosen[1:]]]
        inverse = np.linalg.inv(design.gram(chosen)[:, chosen] + np.diag(ridge))

        def step(mix: Floats) -> Floats:
            if not mix.any():
                return 0 * inverse
            later = design.columns(chosen, self._following, going * mix[after] @ kinds)
            return inverse @ design.crossed(chosen, later)

        usual, change = step(outcomes.done), step(completed(chances, outcomes.done) - outcomes.done)
        start = inverse @ design.moments(reward)[chosen]
        return self._surface(
            found, fixed_point(usual, change, start, outcomes.objective.factor, STRETCH)
        )

    @cached_property
    def _following(self) -> Floats:
        return rows_of(self.outcomes.features, self.sample.after[self.rows])

    def _backwards(self, choice: Choice, reward: Floats, horizon: int) -> Values:
        outcomes, sample, time = self.outcomes, self.sample, self.sample.situations.time
        chances, q = np.zeros((2, *outcomes.done.shape))
        values: Floats = np.zeros(len(time))
        rows, found, surfaces = self.rows, self.paid, []
        earlier, self._found = self._found, []
        for left in range(min(horizon, STAGES)):
            start, now = earlier[left] if earlier else found, horizon - 1 - left
            design = start.design
            if left == 1:  # The last step's rows do not show what would have followed.
                early = np.flatnonzero(time[rows] <= now)
                design, rows = design if earlier else design.take(early), rows[early]
            target = reward[rows] + sample.going[rows] * values[sample.after[rows]]
            found = select(design, target, outcomes.kept, start)
            if left in PAIRING_STAGES[1:] and not earlier:
                found = with_pairs(found, target, outcomes.kept)
            self._found.append(found)
            surface, own = self._surface(found), np.flatnonzero(time[rows] == now)
            if 0 < len(own) < len(rows):
                surface = Surface.sum([surface, self._difference(found, target, own, left)])
            surfaces.append(surface)
            choices, worth = choice(now, surface), surface(outcomes.features)
            values, here = outcomes.values(choices, worth), time <= now
            chances[here], q[here] = choices[here], worth[here]
        if horizon > STAGES:
            q += self._levels(reward, outcomes.values(chances, q), q, horizon - STAGES)[time, None]
        return Values(self.held, chances, q, surfaces)

    def _difference(self, found: Selection, target: Floats, own: Ints, left: int) -> Surface:
        """What the `own` rows of one step add to the fit of all steps."""
        design = found.design.take(own)
        residual = (
            target[own] - found.surface()(design.features)[np.arange(len(own)), design.action]
        )
        extra = select(design, residual, surcharge=ALIKE)
        if len(extra.variances) > 1 and (left in PAIRING_STAGES or not left % 8):
            extra = with_pairs(extra, residual)
        return self._surface(extra)

    def _levels(self, reward: Floats, values: Floats, q: Floats, early: int) -> Floats:
        """What to add (time,) to the values of the `early` steps, which share one surface."""
        sample, rows = self.sample, self.rows
        time, going = sample.situations.time[rows], sample.going[rows]
        error = reward[rows] + going * values[sample.after[rows]] - q[rows, sample.action[rows]]
        sums = [np.bincount(time, x, early + STAGES) for x in (None, error, going)]
        levels = np.zeros(early + STAGES)
        for now in reversed(range(early)):
            levels[now] = (sums[1][now] + sums[2][now] * levels[now + 1]) / max(sums[0][now], 1)
        return levels
