"""Choosing a learner, method or agent by name, class or instance."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from fdbn.errors import InputError, listing, unknown


def resolve(kind: str, choice: Any, names: Mapping[str, str]) -> Any:
    """What a name stands for in `names` (name: "module:attribute"); anything else as it is."""
    if not isinstance(choice, str):
        return choice
    if choice not in names:
        raise unknown(kind, choice, names)
    return pkgutil.resolve_name(names[choice])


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
