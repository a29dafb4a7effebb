"""The one file format: a zip of one JSON document and plain `.npy` arrays. Nothing is pickled."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdbn import limits
from fdbn.common.drafts import recover
from fdbn.common.files import replacing
from fdbn.errors import InputError

VERSION = 2
UNPACKED_BYTES = 2**32
HEADER = "fdbn.json"
HEADER_BYTES = 2**28

Arrays = dict[str, NDArray[Any]]
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, TokenError, MemoryError),
    *(ValueError, LookupError, TypeError, AttributeError, SyntaxError, OSError),
)


def check_target(path: str | PathLike[str], kind: str) -> None:
    """Refuse a `path` at which saving would destroy anything but an archive of this `kind`."""
    target = Path(path)
    try:
        if not target.exists() or (target.is_file() and not target.stat().st_size):
            return
        with zipfile.ZipFile(target) as archive:
            ours = _header(archive, target)["kind"] == kind
    except _DAMAGE:
        ours = False
    if not ours:
        raise InputError(
            f"{target} exists and is not a saved {kind}, so it is left alone. "
            "Choose another file name, or delete it first."
        )


def write_archive(
    path: str | PathLike[str], kind: str, meta: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write JSON data and named arrays, whole or not at all. Equal content gives equal bytes."""
    check_target(path, kind)
    header = json.dumps(
        {"kind": kind, "version": VERSION, "arrays": list(arrays), "meta": meta}, default=plain
    )
    size = sum(np.asarray(array).nbytes + 128 for array in arrays.values()) + len(header)
    limits.require(size, UNPACKED_BYTES, f"bytes in the {kind}", "Use fewer variables or values.")
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(HEADER, "w") as member:
            member.write(header.encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)


def read_archive(path: str | PathLike[str], kind: str) -> tuple[dict[str, Any], Arrays]:
    """The JSON data and the arrays that `write_archive` stored under this `kind`."""
    recover(Path(path).parent)
    with reading(path, kind), zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.require(size, UNPACKED_BYTES, f"bytes in {path} once unpacked", "Check the file.")
        header = _header(archive, path)
        if header["kind"] != kind:
            raise InputError(f"{path} holds a saved {header['kind']}. Give a saved {kind}.")
        if header["version"] > VERSION:
            raise InputError(
                f"{path} has format version {header['version']}, and this fdbn reads up to "
                f"{VERSION}. Upgrade fdbn."
            )
        arrays = {}
        for name in header["arrays"]:
            with archive.open(f"{name}.npy") as member:
                arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                # Reading to the end is what makes zipfile check the member's CRC.
                expect(not member.read(1), "nothing after an array")
        return header["meta"], arrays


@contextmanager
def reading(path: str | PathLike[str], kind: str) -> Iterator[None]:
    """Turn whatever a missing, foreign or damaged file raises in this block into one message."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a saved {kind}.") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not a {kind} saved by fdbn, or it is damaged ({error}). "
            "Check the name, or save it again."
        ) from error


def expect(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"expected {what}")


def _header(archive: zipfile.ZipFile, path: str | PathLike[str]) -> dict[str, Any]:
    size = archive.getinfo(HEADER).file_size
    limits.require(size, HEADER_BYTES, f"bytes in the header of {path}", "Check the file.")
    return json.loads(archive.read(HEADER))


def plain(value: Any) -> Any:
    """The `default` for `json.dumps` that writes NumPy values as plain ones."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"{value!r} is not JSON data")
