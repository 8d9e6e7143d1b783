"""Compiles functions with numba, behind a disk cache that notices edits to what they use."""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

from rlglue_bridge.compiled.cache import KernelCache
from rlglue_bridge.errors import COMPILING, notify

F = TypeVar("F", bound=Callable[..., Any])
# A C wrapper serves only numba's first-class functions, and takes a tenth of the compile time.
_DEFAULTS = {"error_model": "numpy", "no_cfunc_wrapper": True}


@overload
def kernel(function: F, /, **options: Any) -> F: ...
@overload
def kernel(**options: Any) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`, cached and without checks for division by zero. Takes njit's options."""
    if function is None:
        return functools.partial(kernel, **options)
    copy = types.FunctionType(  # the cache renames it
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    functools.update_wrapper(copy, function)
    dispatcher = numba.njit(**_DEFAULTS | options)(copy)
    dispatcher._cache = KernelCache(dispatcher)
    return dispatcher


def entry_point(function: F, signature: Any) -> F:
    """The kernel's machine code for one signature. It skips dispatch, and so checks no types."""
    return cast(F, cast(Any, function).compile(signature))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the first pause for compiling. Loading from the cache raises no such event."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and isinstance(
            getattr(started.data["dispatcher"], "_cache", 0), KernelCache
        ):
            self.said = True
            notify(COMPILING)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
