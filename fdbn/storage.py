"""Saved models: a zip archive of one JSON document and plain `.npy` arrays. Nothing is pickled."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from graphlib import TopologicalSorter
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdbn import limits
from fdbn.common.files import replacing
from fdbn.cpd import CPD, Doubt
from fdbn.errors import InputError
from fdbn.model import Model
from fdbn.space import Space, Variable

VERSION = 1
UNPACKED_BYTES = 2**32
HEADER = "fdbn.json"
HEADER_BYTES = 2**28

Arrays = dict[str, NDArray[Any]]
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, TokenError, MemoryError),
    *(ValueError, LookupError, TypeError, AttributeError, SyntaxError, OSError),
)


def save(model: Model, path: str | PathLike[str]) -> None:
    """Write a model to one file. It replaces an earlier model, and no other file."""
    write_archive(path, "model", *pack_model(model))


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote, or the one in a result folder."""
    if (Path(path) / "model.fdbn").is_file():
        path = Path(path) / "model.fdbn"
    with reading(path, "model"):
        return unpack_model(*read_archive(path, "model"))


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
                _expect(not member.read(1), "nothing after an array")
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


def pack_space(space: Space) -> list[dict[str, Any]]:
    """A space as JSON data."""
    return [{"name": v.name, "labels": v.labels, "edges": v.edges} for v in space.variables]


def unpack_space(variables: list[dict[str, Any]]) -> Space:
    """The reverse of `pack_space`."""
    return Space(
        tuple(
            Variable(
                str(v["name"]),
                tuple(map(str, v["labels"])),
                None if v["edges"] is None else tuple(map(float, v["edges"])),
            )
            for v in variables
        )
    )


def pack_model(model: Model) -> tuple[dict[str, Any], Arrays]:
    """A model as JSON data and arrays. A CPD that actions share is stored once."""
    places = {cpd: k for k, cpd in enumerate(cpd for groups in model.groups for cpd in groups)}
    meta = {
        "variables": pack_space(model.space),
        "actions": model.actions,
        "cpds": [
            {key: getattr(cpd, key) for key in ("variable", "parents", "candidates", "history")}
            for cpd in places
        ],
        "networks": [[places[cpd] for cpd in cpds] for cpds in model.cpds],
        "details": dict(model.details),
    }
    arrays = {
        f"cpd{k}.{part}": getattr(cpd, part)
        for cpd, k in places.items()
        for part in ("table", "counts", "doubt", "arcs")
        if getattr(cpd, part) is not None
    }
    return meta, arrays


def unpack_model(meta: Mapping[str, Any], arrays: Arrays) -> Model:
    """The reverse of `pack_model`. Content that is no model raises what `reading` reports."""
    space = unpack_space(meta["variables"])
    cpds = [
        CPD(
            entry["variable"],
            tuple(entry["parents"]),
            arrays[f"cpd{k}.table"],
            arrays.get(f"cpd{k}.counts"),
            arrays.get(f"cpd{k}.doubt"),
            None if entry["candidates"] is None else tuple(map(tuple, entry["candidates"])),
            arrays.get(f"cpd{k}.arcs"),
            tuple((seen, left) for seen, left in entry["history"]),
        )
        for k, entry in enumerate(meta["cpds"])
    ]
    for cpd in cpds:
        _check_cpd(space, cpd)
    actions, n = tuple(map(str, meta["actions"])), len(space)
    networks = tuple(tuple(cpds[k] for k in network) for network in meta["networks"])
    _expect(len(networks) == len(set(actions)) == len(actions) > 0, "one network per action")
    _expect(len(set(space.names)) == n > 0, "distinct variables")
    for network in networks:
        _expect([cpd.variable for cpd in network] == list(range(n)), "one table per variable")
        TopologicalSorter({n + cpd.variable: cpd.parents for cpd in network}).prepare()
    return Model(space, actions, networks, dict(meta["details"]))


def _check_cpd(space: Space, cpd: CPD) -> None:
    slots = set(range(2 * len(space)))
    for parents in (cpd.parents, *(cpd.candidates or ())):
        _expect(slots.issuperset(parents), "parents among the variables")
    _expect(list(cpd.parents) == sorted(set(cpd.parents)), "parents in order")
    shape = space.count(cpd.parents), space.sizes[cpd.variable]
    _expect(cpd.table.shape == shape and cpd.table.dtype.kind in "fiu", "a row per parent values")
    proper = (cpd.table >= 0).all() and np.allclose(cpd.table.sum(axis=1), 1, atol=1e-6)
    _expect(proper, "rows that sum to 1")
    _expect(cpd.counts is None or (cpd.counts.shape == shape and cpd.counts.min() >= 0), "counts")
    if cpd.doubt is not None:
        _expect(cpd.doubt.shape == shape[:1] and np.isin(cpd.doubt, list(Doubt)).all(), "doubts")
    _expect(cpd.arcs is None or (cpd.arcs.ndim == 1 and len(cpd.arcs) <= len(slots)), "arcs")


def _expect(condition: object, what: str) -> None:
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
