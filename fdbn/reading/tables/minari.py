"""Minari data sets, as a table of transitions."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fdbn import limits
from fdbn.common.progress import track
from fdbn.errors import InputError
from fdbn.reading.tables.frames import from_frame
from fdbn.reading.tables.names import fold
from fdbn.reading.tables.table import Table, require_size

_PREFIX = "minari:"


def is_minari(source: object) -> bool:
    """Whether `source` is a data set, its folder, or `minari:` and the id of a local one."""
    if isinstance(source, str | PathLike):
        return str(source).startswith(_PREFIX) or _data_folder(Path(source)) is not None
    return hasattr(type(source), "iterate_episodes")


def _data_folder(path: Path) -> Path | None:
    folders = (path / "data", path)
    return next((folder for folder in folders if (folder / "metadata.json").is_file()), None)


def transitions(source: Any) -> tuple[Table, dict[str, Any]]:
    """The data set's table, and the reading options that name its columns."""
    data = _open(source) if isinstance(source, str | PathLike) else source
    if not data.total_steps:
        raise InputError("The Minari data set is empty: it has no steps.")
    columns: dict[str, list[Any]] = {}
    for episode in track(data.iterate_episodes(), "Reading", data.total_episodes):
        seen, steps = _flatten(episode.observations, "state"), len(episode.rewards)
        require_size("the Minari data set", data.total_steps, 2 * len(seen))
        taken = list(_flatten(episode.actions, "action").values())
        parts = {
            "episode": np.full(steps, episode.id),
            "step": np.arange(steps),
            "action": taken[0] if len(taken) == 1 else _combined(taken),
            "reward": episode.rewards,
            "terminated": episode.terminations,
            "truncated": episode.truncations,
        }
        # An observation keeps its name, even if that is a role's.
        roles = {role: f"({role})" if role in map(fold, seen) else role for role in parts}
        parts = {roles[role]: values for role, values in parts.items()}
        parts |= {name: values[:-1] for name, values in seen.items()}
        parts |= {f"next_{name}": values[1:] for name, values in seen.items()}
        for name, values in parts.items():
            columns.setdefault(name, []).append(values)
    frame = pd.DataFrame({name: np.concatenate(values) for name, values in columns.items()})
    table = Table(*from_frame(frame, "the Minari data set"))
    table.origin.form = "Minari"
    options: dict[str, Any] = {**roles, "state": list(seen)}
    if _is_discrete(data.observation_space):
        options["bins"] = dict.fromkeys(seen)
    return table, options


def _is_discrete(space: Any) -> bool:
    """Whether the environment's variables are labels, however many values they have."""
    parts = getattr(space, "spaces", None)
    if parts is None:
        return type(space).__name__ != "Box"
    return all(map(_is_discrete, parts.values() if isinstance(parts, Mapping) else parts))


def _combined(parts: list[Any]) -> list[str]:
    return ["+".join(map(str, values)) for values in zip(*parts, strict=True)]


def _open(source: str | PathLike[str]) -> Any:
    try:
        import minari

        folder = _data_folder(Path(source))
        if folder:
            return minari.MinariDataset(folder)
        return minari.load_dataset(str(source).removeprefix(_PREFIX), download=False)
    except ImportError as error:
        raise InputError(f"Reading {source} needs Minari: install fdbn[minari].") from error
    except (OSError, ValueError, KeyError, AssertionError) as error:
        raise InputError(f"Cannot read the Minari data set {source}: {error}") from error


def _flatten(values: Any, name: str, top: bool = True) -> dict[str, Any]:
    """One array over time for each entry of a space, however it is nested."""
    if isinstance(values, Mapping):
        parts = {str(key) if top else f"{name}_{key}": part for key, part in values.items()}
    elif isinstance(values, tuple):
        parts = {f"{name}_{place}": part for place, part in enumerate(values)}
    else:
        table = np.asarray(values).reshape(len(values), -1)
        fix = "Reduce the observations to a few variables, and pass a DataFrame."
        limits.require(2 * table.shape[1], limits.COLUMNS, f"columns for {name!r}", fix)
        if table.shape[1] == 1:
            return {name: table[:, 0]}
        return {f"{name}_{place}": column for place, column in enumerate(table.T)}
    return {k: v for key, part in parts.items() for k, v in _flatten(part, key, False).items()}
