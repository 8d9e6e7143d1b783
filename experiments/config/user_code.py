"""Imports a user's class. The process is that user's from then on."""

import importlib
import importlib.util
import inspect
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from polyglue.experiments.cells import Target
from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.serving import importing_user_code


def user_module(target: Target) -> ModuleType:
    """Import the file or module, with its own folders first on the path, as for a script."""
    sys.path[:0] = target.roots
    with importing_user_code:
        return _import_file(Path(target.file)) if target.file else _import_module(target.module)


def user_class(target: Target) -> Any:
    """The class, or other callable, of `FILE.py:Class` or `package.module:Class`."""
    module = user_module(target)
    if not callable(found := getattr(module, target.attribute, None)):
        members = inspect.getmembers(module, inspect.isclass)
        classes = [key for key, value in members if value.__module__ == module.__name__]
        raise PolyglueError(f"{target.text}: {unknown('class', target.attribute, classes)}")
    return found


def _import_file(file: Path) -> ModuleType:
    name = file.stem
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    spec = importlib.util.spec_from_loader(name, SourceFileLoader(name, str(file)))
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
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
