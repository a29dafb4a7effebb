"""A function of a table of states as a policy. So is a policy that was learned on another log."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fdbn.common.arrays import Floats
from fdbn.conditions.clauses import is_measured, is_number
from fdbn.conditions.evaluation import step_numbers
from fdbn.errors import InputError, listing, unknown
from fdbn.labels import label_key
from fdbn.log import Clock
from fdbn.policy import AS_TODAY, Policy, SituatedPolicy
from fdbn.situations import Situations
from fdbn.space import MISSING, Space, Variable

PROBED_ROWS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class FunctionPolicy(SituatedPolicy):
    """`function` gets the variables in `scope`, and the step as `numbering` writes it."""

    space: Space
    actions: tuple[str, ...]
    function: Callable[[pd.DataFrame], Any]
    scope: tuple[int, ...]
    numbering: Clock
    clock: Clock | None = None

    def __repr__(self) -> str:
        return f"<Policy: a function of {len(self.scope)} variables, {len(self.actions)} actions>"

    def depends_on(self) -> tuple[int, ...]:
        return self.scope

    def decide(self, situations: Situations) -> Floats:
        if not len(situations):
            return np.zeros((0, len(self.actions)))
        columns = {self.numbering.name: _whole(step_numbers(situations.time, self.numbering))}
        for x in self.scope:
            variable = self.space.variables[x]
            columns[variable.name] = _cells(variable, situations, x)
        return _chances(self.function(pd.DataFrame(columns)), len(situations), self.actions)


def function_policy(
    function: Callable[[pd.DataFrame], Any],
    space: Space,
    actions: tuple[str, ...],
    clock: Clock,
    logged: Situations,
) -> Policy:
    """It has a clock if moving some `logged` states to other steps changes its answer."""
    policy = FunctionPolicy(space, actions, function, tuple(range(len(space))), clock)
    rng = np.random.default_rng(0)
    # A short log is repeated, so that each of its states meets many steps.
    logged = logged.take(rng.permutation(max(len(logged), PROBED_ROWS))[:PROBED_ROWS] % len(logged))
    moved = replace(logged, time=rng.choice(np.unique(logged.time), len(logged)))
    timed = not np.allclose(policy.at(logged), policy.at(moved), 0, 1e-12)
    return replace(policy, clock=clock) if timed else policy


def restated(policy: Policy, space: Space, actions: tuple[str, ...], clock: Clock) -> Policy:
    """`policy` for another log. Columns match by name and value, and steps count from the first."""
    if (policy.space, policy.actions) == (space, actions) and policy.clock in (None, clock):
        return policy
    needed = [policy.space.names[x] for x in policy.depends_on()]
    numbering = policy.clock or clock
    if absent := [name for name in needed if name not in (*space.names, numbering.name)]:
        raise InputError(f"The policy depends on {listing(absent)}, which the state lacks.")
    scope = tuple(x for x, name in enumerate(space.names) if name in needed)
    timed = policy.clock is not None or len(scope) < len(needed)
    return FunctionPolicy(
        space, actions, policy.probabilities, scope, numbering, clock if timed else None
    )


def _cells(variable: Variable, situations: Situations, x: int) -> Any:
    if is_measured(variable):
        numbers = situations.values[:, x]
        return numbers.copy() if variable.edges is not None else _whole(numbers)
    labels: Any = variable.values
    if {label.lower() for label in variable.labels} <= {"true", "false"}:
        labels = [label.lower() == "true" for label in variable.labels]
    elif all(map(is_number, variable.labels)):
        labels = _whole(np.array([float(label_key(label)) for label in variable.labels]))
    return pd.Series(labels).array.take(situations.codes[:, x], allow_fill=True)


def _whole(numbers: Floats) -> Any:
    exact = (np.abs(numbers) < 2**53) & (numbers == numbers.round())
    return numbers.astype(np.int64) if exact.all() else numbers.copy()


def _chances(answer: Any, rows: int, actions: tuple[str, ...]) -> Floats:
    """Probabilities (row, action), from labels or probabilities in any usual container."""
    if isinstance(answer, pd.Series | pd.DataFrame) and answer.index.sort_values().equals(
        pd.RangeIndex(rows)
    ):
        answer = answer.sort_index()
    cells = np.asarray(answer, dtype=object if isinstance(answer, list | tuple) else None)
    if cells.ndim == 0:
        cells = cells.repeat(rows)
    if len(cells) != rows or cells.ndim > 2:
        raise InputError(
            f"The policy gave an answer of shape {cells.shape} for {rows:,} states. "
            "Return one action, or one row of probabilities, for each."
        )
    names = list(answer.columns) if isinstance(answer, pd.DataFrame) else None
    if cells.ndim == 1 or names == ["action"]:
        codes, labels = pd.factorize(cells.ravel(), use_na_sentinel=False)
        places = np.array([_place(label, actions) for label in labels])
        return (places[codes, None] == np.arange(len(actions))).astype(float)
    if names is None:
        if cells.shape[1] - len(actions) not in (0, 1):
            raise InputError(
                f"The policy gave {cells.shape[1]} probabilities for each state. "
                f"Give one for each of {listing(actions)}, and perhaps a last for {AS_TODAY}."
            )
        names = [*actions, AS_TODAY][: cells.shape[1]]
    given = pd.DataFrame(cells).apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    totals = given.sum(axis=1)
    for row in np.flatnonzero(~((given >= 0).all(axis=1) & (np.abs(totals - 1) < 1e-4)))[:1]:
        raise InputError(
            f"The policy gave the probabilities {listing(cells[row])}. "
            "They must be numbers of at least 0 that sum to 1."
        )
    chances = np.zeros((rows, len(actions) + 1))
    for name, column in zip(names, given.T, strict=True):
        if column.any():  # An action that the log lacks does no harm if it is never taken.
            chances[:, _place(name, actions)] += column / totals
    return chances[:, :-1]


def _place(label: object, actions: tuple[str, ...]) -> int:
    code = Variable("action", actions).find(label)
    if code == MISSING and str(label) != AS_TODAY:
        raise unknown("action in the policy:", label, (*actions, AS_TODAY))
    return len(actions) if code == MISSING else code
