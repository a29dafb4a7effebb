"""The errors that users are meant to read."""

import difflib
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command line exits with 2."""


class TooLargeError(InputError):
    """The job is past one of the limits in `fdbn.limits`."""


class ConvergenceError(RuntimeError):
    """A solver stopped before it reached its tolerance."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Put `source` before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names joined by commas, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def typed(value: object) -> str:
    """A flag's value as a shell takes it. Double quotes work on Windows too, where they suffice."""
    text = str(value)
    if re.fullmatch(r"[\w@%+=:,./-]+", text):
        return text
    return shlex.quote(text) if re.search(r'["$`!]', text) else f'"{text}"'


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    choices = list(valid)
    nearest = difflib.get_close_matches(str(name), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    options = f" Choose from: {listing(choices)}." if choices else " There are none to choose from."
    return InputError(f"Unknown {kind} {str(name)!r}.{hint}{options}")
