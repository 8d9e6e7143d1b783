"""The disk cache of machine code: one file for each kernel, named after all that went into it.

numba's own cache looks at the date of the function's file alone, so it misses edits to callees and
constants elsewhere. Here the name is a digest of what is in memory: the bytecode, and everything
that it refers to, however that was imported. A file is written once and whole, so it needs no lock.
"""

import contextlib
import enum
import functools
import hashlib
import importlib
import pickle
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, config, serialize, sigutils
from numba.core.runtime import rtsys
from numba.core.typing.templates import builtin_registry

from rlglue_bridge.files import atomic_write

_COMPILER = ("numba", "numpy", "llvmlite")  # their versions stand for their code
_CONSTANTS = (int, float, complex, str, bytes, type(None), enum.Enum, np.generic, np.dtype)
_CHECKSUM_BYTES = 32


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Does nothing until the kernel is first needed. Any fault of the disk is a miss."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    @functools.cached_property
    def _storage(self) -> Any:
        """numba's choice of a folder, and its way to serialise machine code."""
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile on each run
            return caching.CompileResultCacheImpl(self._dispatcher.py_func)
        return None

    @functools.cached_property
    def _digest(self) -> str:
        function = self._dispatcher.py_func
        compiler = (
            sys.version,
            numba.__version__,
            np.__version__,
            config.BOUNDSCHECK,
            int(config.OPT),
        )
        found = digest(function.__module__, compiler, *_ingredients(self._dispatcher, (), set()))
        # The symbols of all loaded kernels share one table, so namesakes must differ there too.
        function.__qualname__ += f"_{found}"
        return found

    def _path(self, signature: Any) -> Path | None:
        processor = self._dispatcher.targetctx.codegen().magic_tuple()
        arguments, result = sigutils.normalize_signature(signature)
        key = digest(self._digest, processor, *_ingredients((*arguments, result), (), set()))
        name = f"{self._dispatcher.py_func.__name__.strip('<>')}-{key}.nbc"
        return Path(self._storage.locator.get_cache_path(), name) if self._storage else None

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would refresh the whole compiler here, which imports SciPy: a quarter of a start-up.
        # Machine code links only to the runtime, and to the secrets that `hashing` registers.
        rtsys.initialize(context)
        importlib.import_module("numba.cpython.hashing")
        if path := self._path(signature):
            with contextlib.suppress(OSError):
                stored = path.read_bytes()
                checksum, data = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if hashlib.sha256(data).digest() == checksum:
                    # It may name a class of the user's that has since moved.
                    with contextlib.suppress(ImportError, AttributeError):
                        return self._storage.rebuild(context, pickle.loads(data))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if (path := self._path(signature)) and self._storage.check_cachable(compiled):
            data = serialize.dumps(self._storage.reduce(compiled))
            with contextlib.suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with atomic_write(path) as file:
                    file.write(hashlib.sha256(data).digest() + data)


def digest(*parts: object) -> str:
    """A short name for the text of `parts`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def source_digest(namespace: dict[str, Any]) -> str:
    """The digest of a module's source as its loader has it, which may be older than the disk's."""
    if "__source_digest__" not in namespace:
        source, spec = None, namespace.get("__spec__")
        with contextlib.suppress(KeyError, AttributeError, ImportError):  # typed at a prompt
            source = namespace["__loader__"].get_source(spec.name if spec else "__main__")
        namespace["__source_digest__"] = digest(source)
    return str(namespace["__source_digest__"])


def _ingredients(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[object]:
    """What the compiler can make of `value`, in code that uses `names` as attributes."""
    if isinstance(value, (*_CONSTANTS, types.EllipsisType)):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, numba.types.Type):
        yield str(value), getattr(getattr(value, "instance_class", None), "_fields", None)
    elif isinstance(value, tuple | list | frozenset):
        yield len(value), getattr(value, "_fields", None)
        for item in sorted(value, key=repr) if isinstance(value, frozenset) else value:
            yield from _ingredients(item, names, seen)
    elif isinstance(value, types.CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable
        yield from _ingredients(value.co_consts, (), seen)
    elif isinstance(value, types.ModuleType | type):
        yield value.__name__, getattr(value, "_fields", None)
        if not _is_compiler(value) and (id(value), names) not in seen:
            seen.add((id(value), names))
            members = dict(getattr(value, "__members__", {})) | dict(vars(value))
            yield from _ingredients([members.get(name) for name in names], names, seen)
            yield repr(vars(value).get("_field_defaults"))
    elif id(value) in seen or not callable(value):
        yield getattr(value, "__name__", type(value).__name__)
    else:
        seen.add(id(value))
        yield getattr(value, "__name__", type(value).__name__)
        yield from _of_callable(value, seen)


def _of_callable(value: Any, seen: set[Any]) -> Iterator[object]:
    if options := getattr(value, "targetoptions", None):
        yield sorted(map(str, options.items())), getattr(value, "locals", None)
    function = getattr(value, "py_func", None) or getattr(value, "__wrapped__", value)
    if not isinstance(function, types.FunctionType) or _is_compiler(function):
        return
    names = tuple(dict.fromkeys(_names_in(function.__code__)))
    used = [function.__globals__.get(name) for name in names]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    if not hasattr(value, "py_func"):
        # An intrinsic or an overload generates code, with the help of anything in its module.
        yield source_digest(function.__globals__)
        for kind in (kind for known, kind in builtin_registry.globals if known is value):
            used += [getattr(template, "_overload_func", None) for template in kind.templates]
    yield from _ingredients((function.__code__, function.__defaults__, used), names, seen)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _is_compiler(value: Any) -> bool:
    module = value.__name__ if isinstance(value, types.ModuleType) else value.__module__
    return str(module).partition(".")[0] in _COMPILER
