"""All that is learned from the inputs before any planning: a best guess, and draws around it."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from fdbn import assumptions
from fdbn.assumptions.finding import Finding
from fdbn.common.arrays import Floats, Ints
from fdbn.errors import InputError
from fdbn.learners import Learner, Posterior
from fdbn.learners.rewards import RewardLearner
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import Policy
from fdbn.reading import Inputs
from fdbn.space import MISSING
from spi.beliefs.empty_rewards import settled
from spi.beliefs.endings import reconciled
from spi.beliefs.estimated_baseline import EstimatedBaseline
from spi.beliefs.logged_visits import LoggedBehaviour, visited
from spi.beliefs.misfit import loosened
from spi.constraints import Constraint, GivenSupport
from spi.objective import Objective

MAX_STARTS = 20_000
SAMPLE_STATES = 5_000
# Up to this many states, a baseline is checked for rows that it lacks.
CHECKED_STATES = 2**16


@dataclass(frozen=True, eq=False)
class Beliefs:
    """`learned` holds the model that users get, the rewards and the log's start states.

    `given` is the baseline if the user gave one.
    """

    log: Log
    objective: Objective
    learner: Learner
    rewards: RewardLearner
    learned: MDP
    given: Policy | None

    @classmethod
    def of(
        cls, inputs: Inputs, learner: Learner, objective: Objective, rng: np.random.Generator
    ) -> "Beliefs":
        log, rewards = inputs.log, inputs.rewards
        log, rewards = (settled(log), None) if rewards is None else reconciled(log, rewards)
        learner.start(log.space, log.actions)
        learner.update(log)
        payoffs = RewardLearner(log.space, log.actions, rewards)
        payoffs.update(log)
        learned = MDP(learner.model(), payoffs.mean(), start_states(log, rng))
        if inputs.baseline is not None:
            _check_coverage(inputs.baseline, learned)
        return cls(log, objective, learner, payoffs, learned, inputs.baseline)

    @property
    def model(self) -> Model:
        return self.learned.model

    @cached_property
    def support(self) -> Constraint:
        if self.given is None:
            return EstimatedBaseline.of(self.log)
        return GivenSupport.of(self.log, self.given)

    @property
    def baseline(self) -> Policy:
        """The given baseline, or else an estimate of it."""
        return self.given or self.support.baseline

    @cached_property
    def logged(self) -> LoggedBehaviour | None:
        """What gains are measured against if no baseline was given.

        The estimate will not do, since a smoothed copy of a good baseline is worse than it.
        """
        return None if self.given else LoggedBehaviour.of(self.log, self.objective)

    @cached_property
    def findings(self) -> list[Finding]:
        """The failed tests of the model."""
        return assumptions.check(self.log, self.model) + self.rewards.check(self.log)

    @cached_property
    def decisions(self) -> tuple[Ints, Floats]:
        """A sample of the logged states, and the baseline's discounted visits (state, action)."""
        if self.logged:
            visits = self.logged.visits(len(self.log.actions))
            every = slice(None, None, len(visits) // SAMPLE_STATES + 1)
            scale = visits.sum() / max(visits[every].sum(), 1e-300)
            return self.logged.states[every], visits[every] * scale
        states, share = visited(self.log, SAMPLE_STATES)
        visits = share * self.objective.lifetime(self.log.terminated)
        return states, visits[:, None] * self.baseline(states)

    @cached_property
    def mean(self) -> MDP:
        """The world to plan in."""
        return MDP(cast(Posterior, self.learner).mean(), self.learned.rewards, self.learned.starts)

    def draw(self, rng: np.random.Generator) -> MDP:
        """A world that the log cannot rule out."""
        starts = rng.choice(self.learned.starts, len(self.learned.starts))
        world = MDP(cast(Posterior, self.learner).draw(rng), self.rewards.draw(rng), starts)
        return loosened(world, self.findings, rng)


def start_states(log: Log, rng: np.random.Generator) -> Ints:
    """The log's start states. An empty cell takes its value from another start, or another row."""
    starts = log.starts
    starts = rng.choice(starts, MAX_STARTS) if len(starts) > MAX_STARTS else starts.copy()
    for x in np.flatnonzero((starts == MISSING).any(axis=0)):
        gaps = starts[:, x] == MISSING
        seen = log.state[:, x] if gaps.all() else starts[:, x]
        seen = seen[seen != MISSING]
        starts[gaps, x] = rng.choice(seen, gaps.sum()) if len(seen) else 0
    return starts


def _check_coverage(baseline: Policy, world: MDP) -> None:
    """Refuse a baseline that lists most states, yet lacks one that the process can be in.

    A table that lists fewer is taken to list the states that exist.
    """
    space = world.space
    if space.size > CHECKED_STATES or not 0.5 < baseline.covers(space.states()).mean() < 1:
        return
    problem = world.tabular
    visits = problem.visits(baseline(problem.states), 0.9)
    lacking = np.where(baseline.covers(problem.states), 0, visits)
    if lacking.max() > 1e-9:
        raise InputError(
            f"The baseline has no row for {space.describe(problem.states[lacking.argmax()])}, "
            "which the process can reach. Add that row to the baseline."
        )
