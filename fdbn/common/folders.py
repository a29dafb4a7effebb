"""Output folders, in which fdbn replaces its own earlier files and never touches any other.

A hidden ledger holds the checksum of each file that fdbn wrote, by kind of output. So a result can
share a folder with the log that it came from, and a file that the user has edited counts as theirs.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from fdbn.common.drafts import checksum, drafting, publish, recover
from fdbn.errors import InputError

LEDGER = ".fdbn-files.json"
Ledger = dict[str, dict[str, list[str]]]


def check_folder(out: str | PathLike[str], kind: str = "output", names: Iterable[str] = ()) -> None:
    """Refuse a folder in which files called `names` could not be written."""
    folder = Path(out)
    recover(folder)
    with _writing(folder):
        nearest = next(p for p in (folder, *folder.absolute().parents) if os.path.lexists(p))
        if not nearest.is_dir():
            raise InputError(
                f"Cannot write to {folder}: {nearest} is not a folder. Choose another."
            )
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"Cannot write to {folder}: permission denied. Choose another folder.")
        ledger = _read_ledger(folder)
        for name in names:
            if os.path.lexists(folder / name) and not _ours(folder, name, ledger.get(kind, {})):
                if name in ledger.get(kind, {}):
                    reason = "has been changed since fdbn wrote it"
                elif any(name in files for files in ledger.values()):
                    reason = "belongs to another kind of fdbn output"
                else:
                    reason = "was not written by fdbn"
                raise InputError(
                    f"{folder / name} {reason}, so it is left alone. "
                    "Move it away, or choose another folder."
                )


@contextmanager
def replacing_folder(
    out: str | PathLike[str], kind: str = "output", names: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a draft folder. If the block succeeds, its files replace the earlier ones of `kind`.

    `names` are files that would be taken for part of this output, whether or not it has them.
    """
    folder, names = Path(out), list(names)
    check_folder(folder, kind, names)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        with _writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with drafting(folder) as draft:
                yield draft
                _publish(draft, folder, kind, names)
    except BaseException:
        for path in made:
            with suppress(OSError):
                path.rmdir()
        raise


def _publish(draft: Path, folder: Path, kind: str, names: list[str]) -> None:
    new = {path.name: checksum(path) for path in sorted(draft.iterdir())}
    check_folder(folder, kind, [*new, *names])
    ledger = _read_ledger(folder)
    outputs = ledger | {kind: {name: [digest] for name, digest in new.items()}}
    (draft / LEDGER).write_text(json.dumps({"version": 1, "outputs": outputs}, indent=1), "utf-8")
    files = ledger.get(kind, {})
    old = [p for p in sorted(folder.iterdir()) if p.name == LEDGER or _ours(folder, p.name, files)]
    try:
        publish(draft, new | {LEDGER: checksum(draft / LEDGER)}, old)
    except PermissionError as error:
        raise InputError(
            f"Cannot replace {Path(error.filename or '').name} in {folder}: {error.strerror}. "
            "Close any program that has it open, or choose another folder."
        ) from error


def _ours(folder: Path, name: str, files: dict[str, list[str]]) -> bool:
    return name in files and (folder / name).is_file() and checksum(folder / name) in files[name]


def _read_ledger(folder: Path) -> Ledger:
    path = folder / LEDGER
    if not path.exists():
        return {}
    try:
        outputs = json.loads(path.read_bytes())["outputs"]
        return {kind: {n: list(s) for n, s in files.items()} for kind, files in outputs.items()}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}, the list of what fdbn wrote there, is damaged. Choose another folder."
        ) from error


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from error
