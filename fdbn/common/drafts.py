"""Drafts of files, and moving several into a folder so that none is ever lost.

A draft is a hidden folder beside its targets. Its writer holds a lock, which the system drops if
the process dies. To publish, it lists the new files, moves all the old ones aside, moves the new
ones in, and deletes the list. So the folder never shows old and new files together, and while the
list exists every move can be undone: by the writer, or else by the next to use the folder.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from filelock import FileLock

PREFIX = ".fdbn-draft-"
NEW, OLD, LIST, LOCK = "new", "old", "moving.json", "lock"


def checksum(path: str | PathLike[str]) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yield an empty folder for new files. What has not been published is gone afterwards."""
    recover(folder)
    try:
        draft = Path(tempfile.mkdtemp(prefix=PREFIX, dir=folder))
        with FileLock(draft / LOCK):
            (draft / NEW).mkdir()
            yield draft / NEW
    finally:
        recover(folder)


def publish(new: Path, checksums: dict[str, str], old: Iterable[Path]) -> None:
    """Move the files of `drafting`'s folder, which have `checksums`, into the place of `old`."""
    draft = new.parent
    (draft / OLD).mkdir()
    unfinished = draft / f"{LIST}.part"
    unfinished.write_text(json.dumps(checksums), encoding="utf-8")
    unfinished.replace(draft / LIST)
    for path in old:
        path.replace(draft / OLD / path.name)
    for name in checksums:
        (new / name).replace(draft.parent / name)
    (draft / LIST).unlink()


def recover(folder: Path) -> None:
    """Undo and remove the drafts that nobody is writing. One that resists is kept for next time."""
    with suppress(OSError):
        for draft in list(folder.glob(f"{PREFIX}*")):
            # A folder may come from anyone, and a link would lead the moves out of it.
            if any(path.is_symlink() for path in (draft, draft / NEW, draft / OLD, draft / LOCK)):
                continue
            with suppress(OSError, ValueError):
                with FileLock(draft / LOCK, timeout=0):
                    _undo(draft)
                shutil.rmtree(draft)


def _undo(draft: Path) -> None:
    folder = draft.parent
    if not (draft / LIST).exists():
        return
    checksums = dict(json.loads((draft / LIST).read_bytes()))
    for path in list(folder.iterdir()):
        moved = path.name in checksums and not (draft / NEW / path.name).exists()
        # What the user has changed or put there since is theirs.
        if moved and checksum(path) == checksums[path.name]:
            path.replace(draft / NEW / path.name)
    for path in list((draft / OLD).iterdir()):
        if not (folder / path.name).exists():
            path.replace(folder / path.name)
    (draft / LIST).unlink()
