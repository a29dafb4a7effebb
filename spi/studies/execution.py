"""Handing runs to joblib or Dask, and keeping each one as it finishes."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from joblib import Parallel, delayed

from fdbn.common.progress import track
from fdbn.errors import InputError
from spi.studies.contestants import Row
from spi.studies.fingerprint import versions
from spi.studies.runs import Run, failure, perform

JOURNAL = ".fdbn-runs.jsonl"
Done = tuple[str, list[Row]]


def execute(
    runs: list[Run], out: Path | None, jobs: int, scheduler: str | None
) -> tuple[dict[str, list[Row]], int]:
    """The rows of every run by its key, and how many runs an earlier call had finished."""
    rows = _recall(out / JOURNAL, {run.key for run in runs}) if out else {}
    reused = sum(run.key in rows for run in runs)
    pending = {run.key: run for run in runs if run.key not in rows}
    batches: dict[object, list[Run]] = {}
    # Repetition by repetition, so that an interrupted study has covered every setting.
    for run in sorted(pending.values(), key=lambda run: run.repetition):
        log = (run.domain, run.episodes, run.repetition) if run.episodes else run.key
        batches.setdefault(log, []).append(run)
    if batches:
        work = list(batches.values())
        finished = _on_dask(work, scheduler) if scheduler else _on_joblib(work, jobs)
        with _journal(out) as keep:
            for key, result in track(finished, "Runs", len(pending)):
                rows[key] = result
                if "error" not in result[0]:
                    keep((key, result))
    return rows, reused


def _on_joblib(batches: list[list[Run]], jobs: int) -> Iterator[Done]:
    task = partial(delayed(perform), expected=versions())
    while batches:
        seen = set()
        parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1)
        try:
            for done in parallel(map(task, batches)):
                seen.add(done[0][0])
                yield from done
            return
        except BrokenExecutor:
            batches = [batch for batch in batches if batch[0].key not in seen]
        # A worker died. The runs that were under way go again one by one, to find the cause.
        suspects, batches = batches[: 2 * jobs], batches[2 * jobs :]
        for run in (run for batch in suspects for run in batch):
            try:
                yield from Parallel(jobs)([task([run])])[0]
            except BrokenExecutor:
                yield run.key, failure(RuntimeError("The run's process crashed or was killed."))


def _on_dask(batches: list[list[Run]], scheduler: str) -> Iterator[Done]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        raise InputError("A scheduler needs Dask. Install fdbn with its dask extra.") from error
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler}: {error}. Check the address."
        ) from error
    with client:
        futures = client.map(perform, batches, expected=versions(), pure=False)
        batch_of = dict(zip(futures, batches, strict=True))
        for future in as_completed(futures, loop=client.loop):
            try:
                done = future.result()
            except Exception as error:
                done = [(run.key, failure(error)) for run in batch_of[future]]
            yield from done


def _recall(journal: Path, keys: set[str]) -> dict[str, list[Row]]:
    rows = {}
    if journal.is_file():
        with journal.open("rb") as lines:
            for line in lines:
                try:
                    key, result = json.loads(line)
                    if key in keys:
                        rows[key] = result
                except (ValueError, TypeError):
                    continue  # the line that a killed process was writing
    return rows


@contextmanager
def _journal(out: Path | None) -> Iterator[Callable[[Done], object]]:
    """A function that appends one finished run to the folder's journal."""
    if out is None:
        yield lambda done: None
        return
    out.mkdir(parents=True, exist_ok=True)
    with (out / JOURNAL).open("ab", buffering=0) as file:
        # The newline comes first, to close a line that was left unfinished.
        yield lambda done: file.write(f"\n{json.dumps(done)}".encode())
