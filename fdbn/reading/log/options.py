"""The options that say how to read a log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class ReadingOptions:
    """See `fdbn.read_log`."""

    state: Names = None
    action: Names = None
    reward: str | None = None
    episode: str | None = None
    step: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    propensity: str | None = None
    bins: Mapping[str, Any] | Names = None
    late_reward: bool = False
    missing: Names = None


LOG_OPTIONS = tuple(option.name for option in fields(ReadingOptions))


def is_none(given: object) -> bool:
    return given is False or (isinstance(given, str) and given.strip().lower() == "none")


def as_list(given: object) -> list[str]:
    """Names from a list of them, or from one text with commas between them."""
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    if isinstance(given, Iterable):
        return [str(name) for name in given]
    return [] if given is None else [str(given)]
