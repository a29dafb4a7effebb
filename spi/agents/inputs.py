"""What users hand to an agent, checked and turned into codes."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.common.arrays import Ints
from fdbn.errors import InputError, blaming, listing
from fdbn.log import Log
from fdbn.rewards import Rewards
from fdbn.space import MISSING, Space, Variable


def problem(
    variables: Any, actions: Any, rewards: Any, log: Any
) -> tuple[Space, tuple[Any, ...], Rewards | None, Log | None]:
    """The space, the actions as given, the rewards and the log, which supplies what is left out."""
    from fdbn.reading import read_inputs, read_rewards

    if log is not None:
        complete = variables is not None and actions is not None
        told: dict[str, Any] = {}
        if variables is not None and not isinstance(log, Log):
            # The agent's own variables say which columns are state, and that none is to be binned.
            variables = _space(variables)
            told = {"state": variables.names, "bins": dict.fromkeys(variables.names)}
        log = read_inputs(log, None, None if complete else rewards, **told).log
        variables = log.space if variables is None else variables
        actions = Variable("action", log.actions).values if actions is None else actions
    if variables is None or actions is None:
        raise InputError("An agent needs variables={name: values} and actions=[...], or a log=.")
    space, actions = _space(variables), _values("actions", actions)
    labels = Variable.of("action", actions).labels
    fix = "Use fewer variables or values: an agent plans on all states."
    limits.require(space.size, limits.LISTED_STATES, "states", fix)
    return (
        space,
        actions,
        None if rewards is None else read_rewards(rewards, space, labels),
        None if log is None else _fitted(log, space, Variable("action", labels)),
    )


def _space(variables: Any) -> Space:
    if isinstance(variables, Space):
        return variables
    if not isinstance(variables, Mapping) or not variables:
        raise InputError(f"variables is {variables!r}. Give a dict such as {{'pump': [0, 1]}}.")
    return Space.of({name: _values(repr(name), values) for name, values in variables.items()})


def _values(what: str, values: Any) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{what} must be a list of values, and is {values!r}.")
    # A set's order changes between processes, and with it the seeded run.
    return tuple(sorted(values, key=str) if isinstance(values, set | frozenset) else values)


def _fitted(log: Log, space: Space, actions: Variable) -> Log:
    """`log` in the codes of an agent, which must know every label that occurs in it."""
    from fdbn.reading.recoding import CodedLog

    with blaming(f"In {log.source}"):
        same_variables(log.space, space, "It")
        for variable in space.variables:
            place = log.space.position(variable.name)
            used = np.union1d(log.state[:, place], log.next_state[:, place])
            for code in used[used != MISSING]:
                variable.code(log.space.variables[place].labels[code])
        for code in np.unique(log.action):
            actions.code(log.actions[code])
    return CodedLog(log).log(space, actions)


def same_variables(other: Space, own: Space, whose: str) -> None:
    if len(other) != len(own) or not all(name in own for name in other.names):
        raise InputError(
            f"{whose} has the variables {listing(other.names)}, and the agent has "
            f"{listing(own.names)}. They must be the same."
        )


def state_codes(space: Space, state: Any) -> Ints:
    """A state given as `{variable: value}`, or as its values in the order of the variables."""
    if isinstance(state, Mapping | pd.Series):
        return space.encode({str(name): value for name, value in state.items()})
    listed = isinstance(state, list | tuple | np.ndarray)
    values = np.ravel(np.array(state, dtype=object)) if listed else [state]
    if state is None or len(values) != len(space):
        raise InputError(
            f"The state is {state!r}. Give a dict with a value for each of {listing(space.names)}, "
            "also for the state in which an episode ends."
        )
    return space.encode(dict(zip(space.names, values, strict=True)))


def finite(name: str, value: Any) -> float:
    if not _is_number(value) or not math.isfinite(value):
        raise InputError(f"{name} is {value!r}. It must be a finite number.")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if not _is_number(value) or value not in (0, 1):
        raise InputError(f"{name} is {value!r}. It must be True or False.")
    return bool(value)


def _is_number(value: Any) -> bool:
    # np.where and its like give an array without axes for one number.
    return isinstance(value[()] if isinstance(value, np.ndarray) else value, Real | np.bool_)
