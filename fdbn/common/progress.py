"""A progress bar for long work."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a bar on standard error if it is a terminal and the work is long."""
    return iter(bar(items, description, total))


def bar(items: Iterable[T] | None, description: str, total: int | None = None) -> tqdm:
    return tqdm(items, description, total, leave=False, delay=1, disable=None)
