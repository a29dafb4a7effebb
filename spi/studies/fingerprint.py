"""Digests of everything that a run depends on, so that a stored result is never a stale one."""

import hashlib
import sys
import sysconfig
import uuid
from functools import cache, cached_property, partial
from importlib.metadata import version
from modulefinder import ModuleFinder
from pathlib import Path
from types import FunctionType
from typing import Any

import cloudpickle
import joblib

from fdbn.common.drafts import checksum
from fdbn.errors import InputError

PACKAGES = ("fdbn", "spi", "domains")
LIBRARIES = ("fdbn", "numpy", "scipy", "pandas", "numba", "joblib")
ROOT = Path(__file__).resolve().parents[2]


def digest(*parts: object) -> str:
    """A digest of plain values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def versions() -> dict[str, str]:
    """The libraries' versions, and as `source` a digest of this project's own code."""
    files = sorted(path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    source = digest(*((path.relative_to(ROOT).as_posix(), checksum(path)) for path in files))
    python = ".".join(map(str, sys.version_info[:2]))
    return {"source": source, "python": python, **{name: version(name) for name in LIBRARIES}}


class Parcel:
    """A value on its way to the workers, with a `fingerprint` of its content and its code.

    The user's own classes and functions travel by value, so workers need not import them.
    """

    def __init__(self, value: Any) -> None:
        self.fingerprint = digest(_describe(value, ()))
        registered = cloudpickle.list_registry_pickle_by_value()
        loaded = [m for name, m in sys.modules.copy().items() if name not in registered]
        modules = {m for m in loaded if _is_users(getattr(m, "__dict__", {}).get("__file__"))}
        modules = {m for m in modules if sys.modules.get(m.__name__) is m}
        try:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
            self._bytes = cloudpickle.dumps(value)
        except Exception as error:
            raise InputError(f"Cannot hand {value!r} to the study's runs: {error}.") from error
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)

    def open(self) -> Any:
        """A fresh copy of the value."""
        return cloudpickle.loads(self._bytes)


@cache
def _is_users(place: str | None) -> bool:
    """Whether a file or folder is the user's own, and not part of Python, fdbn or a library."""
    if place is None:
        return False
    folders = [Path(sysconfig.get_path("stdlib")), *(ROOT / package for package in PACKAGES)]
    path = Path(place).resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(path.is_relative_to(folder.resolve()) for folder in folders)


def _describe(value: Any, inside: tuple[int, ...]) -> Any:
    """A value in plain terms. `inside` are the objects that hold it, to which it may refer back."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if id(value) in inside:
        return "again", inside.index(id(value))
    if isinstance(value, Path):
        return str(value), checksum(value) if value.is_file() else None
    if isinstance(value, type):
        return [_source(base) for base in value.__mro__ if base.__module__ != "builtins"]
    parts: Any
    if isinstance(value, dict | list | tuple):
        parts = value.items() if isinstance(value, dict) else value
    elif isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = _source(value), value.__defaults__, cells
    elif isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif type(value).__module__.partition(".")[0] in PACKAGES or _is_users(_file(type(value))):
        kind, state = type(value), getattr(value, "__dict__", {"": value.__getstate__()})
        # What a cached property has stored follows from the rest.
        given = [k for k in state if not isinstance(getattr(kind, k, None), cached_property)]
        parts = kind, {name: state[name] for name in given}
    else:
        try:
            return joblib.hash(value)
        except Exception:
            return _unlike_any()
    return [_describe(part, (*inside, id(value))) for part in parts]


def _file(code: type | FunctionType) -> str | None:
    # A file that was run for "file.py:Class" is a module named by its path.
    module = sys.modules.get(code.__module__)
    if code.__module__ == "__main__" or not module:
        return getattr(module, "__file__", code.__module__)
    return getattr(module, "__file__", None)


def _source(code: type | FunctionType) -> Any:
    """A digest of the file that defines `code`, and of the user's files that it imports."""
    file = _file(code)
    if file is None:
        return code.__module__, code.__qualname__
    files = {file}
    if _is_users(file):
        # A notebook has no file, and a class made in a function depends on that call.
        if not Path(file).is_file() or "<" in code.__qualname__:
            return _unlike_any()
        finder = ModuleFinder([folder for folder in sys.path if _is_users(folder)], 0, PACKAGES)
        finder.run_script(file)
        files |= {
            found for module in finder.modules.values() if (found := vars(module)["__file__"])
        }
    return code.__qualname__, sorted(map(checksum, files))


def _unlike_any() -> str:
    """What cannot be compared counts as changed."""
    return uuid.uuid4().hex
