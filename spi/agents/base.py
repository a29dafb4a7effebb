"""What every agent does: turn labels into codes, keep its experience, and act on a plan."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from fdbn.bellman import TIE
from fdbn.common.arrays import Floats, Ints, Seed
from fdbn.common.registry import resolve, settings_of
from fdbn.environments import Step, seed_number
from fdbn.errors import unknown
from fdbn.experience import Experience
from fdbn.learners import LEARNERS, make_learner
from fdbn.learners.rewards import RewardLearner
from fdbn.log import Log
from fdbn.model import Model
from fdbn.rewards import Rewards
from fdbn.space import Space, Variable
from fdbn.tabular import Tabular, tabulate
from spi.agents import inputs

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork

# Plans need far less precision than reported values do.
TOLERANCE = 1e-9


class Agent(ABC):
    """Learns while it acts. Options that a subclass does not take go to its `learner`.

    `variables` is `{name: values}`. `rewards` are reward tables; without them the reward is
    learned, as is termination that they do not state. `log` is earlier experience to start from.

    A subclass decides in `review` what to believe, and works out in `action_values` what that makes
    of each action. `review` must depend only on the seed and the calls so far, since a saved agent
    is resumed by making those calls again.
    """

    default_learner: str

    def __init__(
        self,
        variables: Mapping[str, Iterable[object]] | Space | None = None,
        actions: Iterable[object] | None = None,
        rewards: Any = None,
        seed: Seed = 0,
        log: Any = None,
        learner: Any = None,
        **options: Any,
    ) -> None:
        self.seed = seed_number(seed)
        self._make_learner(self.default_learner if learner is None else learner, options)
        self.space, self.actions, self.rewards, log = inputs.problem(
            variables, actions, rewards, log
        )
        self._action = Variable.of("action", self.actions)
        self.states = self.space.states()
        self.learner.start(self.space, self._action.labels)
        self.reward_learner = RewardLearner(self.space, self._action.labels, given=self.rewards)
        self.experience = Experience(self.space, self._action.labels)
        self.inherited, self.taught, self.plans = 0, 0, 0
        self.acted_at: list[int] = []
        self._teaching = False
        self._last_read: tuple[list[str], Ints] | None = None
        if log is not None:
            self.inherit(log)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.experience):,} transitions seen>"

    def _make_learner(self, learner: Any, options: dict[str, Any]) -> None:
        takes = settings_of(resolve("learner", learner, LEARNERS))
        try:
            seeded = {"seed": self.seed} if "seed" in takes else {}
            self.learner = make_learner(learner, **options, **seeded)
        except ValueError:
            own = [name for kind in type(self).__mro__[:-2] for name in settings_of(kind)]
            for option in sorted(options.keys() - set(takes)) if takes else ():
                valid = [n for n in dict.fromkeys(takes + own) if n not in ("arguments", "options")]
                raise unknown("option for this agent:", option, valid) from None
            raise
        self._learner_choice = learner
        # A file may be gone or changed by the time that a saved agent is resumed.
        self._learner_options = {
            name: getattr(self.learner, name, value) if isinstance(value, str | PathLike) else value
            for name, value in options.items()
        }

    def act(self, state: Any) -> Any:
        """The action to take in `state`, which is `{variable: value}`."""
        place = self.place(self._codes(state))
        self.prepare()
        values = self.action_values()[place]
        best = np.flatnonzero(values >= values.max() - TIE * np.abs(values).max())
        return self.actions[best[0] if len(best) == 1 else self.random("tie").choice(best)]

    def observe(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Learn from one step. `terminated` means that nothing follows, `truncated` a cut-off."""
        self.record(
            self._codes(state),
            self._action.code(action),
            Step(
                self._codes(next_state),
                inputs.finite("reward", reward),
                inputs.flag("terminated", terminated),
                inputs.flag("truncated", truncated),
            ),
        )

    def _codes(self, state: Any) -> Ints:
        """A loop hands over each state three times in a row, so the last one is remembered."""
        if not isinstance(state, dict):
            return inputs.state_codes(self.space, state)
        text = [*map(str, state), *map(str, state.values())]
        if self._last_read is None or self._last_read[0] != text:
            self._last_read = text, inputs.state_codes(self.space, state)
        return self._last_read[1].copy()

    @property
    def log(self) -> Log:
        """Everything seen, with the log that the agent started from."""
        return self.experience.log()

    @property
    def model(self) -> Model:
        """The model learned from everything seen. Looking at it does not change the agent."""
        learner = copy.deepcopy(self.learner)
        taught = 0 if self._teaching else self.taught
        if self._teaching:  # An interrupted update may have counted some of its rows.
            learner.start(self.space, self._action.labels)
        if taught < len(self.experience):
            learner.update(self.experience.log(taught))
        return learner.model()

    def network(self, action: object) -> "DiscreteBayesianNetwork":
        return self.model.network(action)

    def networks(self) -> dict[str, "DiscreteBayesianNetwork"]:
        """The current model as one pgmpy network per action."""
        return self.model.networks()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the agent to one file, which `load_agent` resumes."""
        from spi.agents.saving import save

        save(self, path)

    def settings(self) -> dict[str, Any]:
        """The options that make this agent again. A subclass adds its own."""
        return {"seed": self.seed, "learner": self._learner_choice, **self._learner_options}

    @abstractmethod
    def review(self) -> None:
        """Revise the beliefs, if that is due. Called before acting, at most once per step."""

    @abstractmethod
    def action_values(self) -> Floats:
        """Values (state, action) for this step. The agent takes a best action."""

    def inherit(self, log: Log) -> None:
        """Start from `log`, which is in the agent's codes."""
        self.experience.extend(log)
        self.inherited = len(log)

    def record(self, state: Ints, action: int, outcome: Step) -> None:
        """`observe`, in codes."""
        self.experience.add(state, action, outcome)

    def prepare(self) -> None:
        if not self.acted_at or self.acted_at[-1] < self.steps:
            self.review()
            self.acted_at.append(self.steps)

    @property
    def steps(self) -> int:
        """The steps observed, not counting the log that the agent started from."""
        return len(self.experience) - self.inherited

    def teach(self) -> Log:
        """Hand the learners the transitions that they have not had, and return those."""
        fresh = self.experience.log(self.taught)
        self._teaching = True
        if len(fresh):
            self.learner.update(fresh)
            self.reward_learner.update(fresh)
        self.taught, self._teaching = len(self.experience), False
        return fresh

    def compile(self, model: Model, rewards: Rewards) -> Tabular:
        self.plans += 1
        return tabulate(model, rewards, self.states[:1], self.states, TOLERANCE)

    def place(self, state: Ints) -> int:
        """A state's row in `states`."""
        return int(np.ravel_multi_index(state.tolist(), self.space.sizes))

    def random(self, purpose: str) -> np.random.Generator:
        """This step's random numbers for one purpose, so that no generator has to be saved."""
        return np.random.default_rng([self.seed, self.steps, *purpose.encode()])
