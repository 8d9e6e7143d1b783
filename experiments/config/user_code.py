"""Imports a user's code as it stood when the run began, and notes the other files that it reads.

The process is that user's from then on: its import path, its folder and its global generators.
"""

import contextlib
import importlib
import importlib.util
import inspect
import itertools
import os
import pickle
import random
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from polyglue.experiments.cells import ANY_CLASS, FilesRead, Target
from polyglue.experiments.config.entries import private_copy
from polyglue.experiments.config.sources import digest, file_digest, is_users_file
from polyglue.experiments.loops.contract import is_loop
from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.serving import importing_user_code

# As for any script, a user's module cannot replace one that is loaded before it starts.
_LOADED_AT_START = frozenset(sys.modules)
_OPENING = frozenset(("open", "ctypes.dlopen"))  # audit events
_CLOCK_TICK = 0.02  # seconds by which a file's times may lag


def _seed_numba(numba: Any, seed: int) -> None:
    helpers = numba._helperlib  # its public way needs a function to be compiled first
    for state in (helpers.rnd_get_np_state_ptr(), helpers.rnd_get_py_state_ptr()):
        helpers.rnd_seed(state, seed)


_SEEDERS: dict[str, Callable[[Any, int], object]] = {
    "numba": _seed_numba,
    "torch": lambda torch, seed: torch.manual_seed(seed),
}


class _Loader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        return _importer.source(path)

    def get_code(self, name: str) -> CodeType:
        """Never from cached bytecode, which misses an edit within the same second."""
        return self.source_to_code(self.get_data(self.path), self.path)


class _SeedingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if _importer.seed is not None:
            _SEEDERS[module.__name__](module, _importer.seed)


class _Importer:
    """A finder for `sys.meta_path`, and an audit hook."""

    def __init__(self) -> None:
        self.target: Target | None = None
        self.seed: int | None = None
        self.imported: FilesRead = {}
        self.opened: dict[Target, set[str]] = {}
        self.written: set[str] = set()
        self.started = 0.0

    def enter(self, target: Target) -> None:
        if not self.started:
            sys.addaudithook(self._note_open)
        self.started = self.started or time.time()
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        earlier = self.target.roots if self.target else ()
        sys.path[:] = [*target.roots, *(path for path in sys.path if path not in earlier)]
        # Nothing that happens to be loaded, such as the task's modules, may hide one of theirs.
        pairs = itertools.product(target.roots, target.sources)
        inside = (path[len(root) + 1 :] for root, path in pairs if path.startswith(root + os.sep))
        names = {Path(path).parts[0].removesuffix(".py") for path in inside} - _LOADED_AT_START
        for name in [name for name in sys.modules if name.partition(".")[0] in names]:
            del sys.modules[name]
        if target.folder:
            os.chdir(target.folder)
        self.target = target

    def source(self, path: str) -> bytes:
        path = os.path.realpath(path)
        if self.target and path in self.target.sources:
            return self.target.sources[path]
        content = Path(path).read_bytes()
        if self.target:
            self.imported.setdefault(self.target, {})[path] = digest(content)
        return content

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (other.find_spec(name, path, target) for other in others)), None)
        sources = self.target.sources if self.target else {}
        if spec is None:  # it may have been moved or deleted since the run began
            stems = (os.path.join(folder, name.rpartition(".")[2]) for folder in path or sys.path)
            files = (stem + end for stem in stems for end in (f"{os.sep}__init__.py", ".py"))
            known = (file for file in map(os.path.realpath, files) if file in sources)
            return next((_spec(name, file) for file in known), None)
        if type(spec.loader) is SourceFileLoader and spec.origin:
            if name in _SEEDERS:
                spec.loader = _SeedingLoader(name, spec.origin)
            elif (file := os.path.realpath(spec.origin)) in sources or is_users_file(file):
                spec.loader = _Loader(name, spec.origin)
        elif isinstance(spec.loader, ExtensionFileLoader):
            self._note_open("ctypes.dlopen", (spec.origin,))
        return spec

    def _note_open(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _OPENING and self.target and isinstance(arguments[0], str | os.PathLike):
            is_output = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            paths = self.written if is_output else self.opened.setdefault(self.target, set())
            paths.add(os.path.abspath(arguments[0]))


_importer = _Importer()


@contextlib.contextmanager
def borrowed_process() -> Iterator[None]:
    """Give the process back as it was, after users' code has been loaded into it."""
    path, modules, folder = list(sys.path), dict(sys.modules), os.getcwd()
    generators = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        for name, module in list(sys.modules.items()):
            if isinstance(getattr(module, "__dict__", {}).get("__loader__"), _Loader):
                del sys.modules[name]
        sys.modules.update(modules)
        sys.path[:], sys.meta_path[:] = path, [one for one in sys.meta_path if one is not _importer]
        os.chdir(folder)
        random.setstate(generators[0])
        np.random.set_state(generators[1])
        _importer.target, _importer.seed, _importer.imported = None, None, {}


def seed_globals(seed: int | None) -> None:
    """Seed the global generators of Python, NumPy, numba and PyTorch, now or when imported."""
    _importer.seed = seed
    if seed is not None:
        random.seed(seed)
        np.random.seed(seed)
        for name in _SEEDERS.keys() & sys.modules.keys():
            _SEEDERS[name](sys.modules[name], seed)


@contextlib.contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators of Python and NumPy for the block alone."""
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


def files_read() -> FilesRead:
    """The users' files that were read here, and are not among their targets' sources.

    A file that has been written since their code began has no digest: it may be their output.
    """
    opened, _importer.opened = _importer.opened, {}
    found = {target: dict(files) for target, files in _importer.imported.items()}
    for target, paths in opened.items():
        for path in filter(None, map(_file_at, paths - _importer.written)):
            near = tuple(filter(None, (*target.roots, target.folder)))
            is_near = path.startswith(near) or path.endswith(".py")
            if is_near and is_users_file(path) and path not in target.sources:
                is_old = os.stat(path).st_ctime < _importer.started - _CLOCK_TICK
                found.setdefault(target, {}).setdefault(path, file_digest(path) if is_old else "")
    return found


def _file_at(path: str) -> str | None:
    with contextlib.suppress(ValueError, TypeError):
        path = importlib.util.source_from_cache(path) if "__pycache__" in path else path
        return os.path.realpath(path) if os.path.isfile(path) else None
    return None


def user_module(target: Target) -> ModuleType:
    """Import the file or module, with its own folders first on the path, as for a script."""
    _importer.enter(target)
    with importing_user_code:
        module = _import_file(target.file) if target.file else _import_module(target.module)
    seed_globals(_importer.seed)  # a module that seeds them itself would make all seeds one run
    return module


def user_class(target: Target) -> Any:
    """The class, or other callable, of a target that is a user's Python code."""
    if target.pickled:  # it came from the user's own program, through a private pipe
        _importer.enter(target)
        return pickle.loads(target.pickled)
    module = user_module(target := private_copy(target))
    if target.attribute == ANY_CLASS:
        return _only_agent(module, target)
    if not callable(found := getattr(module, target.attribute, None)):
        members = inspect.getmembers(module, inspect.isclass)
        classes = [key for key, value in members if value.__module__ == module.__name__]
        raise PolyglueError(f"{target.text}: {unknown('class', target.attribute, classes)}")
    return found


def _only_agent(module: ModuleType, target: Target) -> Any:
    """Of the classes that can act, the one that is no other's base. The file's own come first."""
    classes = {cls for _, cls in inspect.getmembers(module, inspect.isclass)}
    own = {cls for cls in classes if cls.__module__ == module.__name__}
    files = {cls: getattr(sys.modules.get(cls.__module__), "__file__", "") for cls in classes}
    name = os.path.basename(target.file)
    for group in (own, {cls for cls in classes if files[cls] in target.sources}):
        acting = {cls for cls in group if hasattr(cls, "agent_start") or hasattr(cls, "agent_step")}
        agents = acting - {base for cls in acting for base in cls.__mro__[1:]}
        if len(agents) > 1:
            names = " and ".join(sorted(cls.__name__ for cls in agents))
            raise PolyglueError(f"{name} has more than one agent class, {names}; keep one")
        if agents:
            return agents.pop()
    functions = {function for _, function in inspect.getmembers(module, inspect.isfunction)}
    loops = [f for f in functions if f.__module__ == module.__name__ and is_loop(f)]
    # Its helpers may well take an `env` too.
    if len(loops := [f for f in loops if "seed" in inspect.signature(f).parameters]) == 1:
        return loops[0]
    raise PolyglueError(f"{name} has no agent class: one with agent_start and agent_step methods")


def _spec(name: str, file: str) -> ModuleSpec | None:
    return importlib.util.spec_from_file_location(name, file, loader=_Loader(name, file))


def _import_file(file: str) -> ModuleType:
    name = Path(file).stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    spec = _spec(name, file)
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
