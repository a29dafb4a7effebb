"""All that is learned from the inputs before any planning: a best guess, and draws around it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from fdbn import assumptions
from fdbn.assumptions.finding import Finding
from fdbn.common.arrays import Floats, Ints
from fdbn.errors import InputError
from fdbn.learners import Learner, Posterior
from fdbn.learners.regression import Expansion
from fdbn.learners.rewards import RewardLearner
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import Policy
from fdbn.reading import Inputs
from fdbn.rewards import Rewards
from fdbn.space import MISSING
from spi.beliefs.brakes import Brake, brakes_of
from spi.beliefs.decisions import Decisions
from spi.beliefs.empty_rewards import settled
from spi.beliefs.endings import reconciled
from spi.beliefs.estimated_baseline import EstimatedBaseline
from spi.beliefs.logged_visits import LoggedBehaviour, visited
from spi.beliefs.practice import Practice
from spi.beliefs.reward_causes import reward_causes
from spi.constraints import Constraint, Support
from spi.listed_states import ListedStates, listed_states
from spi.objective import Objective
from spi.restrictions import Guarded, Limits

# Up to this many labelled variables, fitted Q too heeds the scan for avoided conditions.
SCANNED = 16
MAX_STARTS = 20_000
SAMPLE_STATES = 5_000
# Up to this many states, a baseline is checked for rows that it lacks.
CHECKED_STATES = 2**16


class Supported(NamedTuple):
    """Where actions have `support`, by raw values, and `today`'s chances in the sample."""

    support: Support
    today: Floats


@dataclass(frozen=True, eq=False)
class Beliefs:
    """Each part is fitted when it is first needed. `given` is the user's baseline, if any."""

    log: Log
    objective: Objective
    learner: Learner
    given: Policy | None
    tables: Rewards | None
    limits: Limits
    rng: np.random.Generator
    _listed: dict[str, ListedStates | None] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        learner: Learner,
        objective: Objective,
        seed: int,
        never: Any = None,
        at_most: Any = None,
        deadlines: bool = True,
    ) -> "Beliefs":
        log, rewards = inputs.log, inputs.rewards
        log, rewards = (settled(log), None) if rewards is None else reconciled(log, rewards)
        objective, log = objective.of(log) if deadlines else (objective, log)
        return cls(
            log,
            objective,
            learner,
            inputs.baseline,
            rewards,
            Limits.of(never, at_most, log),
            np.random.default_rng(seed),
        )

    @cached_property
    def model(self) -> Model:
        """The networks that users get."""
        self.learner.start(self.log.space, self.log.actions)
        self.learner.update(self.log)
        return self.learner.model()

    @cached_property
    def rewards(self) -> RewardLearner:
        """Rewards and termination as tables."""
        log, learner = self.log, RewardLearner(self.log.space, self.log.actions, self.tables)
        learner.update(replace(log, terminated=self.objective.risks(log)))
        return learner

    @cached_property
    def learned(self) -> MDP:
        world = MDP(self.model, self.rewards.mean(), start_states(self.log, self.rng))
        if self.given is not None and not self.numeric:
            _check_coverage(self.given, world)
        return world

    @property
    def numeric(self) -> bool:
        """Whether the networks see only the bins of some number."""
        return any(variable.edges is not None for variable in self.log.space.variables)

    def guarded(self, policy: Policy) -> Policy:
        """`policy`, made to keep the user's bans even where it has no answer."""
        uses = np.bincount(self.log.action, minlength=len(self.log.actions)).astype(float)
        return Guarded(policy, self.limits, uses) if self.limits.never else policy

    @cached_property
    def sample(self) -> Decisions:
        return Decisions.of(self.log, self.objective, self.tables)

    @cached_property
    def expansion(self) -> Expansion:
        """The features of the state and, under a deadline, of the time."""
        ordered = [v.numbers is not None for v in self.log.space.variables]
        ordered += [True] * self.objective.timed
        logged = self.sample.before
        return Expansion.of(logged.table(len(ordered)), ordered)

    @cached_property
    def practice(self) -> Supported:
        log, sample, real = self.log, self.sample, slice(self.sample.real)
        if self.given:
            today = self.given.at(sample.situations)
            return Supported(Support.of(self.given, today[real], sample.action[real]), today)
        avoided = None if self.numeric or len(log.space) > SCANNED else self.support
        return Supported(*Practice.of(log.space, log.actions, sample, self.expansion, avoided))

    @cached_property
    def brakes(self) -> tuple[Brake, ...]:
        """None under a deadline, which stops a number about where it stopped in the log."""
        if self.objective.horizon:
            return ()
        return brakes_of(self.sample, self.log.space, len(self.log.actions))

    @cached_property
    def support(self) -> Constraint:
        """Where actions are supported, by labels."""
        return self.practice.support if self.given else EstimatedBaseline.of(self.log)

    @property
    def baseline(self) -> Policy:
        """The given baseline, or else an estimate of it by labels, for the networks."""
        return self.given or self.support.baseline

    @cached_property
    def logged(self) -> LoggedBehaviour | None:
        """What gains are measured against if no baseline was given.

        The estimate will not do, since a smoothed copy of a good baseline is worse than it.
        """
        return None if self.given else LoggedBehaviour.of(self.sample, self.log.space)

    @cached_property
    def findings(self) -> list[Finding]:
        """The failed tests of the model."""
        late = [] if self.numeric else self.rewards.check(self.log)
        return assumptions.check(self.log, self.model) + late

    @cached_property
    def trusted(self) -> bool:
        """Whether the networks saw all that the log holds, and passed their tests."""
        if self.numeric or not all(finding["handled"] for finding in self.findings):
            return False
        if self.tables is None and self._crowded():
            return False
        return not (
            self.objective.timed and any(self.log.clock.name in s for s in self.reward_causes)
        )

    def _crowded(self) -> bool:
        """Whether episodes differ in a way that would pass for the effect of their actions."""
        sample = self.sample
        slots = np.hstack([sample.before.codes, sample.situations.codes[sample.after]])
        paid = self.rewards.mean().paid(self.log.space, slots.clip(0), sample.action)
        surprise = np.nan_to_num(sample.reward + sample.offset - paid) * (sample.going > 0)
        return (
            surprise.std() > 0.05 * np.nanstd(sample.reward)
            and sample.crowding(surprise * sample.leaning) > 1
        )

    @cached_property
    def reward_causes(self) -> list[list[str]]:
        """The sets of columns that the reward is shown to depend on. The step may be one."""
        if self.tables or not (self.numeric or self.objective.timed):
            return self.rewards.causes()
        return reward_causes(self.log, self.objective.timed)

    @cached_property
    def state_visits(self) -> tuple[Ints, Floats]:
        """A sample of the logged states, and the baseline's discounted visits (state, action)."""
        if self.logged:
            visits = self.logged.visits(len(self.log.actions))
            every = slice(None, None, len(visits) // SAMPLE_STATES + 1)
            scale = visits.sum() / max(visits[every].sum(), 1e-300)
            return self.logged.states[every], visits[every] * scale
        states, share = visited(self.log, SAMPLE_STATES)
        visits = share * (
            self.sample.weight.sum()
            if self.objective.horizon
            else self.objective.lifetime(self.log.terminated)
        )
        return states, visits[:, None] * self.baseline(states)

    @cached_property
    def mean(self) -> MDP:
        """The world to plan in."""
        return replace(self.learned, model=cast(Posterior, self.learner).mean())

    def listed(self, planner: str = "auto") -> ListedStates | None:
        """The states on which draws are solved, or None if they must be simulated."""
        if planner not in self._listed:
            parts = self.learned, self.mean, self.log, planner, self.objective.horizon
            self._listed[planner] = listed_states(*parts)
        return self._listed[planner]

    def draw(self, rng: np.random.Generator) -> MDP:
        """A world that the log cannot rule out."""
        starts = rng.choice(self.learned.starts, len(self.learned.starts))
        return MDP(cast(Posterior, self.learner).draw(rng), self.rewards.draw(rng), starts)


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
