"""The flags that say how to read a log, shared by every command that takes one."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from fdbn.reading.log.options import ReadingOptions
from spi.cli.options import Options


@Parameter(name="*", group="Reading the log", negative=())
@dataclass(frozen=True)
class LogOptions(ReadingOptions, Options):
    """The reader's options. Only those that are typed otherwise than in Python are listed here."""

    state: str | None = None
    action: str | None = None
    next: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None
    wide: Annotated[bool | None, Parameter(negative="--no-wide")] = None
    bins: Annotated[list[str] | None, Parameter(consume_multiple=False)] = None
    late_reward: Annotated[bool | None, Parameter(negative="--no-late-reward")] = None
    missing: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None
