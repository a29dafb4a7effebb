"""The options that say how to read a log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from fdbn.errors import unknown

Names = str | Sequence[str] | None
_CHOICES = {"ends": ("terminated", "cut-off"), "gaps": ("drop", "hold", "ignore")}


@dataclass(frozen=True)
class ReadingOptions:
    """See `fdbn.read_log`. None leaves a matter to the reader, which asks if it is in doubt."""

    state: Names = None
    action: Names = None
    reward: str | None = None
    cost: str | None = None
    outcome: str | None = None
    episode: str | None = None
    step: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    propensity: str | None = None
    count: str | None = None
    next: Mapping[str, str] | Names = None
    wide: bool | None = None
    ends: str | None = None
    gaps: str | None = None
    bins: Mapping[str, Any] | Names = None
    late_reward: bool | None = None
    missing: Names = None
    empty_action: str | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise unknown(f"value of --{name}:", getattr(self, name), choices)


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
