"""What the exact and the simulated evaluator share: both judge policies in posterior draws."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fdbn.common.arrays import Bools, Floats, Ints
from fdbn.common.progress import track
from fdbn.mdp import MDP
from fdbn.policy import Policy, completed
from spi.beliefs.beliefs import Beliefs
from spi.constraints import advantages
from spi.evaluation.logged import LogEstimate, errors

SPREAD_DRAWS = 24


class ModelEvaluator(ABC):
    """It is built around one policy, whose advantages show where the log leaves doubt."""

    name: str

    def __init__(self, beliefs: Beliefs) -> None:
        self.beliefs, self.rng, self.objective = beliefs, beliefs.rng, beliefs.objective

    @abstractmethod
    def gains(self, policies: Sequence[Policy], world: MDP, drawn: bool = False) -> Floats:
        """Each policy's value in `world` less the baseline's, or the logged behaviour's.

        In a `drawn` world the logged behaviour is resampled too.
        """

    @abstractmethod
    def value(self, policy: Policy, world: MDP) -> float:
        """A policy's value from the world's starts."""

    @abstractmethod
    def advantages(self, states: Ints) -> tuple[Floats, Floats]:
        """Over the draws, the mean and the spread (state, action) of each action's advantage."""

    @abstractmethod
    def logged_values(self, policy: Policy) -> tuple[Bools, Floats, Floats]:
        """The sample's situations that have values, and there the policy's chances and Q."""

    @abstractmethod
    def visits(self, policy: Policy, plain: LogEstimate, known: Bools) -> tuple[Floats, Floats]:
        """By decision, the policy's visits over today's, and today's."""

    def check(self, policy: Policy) -> LogEstimate:
        """The log's estimate, with the model's own action values."""
        sample, today = self.beliefs.sample, self.beliefs.practice.today
        n, (known, chances, q) = len(sample), self.logged_values(policy)
        chances = chances * known[:, None]
        values = np.einsum("sa,sa->s", completed(chances, sample.today(today)), q)
        whole = known[:n] & (known[sample.after] | (sample.going == 0))
        reward = np.where(whole, sample.reward + sample.offset, np.nan)
        taken, lead, error = errors(sample, reward, values, q)
        lead /= max(known[:n].mean(), 1e-9)
        parts = sample.chance(today), taken, lead, error, np.ones(n), sample.weight
        plain = LogEstimate(sample, chances[:n], *parts)
        ratio, visits = self.visits(policy, plain, known[:n])
        return replace(plain, ratio=ratio, visits=visits)

    def drawn_gains(self, policies: Sequence[Policy], draws: int, description: str) -> Floats:
        """The gains (policy, draw) in fresh draws."""
        worlds = (self.beliefs.draw(self.rng) for _ in track(range(draws), description))
        return np.array([self.gains(policies, world, drawn=True) for world in worlds]).T

    def errors(
        self, q: Floats, q_in: Callable[[MDP], Floats], baseline: Floats
    ) -> tuple[Floats, Floats]:
        """How the advantages of `q_in` a draw differ from those of `q`: their mean and spread.

        The mean brings in the structures other than the most probable one. It is shrunk by the
        luck of so few draws, which would otherwise decide close choices.
        """
        total, squares = np.zeros(q.shape), np.zeros(q.shape)
        for _ in track(range(SPREAD_DRAWS), "Weighing the evidence"):
            error = advantages(q_in(self.beliefs.draw(self.rng)) - q, baseline)
            total, squares = total + error, squares + error**2
        mean = total / SPREAD_DRAWS
        variance = np.maximum(squares / SPREAD_DRAWS - mean**2, 0)
        luck = variance / SPREAD_DRAWS / np.maximum(mean**2, 1e-300)
        return mean * (1 - luck).clip(0), np.sqrt(variance)
