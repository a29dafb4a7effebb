"""Digests of everything that a run depends on, so that a stored result is never a stale one."""

import dis
import hashlib
import itertools
import sys
import sysconfig
import uuid
from functools import cache, cached_property, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import joblib

from fdbn.common.folders import checksum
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
        walk = _Walk()
        self.fingerprint = digest(walk.describe(value))
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [sys.modules[name] for name in walk.modules - registered if name in sys.modules]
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
def _is_library(file: str) -> bool:
    folders = [Path(sysconfig.get_path("stdlib")), *(ROOT / package for package in PACKAGES)]
    path = Path(file).resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return bool(installed) or any(path.is_relative_to(folder.resolve()) for folder in folders)


def _is_users(module: str | None) -> bool:
    """Whether a module is the user's own: a script, a notebook or a file that is not installed."""
    if module == "__main__" or module not in sys.modules:
        return module is not None
    file = getattr(sys.modules[module], "__file__", None)
    return file is not None and not _is_library(file)


class _Walk:
    """Describes a value in plain terms. The user's code is followed to all that it refers to.

    It reads the code in memory, since that is what runs: a notebook's has no file, and a file may
    have been edited since it was imported.
    """

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._numbers = itertools.count()
        self._open: dict[int, tuple[int, Any]] = {}

    def describe(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str, bytes):
            return value
        if id(value) in self._open:
            return "again", self._open[id(value)][0]
        self._open[id(value)] = next(self._numbers), value
        parts = self._parts(value)
        # Code is described once however many paths lead to it. Data may be shared or copied at
        # will, so only a cycle refers back to it.
        if not isinstance(value, ModuleType | type | FunctionType):
            del self._open[id(value)]
        return parts

    def _parts(self, value: Any) -> Any:
        if isinstance(value, dict):
            return [(self.describe(key), self.describe(item)) for key, item in value.items()]
        if isinstance(value, list | tuple):
            return type(value).__name__, [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe(item)) for item in value)
        if isinstance(value, Path):
            return str(value), checksum(value) if value.is_file() else None
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, self.describe(value.co_consts)
        if isinstance(value, ModuleType | type | FunctionType):
            return self._code(value)
        if isinstance(value, partial):
            return self.describe((value.func, value.args, value.keywords))
        if isinstance(value, property):
            return self.describe((value.fget, value.fset))
        if isinstance(value, cached_property):
            return self.describe(value.func)
        for wrapped in ("__func__", "__wrapped__"):
            if hasattr(value, wrapped):
                return self.describe((getattr(value, wrapped), getattr(value, "__self__", None)))
        home = type(value).__module__
        if hasattr(value, "__dict__") and (_is_users(home) or home.split(".")[0] in PACKAGES):
            # What a cached property has stored follows from the rest.
            state = {
                name: item
                for name, item in vars(value).items()
                if not isinstance(getattr(type(value), name, None), cached_property)
            }
            return self.describe((type(value), state))
        try:
            return joblib.hash(value)
        except Exception:
            # What cannot be compared counts as changed.
            return uuid.uuid4().hex

    def _code(self, value: Any) -> Any:
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if not _is_users(home):
            package = sys.modules.get(str(home).split(".")[0])
            file = getattr(sys.modules.get(home), "__file__", None)
            source = checksum(file) if file and Path(file).is_file() else None
            release = str(vars(package).get("__version__")) if package else None
            return home, getattr(value, "__qualname__", None), release, source
        self.modules.add(home)
        if isinstance(value, FunctionType):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            used = self._globals(value.__code__, value.__globals__)
            return self.describe(
                (value.__code__, value.__defaults__, value.__kwdefaults__, cells, used)
            )
        members = {
            name: member
            for name, member in sorted(vars(value).items())
            if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
        }
        return self.describe((getattr(value, "__bases__", ()), members))

    def _globals(self, code: CodeType, namespace: dict[str, Any]) -> dict[str, Any]:
        """The global values that `code` reads, and the files that it imports when it runs."""
        used: dict[str, Any] = {}
        for step in dis.get_instructions(code):
            if isinstance(step.argval, CodeType):
                used |= self._globals(step.argval, namespace)
            elif step.opname == "LOAD_GLOBAL" and step.argval in namespace:
                used[step.argval] = namespace[step.argval]
            elif step.opname == "IMPORT_NAME" and step.argval:
                used[f"import {step.argval}"] = _source_of(step.argval)
        return used


def _source_of(module: str) -> str | None:
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        return None
    return checksum(spec.origin) if spec and spec.has_location and spec.origin else None
