"""The flags that say how to read a log, shared by every command that takes one."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter


@Parameter(name="*", group="Reading the log", negative=())
@dataclass(frozen=True)
class LogOptions:
    """How to read the log.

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

    state: str | None = None
    action: str | None = None
    reward: str | None = None
    cost: str | None = None
    outcome: str | None = None
    episode: str | None = None
    step: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    propensity: str | None = None
    count: str | None = None
    next: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None
    wide: Annotated[bool | None, Parameter(negative="--no-wide")] = None
    ends: str | None = None
    gaps: str | None = None
    bins: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None
    late_reward: Annotated[bool | None, Parameter(negative="--no-late-reward")] = None
    missing: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
    empty_action: str | None = None

    def keywords(self) -> dict[str, Any]:
        """The flags that were given, as options for `fdbn.read_log`."""
        return {name: value for name, value in asdict(self).items() if value is not None}
