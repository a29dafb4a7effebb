"""A log, its baseline and its rewards, read together so that they share their labels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from fdbn.errors import InputError, listing, unknown
from fdbn.labels import label_key
from fdbn.log import Log
from fdbn.policy import Policy, TablePolicy
from fdbn.reading.log.log_table import LogTable
from fdbn.reading.log.options import LOG_OPTIONS, ReadingOptions
from fdbn.reading.log.roles import expected_names
from fdbn.reading.policies import PolicyTable
from fdbn.reading.recoding import CodedLog, fits, moved_rewards, translated
from fdbn.reading.rewards import RewardTable, added
from fdbn.reading.row_lookup import stray
from fdbn.reading.tables import minari
from fdbn.reading.tables.sources import Source, load_table
from fdbn.reading.variables import Listing
from fdbn.rewards import Rewards
from fdbn.space import MISSING, Space, Variable

RewardSources: TypeAlias = Source | Rewards | Sequence[Source | Rewards]
_CHECKED_CELLS = 2**21
_SAMPLED_ROWS = 2000


@dataclass(frozen=True)
class Inputs:
    """All three have one space and one order of actions. `questions` are for `inspect` alone."""

    log: Log
    baseline: Policy | None
    rewards: Rewards | None
    questions: tuple[str, ...] = ()


def read_log(source: Any, **options: Any) -> Log:
    """Read a log from a path, a DataFrame, an Arrow or Polars table, or a Minari data set.

    `state`, `action`, `reward`, `cost`, `outcome`, `episode`, `step`, `terminated`, `truncated`,
    `propensity` and `count` name columns. The first two take several, and all but the first take
    "none". `next` is `{"s": "sp"}`. `bins` is `{"x": 5}` for quantiles, `{"x": [10, 20]}` for
    edges, or `{"x": None}` to keep every value. `wide`, `ends`, `gaps`, `late_reward`, `missing`
    and `empty_action` are as in docs/logs.md. What was dropped or changed is in the log's `notes`.
    Where the reading is in doubt, an `InputError` names the option that settles it.
    """
    return read_inputs(source, None, None, **options).log


def read_inputs(
    log: Any,
    baseline: Source | Policy | None = None,
    rewards: RewardSources | None = None,
    **options: Any,
) -> Inputs:
    """Read a log with its baseline (a table, a `Policy` or "uniform") and reward tables."""
    inputs = read_with_questions(log, baseline, rewards, options)
    for question in inputs.questions:
        raise InputError(question)
    return inputs


def read_with_questions(
    log: Any,
    baseline: Source | Policy | None,
    rewards: RewardSources | None,
    options: dict[str, Any],
) -> Inputs:
    draft = _draft(log, options)
    listings: dict[str, Listing] = defaultdict(Listing)
    listed_actions = Listing()
    table = None
    if isinstance(baseline, Policy):
        for variable in baseline.space.variables:
            listings[variable.name].variable = variable
        listed_actions.variable = Variable("action", baseline.actions)
    elif baseline is not None and not _is_uniform(baseline):
        table = PolicyTable(baseline, "the baseline", draft.names, draft.actions, draft.unused)
        covered = set(map(label_key, table.chances))
        for action in draft.sure_actions:
            if label_key(action) not in covered:
                raise table.lacks(action, "the log")
        for name, column in table.state.items():
            listings[name].columns.append(column)
        listed_actions.variable = Variable("action", tuple(table.chances))

    given = _each(rewards)
    tables = [
        RewardTable(source, draft.names, draft.action_names, draft.reward_names)
        for source in given
        if not isinstance(source, Rewards)
    ]
    for part in tables:
        for name, column in (*part.now.items(), *part.later.items()):
            listings[name].columns.append(column)
        listed_actions.columns += [part.action] if part.action else []

    space, actions = draft.settle(listings, listed_actions, bool(given))
    policy = None
    if baseline is not None:
        policy = (
            table.policy(space, actions) if table else read_policy(baseline, space, actions.labels)
        )
    parts = [part.rewards(space, actions) for part in tables]
    homes = [(x.space, x.actions) for x in (log, baseline) if isinstance(x, Log | Policy)]
    for source in given:
        if isinstance(source, Rewards):
            home = _home(source, homes or [(space, actions.labels)])
            parts.append(moved_rewards(source, *home, space, actions))

    coded = draft.log(space, actions)
    if policy is not None:
        coded = _checked(coded, policy, table, draft)
    origins = [part.origin for part in (table, *tables) if part]
    if notes := [f"In {origin.name}: {note}" for origin in origins for note in origin.notes]:
        coded = replace(coded, notes=(*coded.notes, *notes))
    return Inputs(coded, policy, _sum(parts) if parts else None, tuple(draft.questions))


def read_policy(source: Source | Policy, space: Space, actions: tuple[str, ...]) -> Policy:
    """A policy over a known space, from a table, a `Policy` or "uniform"."""
    variable = Variable("action", actions)
    if isinstance(source, Policy):
        return translated(source, space, variable)
    if _is_uniform(source):
        return TablePolicy.uniform(space, actions)
    return PolicyTable(source, "the policy", space.names, actions, defers=True).policy(
        space, variable
    )


def read_rewards(sources: RewardSources, space: Space, actions: tuple[str, ...]) -> Rewards:
    """The sum of one or more reward tables over a known space."""
    parts = []
    for source in _each(sources):
        if isinstance(source, Rewards):
            _home(source, [(space, actions)])
            parts.append(source)
        else:
            parts.append(
                RewardTable(source, space.names).rewards(space, Variable("action", actions))
            )
    if not parts:
        raise InputError("No reward table was given. Pass one with --rewards.")
    return _sum(parts)


def _sum(parts: list[Rewards]) -> Rewards:
    return parts[0] if len(parts) == 1 else added(parts)


def _each(sources: RewardSources | None) -> list[Any]:
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def _is_uniform(source: object) -> bool:
    return isinstance(source, str) and source.lower() == "uniform"


def _draft(log: Any, options: dict[str, Any]) -> LogTable | CodedLog:
    for name in options:
        if name not in LOG_OPTIONS:
            raise unknown("option", name, LOG_OPTIONS)
    if not isinstance(log, Log):
        reading = ReadingOptions(**options)
        if not minari.is_minari(log):
            return LogTable(load_table(log, "the log", expected_names(reading)), reading)
        table, roles = minari.transitions(log)
        unset = {role: name for role, name in roles.items() if options.get(role) is None}
        return LogTable(table, replace(reading, **unset))
    given = [name for name, value in options.items() if value is not None and value is not False]
    if given:
        raise InputError(f"The log has been read already. Pass {listing(given)} to read_log.")
    if not len(log):
        raise InputError(f"{log.source} is empty: it has no transitions.")
    return CodedLog(log)


def _home(
    rewards: Rewards, homes: list[tuple[Space, tuple[str, ...]]]
) -> tuple[Space, tuple[str, ...]]:
    """The first of the spaces that `rewards` could have been made for."""
    for home in homes:
        if fits(rewards, *home):
            return home
    raise InputError("The rewards were made for other variables or actions. Pass a reward table.")


def _checked(
    log: Log, baseline: Policy, table: PolicyTable | None, draft: LogTable | CodedLog
) -> Log:
    """The log, once it is sure that the baseline could have produced it."""
    name = table.origin.name if table else "the baseline"
    scope = list(baseline.depends_on())
    size = max(1, _CHECKED_CELLS // max(len(log.actions), len(log.space)))
    blocks = (np.arange(start, min(start + size, len(log))) for start in range(0, len(log), size))
    if not isinstance(baseline, TablePolicy):  # A policy given as code may be slow to ask.
        blocks = (rows for rows in [np.arange(0, len(log), len(log) // _SAMPLED_ROWS + 1)])
    elif not scope and baseline.chances.all():
        return log
    for rows in blocks:
        states = log.state[rows]
        if states.min() == MISSING:
            whole = (states[:, scope] != MISSING).all(axis=1)
            rows, states = rows[whole], states[whole].clip(0)
        if not len(rows):
            continue
        for row in rows[~baseline.covers(states)][:1]:
            state = log.space.describe(log.state[row, scope], scope)
            raise InputError(
                f"{name} has no row for {state}, a state in which the log acts "
                f"({draft.where(row)}). Add the row, or correct the log."
                + stray(table.state.values() if table else ())
            )
        for row in rows[baseline(states)[np.arange(len(rows)), log.action[rows]] == 0][:1]:
            state = log.space.describe(log.state[row, scope], scope) or "every state"
            raise InputError(
                f"{draft.where(row)}: the action {log.actions[log.action[row]]!r} was taken, but "
                f"{name} gives it probability 0 in {state}. Correct the baseline or the log."
            )
    if log.openings is None:
        return log
    # A state that only opens an episode of one row has no value under the baseline.
    usable = (log.openings[:, scope] == MISSING).any(axis=1) | baseline.covers(log.openings.clip(0))
    if usable.all():
        return log
    note = f"Left out {(~usable).sum():,} of the start states, which the baseline does not cover."
    return replace(log, openings=log.openings[usable], notes=(*log.notes, note))
