"""`fdbn study`."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def study(
    study: str,
    /,
    *,
    out: Path,
    quick: Annotated[bool, Parameter(negative=())] = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    repetitions: int | None = None,
    seed: int | None = None,
) -> int:
    """Compare learners or agents over many repetitions.

    Parameters
    ----------
    study
        A TOML file, or a built-in study: structure, safe-improvement, lse-rmax or literal-line-9.
    out
        The folder for results.csv and the figures. Runs that finished there before are reused.
    quick
        Run a small version.
    jobs
        How many processes to use. By default one per core.
    scheduler
        The address of a Dask scheduler, to run on its workers instead.
    repetitions
        Replaces the study's own number.
    seed
        Replaces the study's own seed.
    """
    import spi

    changes = {"repetitions": repetitions, "seed": seed}
    settings = {name: value for name, value in changes.items() if value is not None}
    result = spi.study(study, out, quick=quick, jobs=jobs, scheduler=scheduler, **settings)
    reused = f" {result.reused:,} finished runs were reused." if result.reused else ""
    print(f"{result!r}\n\nWritten to {out}: results.csv, summary.csv and the figures.{reused}")
    failures = result.failures
    if failures.empty:
        return 0
    first = failures.iloc[0]
    print(
        f"fdbn: {len(failures):,} of the runs failed, and results.csv has their errors. The first "
        f"was {first['algorithm']} on {first['domain']}: {first['error']}",
        file=sys.stderr,
    )
    return 1
