"""Planning in a model that is taken as true.

With Q = r + γ·P·V, policy iteration alternates exact evaluation and a greedy step, value iteration
repeats V ← max_a Q, and a finite horizon applies that backup once per step.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.bellman import Plan, check_discount, greedy, policy_iteration
from fdbn.common.arrays import Floats, Ints
from fdbn.common.progress import track
from fdbn.common.settings import number, whole
from fdbn.errors import ConvergenceError, InputError, unknown
from fdbn.log import Clock
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.policy import Policy, SituatedPolicy, TablePolicy, completed, deferred
from fdbn.reading import read_policy, read_rewards, read_states
from fdbn.reading.functions import restated
from fdbn.situations import Situations
from fdbn.space import CODE, Space
from fdbn.tabular import Tabular
from spi.listed_states import check_horizon, solvable

MAX_SWEEPS = 100_000
SAMPLED_STARTS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The optimal `value` from the start, and a `policy` that earns it.

    `values` (state,) and `q` (state, action) are for the codes in `states`. With a finite horizon
    they and `policy` are the first step's, and `schedule` holds every step's policy.

    In a world too large to solve, `exact` is false: the policy may fall short of the best, its
    value comes from simulation with a `standard_error`, and the arrays are empty.
    """

    value: float
    policy: Policy
    states: Ints
    values: Floats
    q: Floats
    iterations: int
    schedule: tuple[Policy, ...] = ()
    exact: bool = True
    standard_error: float = 0.0

    def __repr__(self) -> str:
        if not self.exact:
            return f"<Approximate solution: value {self.value:.6g} ± {self.standard_error:.2g}>"
        return f"<Solution: value {self.value:.6g} over {len(self.states):,} states>"


def solve(
    world: MDP | Model,
    rewards: Any = None,
    start: Any = None,
    discount: float = 0.99,
    *,
    horizon: int | None = None,
    solver: str | None = None,
    seed: int = 0,
) -> Solution:
    """The optimal policy of a domain, or of a model with `rewards` (one or more reward tables).

    `start` is a table of equally likely states or one `{variable: value}`; for a model it defaults
    to all states. A `horizon` counts steps, and allows a `discount` of 1. `solver` is
    "policy-iteration" or "value-iteration". By default it is the first, and a world too large for
    it is solved approximately, with `seed`.
    """
    if solver is not None and solver not in SOLVERS:
        raise unknown("solver", solver, SOLVERS)
    mdp = as_mdp(world, rewards, start)
    problem = solvable(mdp) if solver is None and horizon is None else mdp.tabular
    if problem is None:
        return _approximate(mdp, discount, whole("seed", seed, least=0))

    def policy(chances: Floats) -> Policy:
        return TablePolicy.over(mdp.space, mdp.actions, problem.states, chances)

    if horizon is None:
        plan, schedule = SOLVERS[solver or "policy-iteration"](problem, discount), []
    else:
        q = finite_horizon(problem, horizon, discount)
        plan = Plan(greedy(q[0]), q[0].max(axis=1), q[0], horizon)
        schedule = [policy(greedy(step)) for step in q]
    value = float(problem.start @ plan.values)
    return Solution(
        value,
        policy(plan.policy),
        problem.states,
        plan.values,
        plan.q,
        plan.iterations,
        tuple(schedule),
    )


def _approximate(mdp: MDP, discount: float, seed: int) -> Solution:
    from spi import approximate

    found = approximate.solve(mdp, discount, seed)
    nothing = mdp.starts[:0], np.empty(0), np.empty((0, len(mdp.actions)))
    return Solution(found.value, found.policy, *nothing, 0, (), False, found.standard_error)


def evaluate(
    world: MDP | Model, policy: Any, rewards: Any = None, start: Any = None, discount: float = 0.99
) -> float:
    """The exact value of a `Policy` or a policy table. The other arguments are as in `solve`.

    What the policy leaves `as_today` goes to the domain's baseline.
    """
    check_discount(discount)
    mdp = as_mdp(world, rewards, start)
    problem, baseline = mdp.tabular, world.baseline if isinstance(world, MDP) else None
    if isinstance(policy, SituatedPolicy):
        chosen = restated(policy, mdp.space, mdp.actions, Clock())
        return _value_over_time(chosen, problem, baseline, discount)
    chosen = read_policy(policy, mdp.space, mdp.actions)
    chances = _with_baseline(chosen(problem.states), problem, baseline)
    covered = chosen.covers(problem.states)
    if not covered.all():
        lacking = np.where(covered, 0, problem.visits(chances, discount))
        if lacking.max() > 1e-9:
            state = mdp.space.describe(problem.states[lacking.argmax()])
            raise InputError(f"The policy has no row for {state}, which it can reach. Add the row.")
    return problem.value(chances, discount)


def _value_over_time(
    policy: Policy, problem: Tabular, baseline: Policy | None, discount: float
) -> float:
    """Backward from a step so late that rewards no longer count."""

    def chances(time: int) -> Floats:
        situations = Situations.of(policy.space, problem.states, time)
        return _with_baseline(policy.at(situations), problem, baseline)

    steps = int(np.log(1e-9) / np.log(max(discount, 1e-9))) + 1 if policy.clock else 0
    values = problem.values(chances(steps), discount)
    for time in track(range(steps - 1, -1, -1), "Evaluating"):
        values = (chances(time) * problem.q(values, discount)).sum(axis=1)
    return float(problem.start @ values)


def _with_baseline(chances: Floats, problem: Tabular, baseline: Policy | None) -> Floats:
    if not deferred(chances).any():
        return chances
    if baseline is None:
        raise InputError(
            "The policy leaves decisions to today's practice, and this world has no baseline to "
            "take them. Judge it on a log, with assess."
        )
    return completed(chances, baseline(problem.states))


def as_mdp(world: MDP | Model, rewards: Any = None, start: Any = None) -> MDP:
    """A decision process from a model, or from a domain with its rewards or start replaced."""
    if isinstance(world, MDP):
        if rewards is None and start is None:
            return world
        model, paid, starts = world.model, world.rewards, world.starts
    elif not isinstance(world, Model):
        raise InputError(
            f"Cannot plan in {world!r}. Give a model, or a factored domain from domains.make."
        )
    elif rewards is None and world.rewards is None:
        raise InputError("This model has no rewards of its own. Give a table with --rewards.")
    else:
        rewards = world.rewards if rewards is None else rewards
        model, starts = world, _anywhere(world.space) if start is None else np.empty(0, dtype=int)
    if rewards is not None:
        paid = read_rewards(rewards, model.space, model.actions)
    if start is not None:
        if isinstance(start, Mapping | pd.Series):
            start = [dict(start)]
        starts = read_states(pd.DataFrame(start) if isinstance(start, list) else start, model.space)
        if not len(starts):
            raise InputError("The table of start states is empty. Give at least one state.")
    return MDP(model, paid, starts)


def _anywhere(space: Space) -> Ints:
    """Every state or, if they are too many to list, a fixed sample of them."""
    if space.size <= limits.LISTED_STATES:
        return space.states()
    return np.random.default_rng(0).integers(
        space.sizes, size=(SAMPLED_STARTS, len(space)), dtype=CODE
    )


def value_iteration(
    problem: Tabular, discount: float, tolerance: float = 1e-9, max_sweeps: int = MAX_SWEEPS
) -> Plan:
    """A policy within `tolerance` (relative to the values) of the best, and its exact value."""
    check_discount(discount)
    values: Floats = np.zeros(len(problem.states))
    # Termination leads to one more state, whose value of 0 never changes.
    ends = bool((problem.operator.expect(np.ones(len(values))) < 1 - 1e-12).any())
    for sweep in range(1, max_sweeps + 1):
        q = problem.q(values, discount)
        change = q.max(axis=1) - values
        values += change
        span = np.ptp(np.append(change, 0) if ends else change)
        if discount * span <= tolerance * (1 - discount) * np.abs(values).max():
            policy = greedy(q)
            values = problem.values(policy, discount, values)
            return Plan(policy, values, problem.q(values, discount), sweep)
    raise ConvergenceError(
        f"Value iteration did not converge in {max_sweeps:,} sweeps. Use policy iteration."
    )


def finite_horizon(problem: Tabular, horizon: int, discount: float = 1.0) -> Floats:
    """Optimal action values (step, state, action) of a process that stops after `horizon` steps."""
    number("discount", discount, most=1)
    check_horizon(whole("horizon", horizon), problem.rewards.size)
    q = np.empty((horizon, *problem.rewards.shape))
    q[-1] = problem.rewards
    for step in reversed(range(horizon - 1)):
        q[step] = problem.q(q[step + 1].max(axis=1), discount)
    return q


SOLVERS: dict[str, Callable[[Tabular, float], Plan]] = {
    "policy-iteration": policy_iteration,
    "value-iteration": value_iteration,
}


def gap_closed(value: float, baseline: float, optimal: float) -> float:
    """0 at the baseline's value and 1 at the optimum. NaN if the baseline is already optimal."""
    gap = optimal - baseline
    return (value - baseline) / gap if gap > 1e-9 * abs(optimal) else float("nan")
