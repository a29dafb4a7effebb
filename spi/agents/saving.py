"""Saved agents: the settings, the experience, and the steps at which the agent was asked to act.

No learner's inner state is stored. Loading makes the same calls on a new agent, which plans nothing
until it is next asked to act, and so ends up exactly where the saved one was.
"""

import ast
import math
import pkgutil
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from fdbn.common.progress import track
from fdbn.common.registry import resolve
from fdbn.environments import Step
from fdbn.errors import InputError
from fdbn.experience import COLUMNS
from fdbn.learners import LEARNERS
from fdbn.log import Log
from fdbn.space import CODE, MISSING, Variable
from fdbn.storage import archive, models
from spi.agents import AGENTS
from spi.agents import agent as make_agent
from spi.agents.base import Agent
from spi.agents.lse import LSERMax

KIND = "agent"


def save(agent: Agent, path: str | PathLike[str]) -> None:
    settings = {
        name: value for name, value in _plain(agent.settings()).items() if value != math.inf
    }
    settings["learner"] = registered_name(settings["learner"], LEARNERS)
    log, (scopes, tables) = agent.log, models.pack_rewards(agent.rewards)
    meta = {
        "agent": registered_name(type(agent), AGENTS),
        "settings": settings,
        "variables": models.pack_space(agent.space),
        "labels": log.actions,
        "actions": [repr(a.item() if isinstance(a, np.generic) else a) for a in agent.actions],
        "rewards": scopes,
        "inherited": agent.inherited,
        "in_episode": agent.experience.in_episode,
    }
    arrays = {name: getattr(log, name) for name in COLUMNS}
    arrays["acted_at"] = np.array(agent.acted_at, dtype=np.int64)
    arrays |= tables
    try:
        archive.write_archive(path, KIND, meta, arrays)
    except TypeError as error:
        raise InputError(f"Cannot save the agent's options: {error}. Give plain data.") from error


def _plain(value: Any) -> Any:
    """Options such as `parents`, in the containers that JSON has. Their keys are labels."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=str)
    return value.tolist() if isinstance(value, np.ndarray) else value


def load_agent(
    path: str | PathLike[str], *, agent: Any = None, learner: Any = None, actions: Any = None
) -> Agent:
    """Resume the agent that `save` wrote. It goes on exactly as if it had never been stopped.

    A file holds no code. So an `agent` class or a `learner` of your own must be given again, as
    must `actions` that are objects other than numbers, text and tuples.
    """
    with archive.reading(path, KIND):
        meta, arrays = archive.read_archive(path, KIND)
        space, settings = models.unpack_space(meta["variables"]), dict(meta["settings"])
        columns: dict[str, Any] = {name: arrays[name] for name in COLUMNS}
        log = Log(space, tuple(meta["labels"]), **columns)
        _check(log, meta["inherited"])
        settings["learner"] = _given(path, "learner", learner or settings["learner"])
        actions = _given(
            path, "actions", _literals(meta["actions"]) if actions is None else actions
        )
        kind = resolve("agent", _given(path, "agent", agent or meta["agent"]), AGENTS)
        if isinstance(kind, type) and issubclass(kind, LSERMax):
            settings.setdefault("regular_phases", math.inf)  # JSON has no ∞, so it is left out.
        resumed = make_agent(
            kind,
            variables=space,
            actions=actions,
            rewards=models.unpack_rewards(space, len(log.actions), meta["rewards"], arrays),
            **settings,
        )
        named = Variable("action", log.actions)
        if [named.find(action) for action in resumed.actions] != list(range(named.size)):
            raise InputError(f"The actions must be those in {path}, in order: {log.actions}.")
        _replay(
            resumed, log, meta["inherited"], set(arrays["acted_at"].tolist()), meta["in_episode"]
        )
    return resumed


def _replay(agent: Agent, log: Log, inherited: int, acted_at: set[int], in_episode: bool) -> None:
    agent.inherit(log.take(slice(inherited)))
    last = np.append(log.first[1:], not in_episode)
    for row in track(range(inherited, len(log)), "Resuming"):
        if agent.steps in acted_at:
            agent.prepare()
        outcome = Step(log.next_state[row], log.reward[row], log.terminated[row], last[row])
        agent.record(log.state[row], log.action[row], outcome)
    if agent.steps in acted_at:
        agent.prepare()


def registered_name(choice: Any, names: dict[str, str]) -> str | None:
    """The registered name of a name or class, if it has one."""
    if isinstance(choice, str):
        return choice
    return next(
        (name for name, home in names.items() if pkgutil.resolve_name(home) is choice), None
    )


def _given(path: str | PathLike[str], what: str, value: Any) -> Any:
    if value is None:
        raise InputError(
            f"{path} was saved with your own {what}, which a file cannot hold. "
            f"Call load_agent(path, {what}=...)."
        )
    return value


def _literals(texts: list[str]) -> list[Any] | None:
    try:
        return [ast.literal_eval(text) for text in texts]
    except (ValueError, SyntaxError):
        return None


def _check(log: Log, inherited: int) -> None:
    """Compiled loops trust their codes, so a damaged file must not reach them."""
    least = np.where(np.arange(len(log)) < inherited, MISSING, 0)[:, None]
    if not (
        log.slots.dtype == CODE
        and ((least <= log.slots) & (log.slots < log.space.sizes * 2)).all()
        and ((log.action >= 0) & (log.action < len(log.actions))).all()
    ):
        raise ValueError("a state or action is out of range")
