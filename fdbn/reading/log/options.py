"""The options that say how to read a log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from fdbn.errors import unknown

Names = str | Sequence[str] | None
_CHOICES = {"ends": ("terminated", "cut-off"), "gaps": ("drop", "hold", "ignore")}


@dataclass(frozen=True)
class ReadingOptions:
    """None leaves a matter to the reader, which asks if in doubt. `--help` prints these entries.

    Parameters
    ----------
    state
        The state columns, as a,b,c. By default, those with a next_ column or no other role.
    action
        The action column. Several, as a,b, are taken together as one action. Or none.
    reward
        The reward column, or none.
    cost
        A column to subtract from the reward, which may then be absent.
    outcome
        A column that is paid once, at the end of each episode.
    episode
        The column that says whose row it is, each for single decisions, or none for one long run.
    step
        The column of numbers or dates that orders an episode's rows, or none for the file's order.
    terminated
        The column that is true where nothing follows, or none.
    truncated
        The column that is true where an episode was cut off, or none.
    propensity
        The column of the chance that the logged action had, or none.
    count
        The column that says how many times each row occurred.
    next
        The column that holds a variable's next value, as s=sp. May be repeated.
    wide
        Each row is an episode, with columns such as L1,A1,L2,A2,Y. Roles name stems: --action A.
    ends
        How to read an episode that just stops: terminated or cut-off.
    gaps
        Skipped steps: drop the row before them, hold its state and action, or ignore them.
    bins
        Bin a number: x=5 (quantiles), x=10,20,50 (edges) or x=none. May be repeated.
    late_reward
        Each reward is recorded one row after the decision that earned it.
    missing
        The words that stand for an empty cell, as NA,-99, or none if every word is a label.
    empty_action
        The action that an empty cell stands for, or unknown to leave such rows out.
    """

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
