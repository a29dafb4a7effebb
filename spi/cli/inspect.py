"""`fdbn inspect`."""

from pathlib import Path

from spi.cli.log_options import LogOptions
from spi.cli.options import given


def inspect(
    log: Path,
    /,
    *,
    baseline: str | None = None,
    rewards: list[Path] | None = None,
    reading: LogOptions | None = None,
) -> None:
    """Show how a log is read, its variables and actions, and what will limit the analysis.

    Parameters
    ----------
    log
        The log: a table's file, a folder of such files, or the folder of a Minari data set.
    baseline
        A policy table, or uniform, to check against the log.
    rewards
        A reward table to check against the log. May be repeated.
    """
    from fdbn.reading import inspect_log

    print(inspect_log(log, baseline, rewards, **given(reading)))
