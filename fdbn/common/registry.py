"""Choosing a learner, method or agent by name, class or instance."""

import inspect
import pkgutil
import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fdbn.errors import InputError, listing, unknown


def resolve(kind: str, choice: Any, names: Mapping[str, str]) -> Any:
    """What a name stands for in `names` (name: "module:attribute"); anything else as it is."""
    if not isinstance(choice, str):
        return choice
    if choice not in names:
        raise unknown(kind, choice, names)
    return pkgutil.resolve_name(names[choice])


def imported(choice: Any, folder: Path = Path()) -> Any:
    """The class that "file.py:Class" or "module:Class" stands for; anything else as it is.

    This runs the file, so `choice` must be the user's own word, and never come from a saved file.
    """
    if not isinstance(choice, str) or ":" not in choice:
        return choice
    home, _, name = choice.rpartition(":")
    beside = str((folder / home).parent.resolve() if home.endswith(".py") else folder.resolve())
    if beside not in sys.path:
        sys.path.append(beside)
    try:
        if home.endswith(".py"):
            members = runpy.run_path(file := str((folder / home).resolve()), run_name=file)
        else:
            members = vars(pkgutil.resolve_name(f"{home}:"))
    except Exception as error:
        raise InputError(f"Cannot load {home}: {type(error).__name__}: {error}") from error
    if name not in members:
        classes = [key for key, member in members.items() if isinstance(member, type)]
        raise unknown(f"class in {home}:", name, classes)
    return members[name]


def settings_of(maker: Any) -> list[str]:
    """The names of the options that a class or function takes."""
    return (
        list(inspect.signature(maker).parameters)
        if inspect.isroutine(maker) or isinstance(maker, type)
        else []
    )


def build(kind: str, choice: Any, names: Mapping[str, str], options: Mapping[str, Any]) -> Any:
    """Make `choice` with `options`. An option that it does not take is an error."""
    maker = resolve(kind, choice, names)
    if not (inspect.isroutine(maker) or isinstance(maker, type)):
        if options:
            raise InputError(f"Give {listing(options)} to the {kind}'s own constructor.")
        return maker
    parameters = inspect.signature(maker).parameters
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for option in options.keys() - parameters.keys():
            name = choice if isinstance(choice, str) else maker.__name__
            raise unknown(f"option for the {kind} {name!r}:", option, parameters)
    return maker(**options)
