"""Scripted studies: these learners or agents, on these domains, at these sizes, many times."""

from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from joblib import cpu_count

from fdbn.common.folders import check_folder
from fdbn.common.settings import whole
from fdbn.errors import blaming
from spi.studies.design import complete, list_runs, read_description
from spi.studies.execution import execute
from spi.studies.results import FILES, KIND, Study, pooled_tallies, tidy

__all__ = ["Study", "study"]


def study(
    source: Any = None,
    out: str | PathLike[str] | None = None,
    *,
    quick: bool = False,
    jobs: int | None = 1,
    scheduler: str | None = None,
    **settings: Any,
) -> Study:
    """Run a built-in study, a TOML file or a dict. `settings` are keys that add to it or replace.

    With `out`, the results are written there, and runs that finished there before are not run
    again. `quick` runs a small version. `jobs` is the number of processes (None for one per core),
    and `scheduler` the address of a Dask scheduler to use in their place.
    """
    jobs = cpu_count() if jobs is None or jobs == -1 else whole("jobs", jobs)
    description, folder = read_description(source)
    with blaming(source) if isinstance(source, str | PathLike) else nullcontext():
        chosen = complete(description, settings, quick)
        if out is not None:
            check_folder(out, KIND, FILES)
        runs = list_runs(chosen, folder)
    rows, reused = execute(runs, None if out is None else Path(out), jobs, scheduler)
    result = Study(tidy(runs, rows), pooled_tallies(runs, rows), chosen, reused)
    if out is not None:
        result.save(out)
    return result
