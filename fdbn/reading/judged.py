"""A policy that is to be judged on a log, from any form that it may come in."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fdbn.binning import binned, edges_in
from fdbn.common.arrays import Floats
from fdbn.conditions.clauses import is_number
from fdbn.errors import InputError, unknown
from fdbn.log import Log
from fdbn.policy import AS_TODAY, Policy, SituatedPolicy, TablePolicy
from fdbn.reading.functions import function_policy, restated
from fdbn.reading.policies import PolicyTable
from fdbn.reading.rules import HEADER, RulesTable
from fdbn.reading.tables.column import Column
from fdbn.reading.tables.numbers import numbers
from fdbn.reading.tables.sources import load_table
from fdbn.reading.tables.table import Table
from fdbn.reading.variables import labels_of, unite
from fdbn.situations import Situations
from fdbn.space import MISSING, Space, Variable


def policy_for(source: Any, log: Log) -> Policy:
    """From a `Policy`, a function, an action, "uniform", a policy table or a rules file.

    It covers every state: what `source` has no answer for is left to today's practice.
    """
    space, actions, clock = log.space, log.actions, log.clock
    if isinstance(source, Policy):
        return _covering(restated(source, space, actions, clock))
    if callable(source):
        return function_policy(source, space, actions, clock, _logged(log))
    if np.isscalar(source):
        code = Variable("action", actions).find(source)
        if code != MISSING or source == AS_TODAY:
            return _constant(space, actions, code)
        if str(source).lower() == "uniform":
            return TablePolicy.uniform(space, actions)
        if not (Path(str(source)).expanduser().exists() or Path(str(source)).suffix[1:2].isalpha()):
            raise unknown("action, file or folder", source, (*actions, "uniform"))
    if not (isinstance(source, str | PathLike | pd.DataFrame) or hasattr(source, "columns")):
        raise InputError(
            f"A {type(source).__name__} is no policy. Give a policy table, a rules file, a result, "
            "an action's name, or a function of a table of states."
        )
    table = load_table(source, "the policy", [*space.names, *actions, *HEADER], aligned=True)
    if "when" in table.pick(HEADER) and (
        "action" in table.pick(HEADER) or "when" not in space.names
    ):
        return RulesTable(table).rules(space, actions, clock)
    return _from_table(table, log)


def _logged(log: Log) -> Situations:
    return Situations(log.state, log.values, log.step)


def _constant(space: Space, actions: tuple[str, ...], code: int) -> TablePolicy:
    chances = (np.arange(len(actions)) == code)[None].astype(float)
    return replace(TablePolicy.uniform(space, actions), chances=chances)


def _covering(policy: Policy) -> Policy:
    """`policy`, asked through `at` even for codes, since only that leaves lacking rows alone."""
    return policy if isinstance(policy, SituatedPolicy) else Covering(policy)


@dataclass(frozen=True, eq=False, repr=False)
class Covering(SituatedPolicy):
    inner: Policy

    def __post_init__(self) -> None:
        vars(self).update(space=self.inner.space, actions=self.inner.actions)

    def __repr__(self) -> str:
        return repr(self.inner)

    def depends_on(self) -> tuple[int, ...]:
        return self.inner.depends_on()

    def decide(self, situations: Situations) -> Floats:
        return self.inner.at(situations)


def _from_table(table: Table, log: Log) -> Policy:
    if not len(table):
        raise InputError(f"{table.origin.name} is empty: it has no rows below its header.")
    names = list(dict.fromkeys([*log.space.names, log.clock.name]))
    rows = PolicyTable(table, "the policy", names, log.actions, defers=True)
    variables = [
        _variable(x, rows.state[name], log) if name in rows.state else log.space.variables[x]
        for x, name in enumerate(log.space.names)
    ]
    if len(names) > len(variables) and (steps := rows.state.get(log.clock.name)):
        numbers(steps, "Number the steps as the log does.")
        variables.append(unite(log.clock.name, [], [steps]))
    own = rows.policy(Space(tuple(variables)), Variable("action", log.actions))
    policy = _covering(restated(own, log.space, log.actions, log.clock))
    if own.chances.any(axis=1).all() and not policy.at(_logged(log)).any():
        raise InputError(
            f"No row of {table.origin.name} is a state that the log has. "
            "Write its values as the log does."
        )
    return policy


def _variable(x: int, column: Column, log: Log) -> Variable:
    """The variable as the table has it, which may be with other bins or more labels."""
    variable = log.space.variables[x]
    edges = edges_in(labels_of(column))
    if edges and (variable.edges is not None or all(map(is_number, variable.labels))):
        return (
            variable
            if set(labels_of(column)) <= set(variable.labels)
            else binned(variable.name, edges)
        )
    if variable.edges is None:
        return unite(variable.name, [], [column], variable.labels)
    # As in a baseline, one number in each bin stands for the bin. Others are just themselves.
    given = numbers(column, "Write numbers, or bins such as 'up to 5', '5 to 9' and 'over 9'.")
    one_each = sorted(np.searchsorted(variable.edges, given)) == list(range(variable.size))
    return variable if one_each else unite(variable.name, [], [column])
