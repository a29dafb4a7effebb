"""Everything that is learned from the inputs before a policy is planned."""

from dataclasses import dataclass

import numpy as np

from fdbn.common.arrays import Ints
from fdbn.errors import InputError
from fdbn.learners import Learner
from fdbn.learners.rewards import RewardLearner
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import Policy
from fdbn.rewards import Rewards
from fdbn.space import MISSING
from spi.offline.empty_rewards import settled
from spi.offline.endings import reconciled
from spi.safety.behaviour import EstimatedBaseline
from spi.safety.logged import LoggedBehaviour

MAX_STARTS = 20_000
# Up to this many states, a baseline is checked for rows that it lacks.
CHECKED_STATES = 2**16


@dataclass(frozen=True, eq=False)
class Job:
    """`learned` holds the model that users get, the rewards and the log's start states.

    `logged` is set when the `baseline` is only an estimate. Gains are then measured against the
    logged decisions themselves, since a smoothed copy of a good baseline is worse than it.
    """

    log: Log
    discount: float
    learner: Learner
    rewards: RewardLearner
    learned: MDP
    baseline: Policy
    logged: LoggedBehaviour | None
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        log: Log,
        baseline: Policy | None,
        rewards: Rewards | None,
        learner: Learner,
        discount: float,
        seed: int,
    ) -> "Job":
        if rewards is None:
            log = settled(log)
        else:
            log, rewards = reconciled(log, rewards)
        rng = np.random.default_rng(seed)
        learner.start(log.space, log.actions)
        learner.update(log)
        payoffs = RewardLearner(log.space, log.actions, rewards)
        payoffs.update(log)
        learned = MDP(learner.model(), payoffs.mean(), start_states(log, rng))
        logged = None
        if baseline is None:
            baseline, logged = EstimatedBaseline.of(log), LoggedBehaviour.of(log, discount)
        else:
            _check_coverage(baseline, learned)
        return cls(log, discount, learner, payoffs, learned, baseline, logged, rng)

    @property
    def model(self) -> Model:
        return self.learned.model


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
