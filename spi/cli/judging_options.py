"""The flags that say what a gain is and how sure it must be, shared by `improve` and `assess`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from spi.cli.options import Options


@Parameter(name="*", group="Judging a gain")
@dataclass(frozen=True)
class JudgingOptions(Options):
    """What a policy is measured by, and against.

    Parameters
    ----------
    baseline
        The policy that made the log: a table, or uniform. By default it is estimated.
    rewards
        A reward table. May be repeated, and the tables add up. By default they are learned.
    discount
        What a reward one step later is worth, from 0 to 1. By default 0.99. It may be 1 only with
        a horizon, or if episodes end.
    horizon
        The process ends after this many decisions. By default it is read from the log.
    confidence
        How sure the bound or the interval must be. By default 0.95.
    hidden_odds
        Allow for something unlogged that moves a decision's odds by this factor. By default 1.
    seed
        Fixes every random step. By default 0.
    """

    baseline: str | None = None
    rewards: Annotated[list[Path] | None, Parameter(consume_multiple=False)] = None
    discount: float | None = None
    horizon: int | None = None
    confidence: float | None = None
    hidden_odds: float | None = None
    seed: int | None = None
