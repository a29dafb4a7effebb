"""Output folders, in which fdbn replaces its own earlier files and never touches any other.

A hidden ledger holds the checksum of each file that fdbn wrote, by kind of output. So a result can
share a folder with the log that it came from, and a file that the user has edited counts as theirs.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from fdbn.common.files import replacing
from fdbn.errors import InputError

LEDGER = ".fdbn-files.json"
Ledger = dict[str, dict[str, list[str]]]


def checksum(path: str | PathLike[str]) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_folder(out: str | PathLike[str], kind: str = "output", names: Iterable[str] = ()) -> None:
    """Refuse a folder in which files called `names` could not be written. Changes nothing."""
    folder = Path(out)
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
            with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as draft:
                yield Path(draft)
                _publish(Path(draft), folder, kind, names)
    except BaseException:
        for path in made:
            with suppress(OSError):
                path.rmdir()
        raise


def _publish(draft: Path, folder: Path, kind: str, names: list[str]) -> None:
    new = {path.name: [checksum(path)] for path in sorted(draft.iterdir())}
    check_folder(folder, kind, [*new, *names])
    ledger = _read_ledger(folder)
    old = ledger.get(kind, {})
    # Both versions are on record while files move, so that a crash leaves none looking foreign.
    _write_ledger(folder, ledger | {kind: old | {n: old.get(n, []) + new[n] for n in new}})
    for path in list(folder.iterdir()):
        if _ours(folder, path.name, old):
            path.unlink()
    for name in new:
        (draft / name).replace(folder / name)
    _write_ledger(folder, ledger | {kind: new})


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


def _write_ledger(folder: Path, ledger: Ledger) -> None:
    with replacing(folder / LEDGER) as draft:
        draft.write_text(json.dumps({"version": 1, "outputs": ledger}, indent=1), encoding="utf-8")


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from error
