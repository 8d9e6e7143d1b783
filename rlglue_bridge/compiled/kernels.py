"""Compiles functions with numba, behind a disk cache that notices edits to what they import."""

import contextlib
import fcntl
import functools
import hashlib
import re
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import caching, event

from rlglue_bridge.errors import COMPILING, notify

F = TypeVar("F", bound=Callable[..., Any])
_OWN_IMPORT = re.compile(rb"^from ((?:polyglue|agents|rlglue_bridge)[\w.]*) import", re.M)


@overload
def kernel(function: F, /, *, variant: str = ..., **options: Any) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, *, variant: str = "", **options: Any) -> Any:
    """`numba.njit`, cached and without checks for division by zero. Takes njit's options.

    numba stamps a cache entry with the function's own file alone, so the name under which the
    entry is filed also carries a digest of every polyglue module that the file imports.
    Each `variant` of a function is filed apart.
    """
    if function is None:
        return functools.partial(kernel, variant=variant, **options)
    copy = types.FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    functools.update_wrapper(copy, function)
    sources = sorted(_sources(function.__module__, {}).items())
    copy.__qualname__ += "_" + hashlib.sha1(repr((variant, sources)).encode()).hexdigest()[:10]
    vars(copy)["is_kernel"] = True
    dispatcher = numba.njit(**{"error_model": "numpy", **options})(copy)
    with contextlib.suppress(RuntimeError):  # no writable cache folder: compile on each run
        dispatcher._cache = _SharedCache(copy)
    return dispatcher


def entry_point(function: F, signature: Any) -> F:
    """The kernel's machine code for one signature. It skips dispatch, and so checks no types."""
    return cast(F, cast(Any, function).compile(signature))


class _SharedCache(caching.FunctionCache):  # type: ignore[misc]
    """Two processes that save different signatures at once could swap each other's files."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        lock = Path(self.cache_path, ".lock")
        with contextlib.suppress(OSError), lock.open("a") as held:  # a full disk is no fault
            fcntl.flock(held, fcntl.LOCK_EX)
            super().save_overload(signature, compiled)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the first pause for compiling. Loading from the cache raises no such event."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and hasattr(started.data["dispatcher"].py_func, "is_kernel"):
            self.said = True
            notify(COMPILING)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def _sources(module: str, digests: dict[str, str]) -> dict[str, str]:
    path = getattr(sys.modules.get(module), "__file__", None)
    if path and module not in digests:
        digests[module], imports = _scan(path)
        for imported in imports:
            _sources(imported, digests)
    return digests


@functools.cache
def _scan(path: str) -> tuple[str, list[str]]:
    source = Path(path).read_bytes()
    # Of the bridge, only the State layout ends up inside machine code.
    imports = [name.decode() for name in _OWN_IMPORT.findall(source)]
    own = [name for name in imports if not name.startswith("rlglue_bridge")]
    return hashlib.sha1(source).hexdigest(), [*own, "rlglue_bridge.compiled.state"]
