"""A study's description, checked whole and turned into runs before any of them starts."""

import math
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from domains.everyday.process import Process
from fdbn import limits
from fdbn.bellman import check_discount
from fdbn.common.settings import number, whole
from fdbn.errors import InputError, unknown
from fdbn.mdp import MDP
from fdbn.tabular import cost
from spi.studies import entries
from spi.studies.contestants import Offline, Online
from spi.studies.fingerprint import Parcel
from spi.studies.log_sources import Domain, Recording, true_parents
from spi.studies.runs import Run

BUILT_IN = Path(__file__).parent / "built_in"
RUNS = 10**6
LOG_CELLS = 2**30
CHECKPOINTS = 30
DEFAULTS: dict[str, Any] = {
    "domains": [],
    "learners": [],
    "agents": [],
    "episodes": [10, 20, 50, 100, 200, 500],
    "steps": 3000,
    "repetitions": 10,
    "seed": 0,
    "discount": 0.99,
    "plan": True,
}


def read_description(source: Any) -> tuple[dict[str, Any], Path]:
    """The keys of a built-in study, a TOML file or a dict, and the folder that its files are in."""
    if source is None or isinstance(source, Mapping):
        return dict(source or {}), Path()
    if not isinstance(source, str | PathLike):
        raise InputError(f"A study is a name, a TOML file or a dict, not {source!r}.")
    names = sorted(path.stem for path in BUILT_IN.glob("*.toml"))
    path = BUILT_IN / f"{source}.toml" if str(source) in names else Path(source)
    if not path.suffix and not path.is_file():
        raise InputError(f"{unknown('study', source, names)} Or give a .toml file.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error


def complete(
    description: Mapping[str, Any], overrides: Mapping[str, Any], quick: bool
) -> dict[str, Any]:
    """All settings. `quick` applies the description's `quick` table, or else shrinks it."""
    entries.check_keys(description, [*DEFAULTS, "quick"])
    small = description.get("quick", {})
    if not isinstance(small, Mapping):
        raise InputError(f"quick is {small!r}. It must be a table of the keys to change.")
    entries.check_keys({**small, **overrides}, list(DEFAULTS))
    settings = {key: description.get(key, default) for key, default in DEFAULTS.items()}
    settings = _checked(settings | dict(small if quick else {}) | dict(overrides))
    if quick and not small:
        settings["repetitions"] = min(settings["repetitions"], 2)
        settings["episodes"], settings["steps"] = settings["episodes"][:3], settings["steps"][:3]
    return settings


def _checked(settings: dict[str, Any]) -> dict[str, Any]:
    steps = settings["steps"]
    if not _is_list(steps):
        last = whole("steps", steps)
        steps = {math.ceil(last * k / CHECKPOINTS) for k in range(1, CHECKPOINTS + 1)}
    check_discount(number("discount", settings["discount"]))
    checked = {
        **{key: _listed(settings[key]) for key in ("domains", "learners", "agents")},
        "episodes": sorted({whole("episodes", size) for size in _listed(settings["episodes"])}),
        "steps": sorted({whole("steps", step) for step in steps}),
        "repetitions": whole("repetitions", settings["repetitions"]),
        "seed": whole("seed", settings["seed"], least=0),
        "discount": float(settings["discount"]),
        "plan": entries.flag("plan", settings["plan"]),
    }
    for key in ("domains", "episodes", "steps"):
        if not checked[key]:
            raise InputError(f"The study has no {key}. Give at least one.")
    if not checked["learners"] and not checked["agents"]:
        raise InputError('The study has no learners and no agents. Add, say, learners = ["bayes"].')
    return checked


def list_runs(settings: dict[str, Any], folder: Path) -> list[Run]:
    """Every run, in the order of the results. Raises if any of them could not start."""
    sizes, repetitions = settings["episodes"], settings["repetitions"]
    each = len(settings["learners"]) * len(sizes) + len(settings["agents"])
    limits.require(len(settings["domains"]) * each * repetitions, RUNS, "runs", "Split the study.")
    arenas = _labelled(settings["domains"], ("name", "model", "log"))
    contestants = _labelled([*settings["learners"], *settings["agents"]], ("name",))
    runs: list[Run] = []
    for domain, entry in arenas.items():
        with _about(f"Domain {domain!r}"):
            arena = entries.read_arena(entry, folder)
            mdp = _check_arena(arena, settings)
            place = Parcel(arena)
        for k, (algorithm, keys) in enumerate(contestants.items()):
            offline = k < len(settings["learners"])
            with _about(f"{'Learner' if offline else 'Agent'} {algorithm!r} on {domain!r}"):
                read = entries.read_offline if offline else entries.read_online
                contestant = read(_on(keys, domain, list(arenas)), folder)
                parcel, learning = Parcel(contestant), ""
                if isinstance(contestant, Offline):
                    learning = Parcel((contestant.learner, contestant.options)).fingerprint
                # On a copy, as a learner or an agent that was given as an object has state.
                _check_contestant(parcel.open(), arena, mdp)
            steps = () if offline else tuple(settings["steps"])
            shared = settings["seed"], settings["discount"], settings["plan"]
            runs += (
                Run(domain, place, algorithm, parcel, learning, size, steps, repetition, *shared)
                for size in (sizes if offline else [None])
                for repetition in range(repetitions)
            )
    return runs


def _labelled(listed: list[Any], sources: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    labelled = {}
    for entry in map(entries.as_entry, listed):
        label = entries.label_of(entry, sources)
        if label in labelled:
            raise InputError(
                f'Two entries are called {label!r}. Give one a label = "..." of its own.'
            )
        labelled[label] = entry
    return labelled


def _on(entry: dict[str, Any], domain: str, domains: list[str]) -> dict[str, Any]:
    """An entry's keys, with those that its `on` table sets for this domain."""
    special = entry.get("on", {})
    if not isinstance(special, Mapping) or not all(
        isinstance(s, Mapping) for s in special.values()
    ):
        raise InputError("on must hold one table per domain, as in on.taxi = { min_count = 20 }.")
    for name in special:
        if name not in domains:
            raise unknown("domain under on:", name, domains)
    return {key: value for key, value in entry.items() if key != "on"} | dict(
        special.get(domain, {})
    )


def _check_arena(arena: Domain | Recording, settings: dict[str, Any]) -> MDP | Process | None:
    if isinstance(arena, Recording):
        if settings["agents"]:
            raise InputError("Agents cannot act in a log. Put them in a study of their own.")
        arena.check(settings["episodes"][-1])
        return None
    mdp = arena.make(0)
    if isinstance(mdp, Process):
        if settings["agents"]:
            raise InputError("Agents cannot act in an everyday world. Give them a factored domain.")
        cells = mdp.cells(settings["episodes"][-1])
        limits.require(cells, LOG_CELLS, "cells in the largest log", "Use fewer episodes.")
        return mdp
    if settings["learners"]:
        cells = settings["episodes"][-1] * mdp.horizon * (2 * len(mdp.space) + 5)
        limits.require(cells, LOG_CELLS, "cells in the largest log", "Use fewer episodes.")
        if settings["plan"] and cost(mdp.model) == math.inf:
            raise InputError(
                "It is too large to solve exactly. Set plan = false to study structure alone."
            )
        mdp.baseline(mdp.starts)
    return mdp


def _check_contestant(
    contestant: Offline | Online, arena: Domain | Recording, mdp: MDP | Process | None
) -> None:
    if isinstance(contestant, Online):
        if isinstance(mdp, MDP):
            contestant.run(mdp, (1,), seed=0)
        return
    learner = contestant.make(true_parents(mdp), seed=0)
    if isinstance(arena, Recording):
        learner.start(arena.log.space, arena.log.actions)
    elif isinstance(mdp, MDP):
        learner.start(mdp.space, mdp.actions)
    if contestant.needs_improve(learner):
        if contestant.absorbing:
            raise InputError("absorbing needs a method, and the baseline and rewards given.")
        from spi.improvement.improve import check_settings

        check_settings(**contestant.improving)
    elif contestant.improving:
        raise InputError(
            f"{next(iter(contestant.improving))} is for the default method alone. Remove it."
        )


@contextmanager
def _about(subject: str) -> Iterator[None]:
    """Say which entry an error is about. The user's own class, or a value's type, may raise any."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from error
    except Exception as error:
        raise InputError(f"{subject} cannot start: {type(error).__name__}: {error}") from error


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | np.ndarray)


def _listed(value: Any) -> list[Any]:
    return list(value) if _is_list(value) else [value]
