"""The parents file: `{action: {variable: [parent, ...]}}`."""

import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from fdbn.errors import InputError

_FORM = 'Write {"action": {"variable": ["parent", ...]}}.'


def read_parents(
    source: str | PathLike[str] | Mapping[Any, Any],
) -> dict[str, dict[str, list[str]]]:
    """The parents of each variable under each action, from a JSON file or a dict."""
    name, parents = "parents", source
    if isinstance(source, str | PathLike):
        name, parents = str(source), read_json(source)
    if not isinstance(parents, Mapping):
        raise InputError(f"{name} holds a {type(parents).__name__}. {_FORM}")
    for action, families in parents.items():
        if not isinstance(families, Mapping):
            raise InputError(f"{name}: action {action!r} has {families!r:.60}. {_FORM}")
        for variable, names in families.items():
            listed = isinstance(names, list | tuple | set | frozenset)
            if not listed or not all(isinstance(parent, str | int) for parent in names):
                raise InputError(
                    f"{name}: the parents of {variable!r} under {action!r} are {names!r:.60}, "
                    f"not a list of names. {_FORM}"
                )
    return {
        str(action): {str(variable): list(map(str, names)) for variable, names in families.items()}
        for action, families in parents.items()
    }


def read_json(path: str | PathLike[str]) -> Any:
    """The contents of a JSON file, in which no key may have two values."""

    def once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        seen: dict[str, Any] = {}
        for key, value in pairs:
            if seen.setdefault(key, value) != value:
                raise InputError(f"{path} gives {key!r} twice. Keep one.")
        return seen

    try:
        return json.loads(Path(path).expanduser().read_bytes(), object_pairs_hook=once)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not JSON in UTF-8: {error}. Correct it there.") from error
