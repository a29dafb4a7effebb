"""A progress bar for long work."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a bar on standard error if it is a terminal and the work is long."""
    return iter(bar(items, description, total))


def bar(items: Iterable[T] | None, description: str, total: int | None = None) -> tqdm:
    return tqdm(items, description, total, leave=False, delay=1, disable=None)


@contextmanager
def working(description: str) -> Iterator[None]:
    """Show the time that a job has taken so far, also between the steps that have bars."""
    done = threading.Event()
    with tqdm(
        desc=description, bar_format="{desc} {elapsed}", leave=False, delay=2, disable=None
    ) as clock:

        def tick() -> None:
            while not done.wait(0.5):
                clock.update()

        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            done.set()
            ticker.join()
