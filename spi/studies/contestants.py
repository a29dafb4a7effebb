"""What a study compares: a learner with a method, offline, or an agent, online."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from fdbn.common.arrays import Floats
from fdbn.common.registry import resolve, settings_of
from fdbn.learners import LEARNERS, Learner, Posterior, make_learner, seeded
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import completed
from fdbn.rewards import Term
from fdbn.tabular import tabulate
from spi.methods import make_method, plan_with
from spi.studies import measures
from spi.studies.log_sources import Parents, Truth

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Offline:
    """A `learner` with its `options`, and a `method` with its own.

    `absorbing` follows line 9 of the paper's Algorithm 3 to the letter: a pair that is not known
    has no successor. `improving` holds options for `spi.improve`, and `withheld` the inputs
    ("baseline", "rewards") that it must learn from the log.
    """

    learner: Any
    options: dict[str, Any]
    method: Any = None
    method_options: dict[str, Any] = field(default_factory=dict)
    absorbing: bool = False
    improving: dict[str, Any] = field(default_factory=dict)
    withheld: tuple[str, ...] = ()

    def make(self, parents: Parents | None, seed: int) -> Learner:
        """The learner. One that takes parents and was given none is told `parents`."""
        options: dict[str, Any] = seeded(self.learner, seed)
        if parents and "parents" in settings_of(resolve("learner", self.learner, LEARNERS)):
            options["parents"] = parents
        return make_learner(self.learner, **options | self.options)

    def needs_improve(self, learner: Learner) -> bool:
        """Whether the run is more than planning in the learned model."""
        return bool(self.withheld) or (self.method is None and isinstance(learner, Posterior))

    def result(self, learner: Learner, log: Log, discount: float, seed: int, **inputs: Any) -> Any:
        """What `spi.improve` answers."""
        from spi.improvement.improve import improve

        return improve(
            log,
            discount=discount,
            learner=learner,
            method=self.method,
            seed=seed,
            **inputs | self.improving | self.method_options,
        )

    def improve(
        self, learner: Learner, log: Log, truth: Truth, seed: int
    ) -> tuple[Model, Floats, str]:
        """The model, the policy (true state, action) and the verdict of `spi.improve`."""
        mdp = truth.mdp
        inputs = {
            name: getattr(mdp, name)
            for name in ("baseline", "rewards")
            if name not in self.withheld
        }
        result = self.result(learner, log, truth.discount, seed, **inputs)
        policy = (
            completed(result.policy(mdp.tabular.states), truth.baseline)
            if result.policy
            else truth.baseline
        )
        return result.model, policy, result.summary["verdict"]

    def plan(self, model: Model, truth: Truth) -> Floats:
        """The method's policy (true state, action) in the learned model."""
        mdp, rewards = truth.mdp, truth.mdp.rewards
        if self.absorbing:
            unknown = 1.0 - model.known(mdp.space.states()).T
            rewards = replace(
                rewards, ends=(*rewards.ends, Term(tuple(range(len(mdp.space))), unknown))
            )
        method = make_method(self.method or "spibb", **self.method_options)
        problem = tabulate(model, rewards, mdp.starts, mdp.tabular.states)
        return plan_with(method, model, problem, truth.baseline, truth.discount).policy


@dataclass(frozen=True, eq=False)
class Online:
    """An `agent` with its `options`."""

    agent: Any
    options: dict[str, Any]

    def run(self, mdp: MDP, checkpoints: tuple[int, ...], seed: int) -> list[Row]:
        """One row for each number of steps in `checkpoints`."""
        from spi.agents.running import explore

        models: dict[int, Any] = {}
        seconds: dict[int, float] = {}
        start = time.process_time()

        def watch(step: int, agent: Any) -> None:
            nonlocal start
            if step in checkpoints:
                seconds[step] = time.process_time() - start
                models[step] = getattr(agent, "model", None)
                start = time.process_time() - seconds[step]

        run = explore(mdp, self.agent, checkpoints[-1], seed, watch=watch, **self.options)
        rows = []
        for step in checkpoints:
            row: Row = {"steps": step, "transitions": step, "seconds": seconds[step]}
            row["reward"] = float(run.reward[:step].sum())
            if run.regret is not None:
                row["regret"] = float(run.regret[:step].sum())
            if isinstance(model := models[step], Model):
                row |= measures.structure(model, mdp.model.structure())
                row["known_share"] = measures.known_share(model, run.state[:step])
            rows.append(row)
        return rows
