"""Imports a user's class, even from a folder that has its own `agents` or `environments`."""

import contextlib
import functools
import importlib
import importlib.util
import inspect
import io
import os
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from polyglue.experiments.config.targets import source_file
from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.serving import importing_user_code

_NEVER_UNLOADED = ("polyglue", "rlglue_bridge", "rlglue")
_users_roots: set[str] = set()
_other_modules: set[str] = set()  # users' modules that are not top-level under their own name


@functools.cache
def user_class(target: str) -> type:
    """The class of `file.py:Class` or `package.module:Class`."""
    where, _, name = (part.strip() for part in target.rpartition(":"))
    if file := source_file(target):
        with _importing_from([file.resolve().parent, Path.cwd()]):
            module = _import_file(file.resolve())
    else:
        with _importing_from([Path.cwd()]):
            module = _import_module(where)
    if not callable(found := getattr(module, name, None)):
        members = inspect.getmembers(module, inspect.isclass)
        classes = [key for key, value in members if value.__module__ == module.__name__]
        raise PolyglueError(f"{where}: {unknown('class', name, classes)}")
    return found  # type: ignore[no-any-return]


@functools.cache
def _import_file(file: Path) -> ModuleType:
    name = file.stem
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(file)))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    _other_modules.add(name)
    spec.loader.exec_module(module)
    return module


def _import_module(name: str) -> ModuleType:
    missing = PolyglueError(f"there is no module {name!r}; for a file, write FILE.py:Class")
    if not all(part.isidentifier() for part in name.split(".")):
        raise missing
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise missing from None
        raise


@contextlib.contextmanager
def _importing_from(roots: list[Path]) -> Iterator[None]:
    """Put `roots` first while the user's code is imported, and last from then on."""
    paths = [str(root) for root in roots]
    _forget_namesakes(paths)
    sys.path[:0] = paths
    try:
        with importing_user_code:
            yield
    finally:
        for path in paths:
            sys.path.remove(path)
        sys.path += [path for path in paths if path not in sys.path]


def _users_modules() -> dict[str, Path]:
    """The top-level modules that were imported from users' folders, and their files."""
    found = {}
    for root in _users_roots:
        for name in {entry.partition(".")[0] for entry in os.listdir(root)} & sys.modules.keys():
            module = sys.modules[name]
            file = getattr(module, "__file__", None) or next(
                iter(getattr(module, "__path__", ())), ""
            )
            if file.startswith(os.path.join(root, name)) and name not in _NEVER_UNLOADED:
                found[name] = Path(file)
    return found


def _forget_namesakes(paths: list[str]) -> None:
    """An agent's `utils.py` must not be mistaken for the environment's, from another folder."""
    for name, file in _users_modules().items():
        spec = PathFinder.find_spec(name, paths)
        if spec and spec.origin and spec.origin != str(file):
            _unload(name)
    _users_roots.update(paths)


def has_user_code() -> bool:
    return bool(_users_roots)


def forget_user_code() -> None:
    """Have users' files imported afresh: what a class or module holds must not outlive its cell."""
    forgotten = [sys.modules.pop(name, None) for name in _other_modules]
    for name, file in _users_modules().items():
        if file.suffix in (".py", ""):  # an extension module cannot be loaded twice
            forgotten += _unload(name).values()
    # The garbage collector may close a file before its buffer, and lose what that held.
    for held in (held for module in filter(None, forgotten) for held in vars(module).values()):
        if isinstance(held, io.IOBase) and not held.closed:
            held.flush()
    _other_modules.clear()
    user_class.cache_clear()
    _import_file.cache_clear()


def _unload(package: str) -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] == package]
    return {name: sys.modules.pop(name) for name in names}
