"""Compiling with Numba: where the results are kept, and a bar while it lasts."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from numba import njit, types
from numba.core import config, event
from numba.extending import intrinsic
from tqdm import tqdm

from fdbn.common.progress import bar


def _can_cache() -> bool:
    """Whether Numba can write beside the package, in the home folder or in NUMBA_CACHE_DIR."""
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


def _cache_in_temporary_folder() -> bool:
    try:
        folder = Path(tempfile.gettempdir(), f"fdbn-numba-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except (OSError, AttributeError):  # Windows has no user ids.
        return False
    # The cache is code, so nobody else may be able to write to it.
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        return False
    os.environ["NUMBA_CACHE_DIR"] = str(folder)
    config.reload_config()
    return _can_cache()


CACHE = _can_cache() or _cache_in_temporary_folder()
# For a function that Python calls.
kernel = partial(njit, cache=CACHE, error_model="numpy", no_cfunc_wrapper=True)
# For one that only compiled code may call. It is stored inside its callers, and compiles sooner.
inner = njit(error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True)


@intrinsic
def borrowed(_: Any, kinds: Any) -> Any:
    """A tuple whose arrays own nothing, so the original must outlive it and all views of them.

    Numba counts references at every call and field, which can take longer than the work.
    """

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        [items] = arguments
        for place, kind in enumerate(kinds):
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(
                    context, builder, builder.extract_value(items, place)
                )
                array.meminfo = array.meminfo.type(None)
                items = builder.insert_value(items, array._getvalue(), place)
        return items

    return kinds(kinds), build


class CompilingBar(event.Listener):
    """Counts our functions as they compile. A function's callees compile within its own event."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None
        self._outermost: Any = None

    def on_start(self, happening: event.Event) -> None:
        function = happening.data["dispatcher"]
        if self._bar is None and str(function.__module__).startswith(("fdbn.", "spi.")):
            self._bar, self._outermost = bar(None, "Compiling for first use"), function

    def on_end(self, happening: event.Event) -> None:
        if self._bar is not None:
            self._bar.update()
            if happening.data["dispatcher"] is self._outermost:
                self._bar.close()
                self._bar = None


event.register("numba:compile", CompilingBar())
