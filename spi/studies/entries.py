"""One entry of a study's `domains`, `learners` or `agents`, read and checked."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import pandas as pd

import domains
from fdbn.common.registry import imported, resolve, settings_of
from fdbn.common.settings import number, whole
from fdbn.errors import InputError, listing, unknown
from fdbn.learners import LEARNERS
from fdbn.log import Log
from fdbn.mdp import MDP
from fdbn.model import Model
from fdbn.reading import LOG_OPTIONS, read_inputs, read_policy
from fdbn.storage.models import load
from spi.methods import METHODS, make_method
from spi.planning import as_mdp
from spi.studies.contestants import Offline, Online
from spi.studies.log_sources import Domain, Recording

# Options of a learner or an agent whose text is the name of a file.
FILE_OPTIONS = ("parents", "order", "log")
IMPROVING_KEYS: tuple[str, ...] = ("confidence", "planner")
OFFLINE_KEYS = ("method", "absorbing", "learn_baseline", "learn_rewards", *IMPROVING_KEYS)


def as_entry(entry: Any) -> dict[str, Any]:
    """An entry as a table of keys, which a bare name, class or object is short for."""
    if isinstance(entry, Mapping):
        return dict(entry)
    if isinstance(entry, Log | pd.DataFrame):
        return {"log": entry}
    return {"model" if isinstance(entry, MDP | Model) else "name": entry}


def label_of(entry: Mapping[str, Any], sources: tuple[str, ...]) -> str:
    """What the table and the figures call an entry, which has exactly one of `sources`."""
    given = [key for key in sources if key in entry]
    if not given:
        for key in entry:
            error = unknown("key", key, sources)
            if "Did you mean" in str(error):
                raise error
    if len(given) != 1:
        raise InputError(
            f"The entry with {listing(entry) or 'no keys'} needs one of: {listing(sources)}."
        )
    key, source = given[0], entry[given[0]]
    if "label" in entry:
        return str(entry["label"])
    if key != "name":
        return Path(source).name.split(".")[0] if isinstance(source, str | PathLike) else key
    name = source.rpartition(":")[2] if isinstance(source, str) else _name(source)
    return f"{name} + {_name(entry['method'])}" if "method" in entry else name


def check_keys(entry: Mapping[str, Any], valid: tuple[str, ...] | list[str]) -> None:
    for key in entry:
        if key not in valid:
            raise unknown("key", key, valid)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} is {value!r}. It must be true or false.")
    return value


def read_arena(entry: dict[str, Any], folder: Path) -> Domain | Recording:
    """A built-in domain (`name`), the user's `model` or the user's `log`."""
    if "log" in entry:
        check_keys(entry, ("log", "label", "held_out", *LOG_OPTIONS))
        share = number("held_out", entry.get("held_out", 0.2), most=0.9, positive=True)
        options = {name: entry[name] for name in LOG_OPTIONS if name in entry}
        return Recording(read_inputs(_located(entry["log"], folder), **options).log, share)
    common = ("label", "baseline", "horizon")
    if "model" in entry:
        check_keys(entry, ("model", "rewards", "start", *common))
        model, rewards, start = (
            _located(entry.get(k), folder) for k in ("model", "rewards", "start")
        )
        world = Domain(
            as_mdp(load(model) if isinstance(model, Path) else model, rewards, start), {}
        )
    else:
        takes = settings_of(resolve("domain", str(entry["name"]), domains.DOMAINS))
        everyday = entry["name"] not in domains.FACTORED
        check_keys(entry, ("name", *takes, *(("label",) if everyday else common)))
        world = Domain(entry["name"], {name: entry[name] for name in takes if name in entry})
    if "horizon" in entry:
        world = replace(world, horizon=whole("horizon", entry["horizon"]))
    if "baseline" in entry:
        mdp, table = cast(MDP, world.make(0)), entry["baseline"]
        table = table if isinstance(table, str) and table == "uniform" else _located(table, folder)
        world = replace(world, baseline=read_policy(table, mdp.space, mdp.actions))
    return world


def read_offline(entry: dict[str, Any], folder: Path) -> Offline:
    """A learner and its options, with those of its method."""
    options = _options(entry, folder)
    learner = imported(entry["name"], folder)
    method = imported(options.pop("method", None), folder)
    for_method = settings_of(resolve("method", method or "spibb", METHODS))
    takes = settings_of(resolve("learner", learner, LEARNERS))
    if not _takes_any(resolve("learner", learner, LEARNERS)):
        check_keys(options, [*takes, *for_method, *OFFLINE_KEYS, "label", "on"])
    method_options = {name: options.pop(name) for name in for_method if name in options}
    make_method(method or "spibb", **method_options)
    absorbing = flag("absorbing", options.pop("absorbing", False))
    withheld = tuple(
        name
        for name in ("baseline", "rewards")
        if flag(f"learn_{name}", options.pop(f"learn_{name}", False))
    )
    improving = {name: options.pop(name) for name in IMPROVING_KEYS if name in options}
    return Offline(learner, options, method, method_options, absorbing, improving, withheld)


def read_online(entry: dict[str, Any], folder: Path) -> Online:
    """An agent and its options."""
    options = _options(entry, folder)
    if "learner" in options:
        options["learner"] = imported(options["learner"], folder)
    return Online(imported(entry["name"], folder), options)


def _options(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """An entry's options. Text that names a file becomes its path, so that its content counts."""
    options = {name: value for name, value in entry.items() if name not in ("name", "label")}
    for name, value in options.items():
        if isinstance(value, str):
            path = folder / value
            if name in FILE_OPTIONS or (path.suffix and path.is_file()):
                options[name] = path
    return options


def _located(source: Any, folder: Path) -> Any:
    """File names are relative to the study's own file."""
    if isinstance(source, list):
        return [_located(part, folder) for part in source]
    return folder / source if isinstance(source, str | PathLike) else source


def _name(choice: Any) -> str:
    return choice if isinstance(choice, str) else getattr(choice, "__name__", type(choice).__name__)


def _takes_any(maker: Any) -> bool:
    parameters = inspect.signature(maker).parameters.values() if settings_of(maker) else ()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
