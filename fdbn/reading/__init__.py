"""Reading logs, and policy, reward, state and parents files."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fdbn.arrays import Ints
from fdbn.labels import label_order
from fdbn.log import Log
from fdbn.policy import Policy, TablePolicy
from fdbn.rewards import Rewards, Term
from fdbn.space import CODE, Space, Variable

LOG_OPTIONS = ("state", "action", "reward", "episode", "step", "terminated", "truncated", "bins")


@dataclass(frozen=True)
class Inputs:
    log: Log
    baseline: Policy | None
    rewards: Rewards | None


def _frame(source: Any) -> pd.DataFrame:
    return source if isinstance(source, pd.DataFrame) else pd.read_csv(source)


def _codes(column: pd.Series, variable: Variable) -> Ints:
    codes, values = pd.factorize(column)
    return np.array([*(variable.code(value) for value in values), -1], dtype=CODE)[codes]


def _variable(name: str, *columns: pd.Series) -> Variable:
    return Variable.of(
        name, sorted({str(v) for c in columns for v in c.dropna().unique()}, key=label_order)
    )


def read_log(source: Any, _others: Any = (), _actions: Any = None, **options: Any) -> Log:
    frame = _frame(source)
    names = [name for name in frame if f"next_{name}" in frame]
    tables = [frame, *_others]
    space = Space(
        tuple(
            _variable(n, *(t[c] for t in tables for c in (n, f"next_{n}") if c in t)) for n in names
        )
    )
    actions = Variable.of("action", _actions) if _actions else _variable("action", frame["action"])
    n = len(frame)
    return Log(
        space,
        actions.labels,
        read_states(frame, space),
        _codes(frame["action"], actions),
        np.array(frame.get("reward", np.full(n, np.nan)), dtype=float),
        np.stack([_codes(frame[f"next_{v.name}"], v) for v in space.variables], axis=1),
        np.array(frame.get("terminated", np.zeros(n)), dtype=bool),
        np.array(frame.get("episode", np.zeros(n)), dtype=np.int64),
        np.array(frame.get("step", np.arange(n)), dtype=np.int64),
    )


def read_states(source: Any, space: Space) -> Ints:
    frame = _frame(source)
    return np.stack([_codes(frame[v.name], v) for v in space.variables], axis=1)


def read_policy(source: Any, space: Space, actions: tuple[str, ...]) -> Policy:
    if isinstance(source, Policy):
        return source
    if isinstance(source, str) and source == "uniform":
        return TablePolicy.uniform(space, actions)
    frame = _frame(source).rename(columns=str)
    scope = tuple(i for i, name in enumerate(space.names) if name in frame)
    keys = read_states(frame, Space(tuple(space.variables[i] for i in scope)))
    return TablePolicy(space, actions, scope, keys, frame[list(actions)].to_numpy(float))


def read_rewards(sources: Any, space: Space, actions: tuple[str, ...]) -> Rewards:
    if isinstance(sources, Rewards):
        return sources
    terms: list[Term] = []
    ends: list[Term] = []
    for frame in map(_frame, sources if isinstance(sources, list | tuple) else [sources]):
        slots = tuple(s for s in range(2 * len(space)) if space.slot_name(s) in frame)
        codes = np.zeros((len(frame), 2 * len(space)), dtype=CODE)
        for s in slots:
            codes[:, s] = _codes(frame[space.slot_name(s)], space.variables[s % len(space)])
        acts = _codes(frame["action"], Variable("action", actions)) if "action" in frame else 0
        for name, parts in (("reward", terms), ("terminated", ends)):
            if name in frame:
                table = np.zeros((len(actions) if "action" in frame else 1, space.count(slots)))
                table[acts, space.rows(slots, codes)] = frame[name]
                parts.append(Term(slots, table))
    return Rewards(tuple(terms), tuple(ends))


def read_parents(source: Any) -> dict[str, dict[str, list[str]]]:
    return source if isinstance(source, dict) else json.loads(Path(source).read_bytes())


def read_inputs(log: Any, baseline: Any = None, rewards: Any = None, **options: Any) -> Inputs:
    if not isinstance(log, Log):
        frame, others, actions = _frame(log), [], None
        if isinstance(baseline, Policy):
            others, actions = [baseline.space.frame(baseline.space.states())], baseline.actions
        elif baseline is not None and not (isinstance(baseline, str) and baseline == "uniform"):
            others = [_frame(baseline)]
            actions = tuple(c for c in others[0] if f"next_{c}" not in frame)
        log = read_log(frame, others, actions, **options)
    return Inputs(
        log,
        None if baseline is None else read_policy(baseline, log.space, log.actions),
        None if rewards is None else read_rewards(rewards, log.space, log.actions),
    )
