"""Classes and factories from a script or a notebook, as targets that a worker can load."""

import copyreg
import dis
import functools
import os
import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

from polyglue.experiments import registry
from polyglue.experiments.cells import Kind, Target
from polyglue.experiments.config.sources import digest, import_roots, python_sources
from rlglue_bridge.errors import PolyglueError, one_line

# What Python adds to a class, and what depends on where in a file or notebook it stands.
_INCIDENTAL = {"__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__"}
_INCIDENTAL |= {"_abc_impl", "__abstractmethods__", "__subclasshook__", "__static_attributes__"}


def object_target(given: Any, noun: str) -> Target:
    """One that can be imported is named as it would be typed. Any other is sent by value."""
    if not isinstance(given, type) and any(
        hasattr(given, method) for method in ("agent_step", "env_step", "reset")
    ):
        kind = type(given).__name__
        raise PolyglueError(f"each cell needs a {kind} of its own: give the class, or a function")
    if not callable(given):
        raise PolyglueError(f"{noun} must be a name, a class or a function, not {given!r:.60}")
    name, roots = name_of(given), import_roots(os.curdir)
    if module := _home_module(given):
        place = f"{module.__name__}:{name}"
        for bundled, entry in registry.AGENTS.items():
            package, _, cls = f"polyglue.{entry.target}".partition(":")
            if getattr(sys.modules.get(package), cls, None) is given:
                return Target(bundled, Kind.BUNDLED)
        file = os.path.realpath(module.__file__ or "")
        if module.__package__ or not file.endswith(".py"):
            return Target(place, Kind.PYTHON, module=module.__name__, attribute=name, roots=roots)
        roots = import_roots(os.path.dirname(file), os.curdir)
        return Target(place, Kind.PYTHON, file, attribute=name, roots=roots)
    import cloudpickle

    try:
        code = _Fingerprint()
        description = code.of(given)
        specs = [spec for text in sorted(code.strings) if (spec := _own_spec(text))]
        fingerprint = digest(repr((description, code.of(specs))).encode())
        pickled = cloudpickle.dumps(_WithSpecs(given, specs))
    except Exception as error:
        raise PolyglueError(f"{name} cannot be sent to a worker: {one_line(error)}") from None
    return Target(
        name,
        Kind.PYTHON,
        attribute=name,
        roots=roots,
        pickled=pickled,
        fingerprint=fingerprint,
        sources=python_sources([], [], roots, imports=code.modules),
    )


def registered_task(name: str) -> Any:
    """A factory for a Gymnasium id that this program registered. None for any other id."""
    if not _own_spec(name):
        return None
    make = sys.modules["gymnasium"].make
    return lambda: make(name, disable_env_checker=True)


def _own_spec(name: str) -> Any:
    spec = getattr(sys.modules.get("gymnasium"), "registry", {}).get(name)
    return None if str(getattr(spec, "entry_point", "")).startswith("gymnasium.envs.") else spec


class _WithSpecs:
    """Unpickles as the object itself, having registered the Gymnasium ids that it mentions."""

    def __init__(self, given: Any, specs: list[Any]) -> None:
        self._parts = given, specs

    def __reduce__(self) -> Any:
        return _register, self._parts


def _register(given: Any, specs: list[Any]) -> Any:
    for spec in specs:
        sys.modules["gymnasium"].registry[spec.id] = spec
    return given


def name_of(given: Any) -> str:
    """What an object is called where no label is given."""
    if isinstance(given, functools.partial):
        pairs = ",".join(f"{key}={value}" for key, value in sorted(given.keywords.items()))
        return name_of(given.func) + (f"[{pairs}]" if pairs else "")
    return str(getattr(given, "__name__", type(given).__name__)).strip("<>")


def _home_module(given: Any) -> ModuleType | None:
    """The module from which a class or function can be imported, if there is one."""
    name = getattr(given, "__module__", "")
    module = sys.modules.get(name) if name not in ("__main__", "__mp_main__") else None
    is_there = getattr(module, getattr(given, "__qualname__", ""), None) is given
    return module if is_there and getattr(module, "__file__", None) else None


class _Fingerprint:
    """Code and all that it refers to, as data that is the same in any session.

    A pickle is not: it holds file names, line numbers, random ids and the order of sets.
    """

    def __init__(self) -> None:
        self.modules: set[str] = set()  # those that it refers to by name
        self.strings: set[str] = set()
        self._seen: dict[int, tuple[int, Any]] = {}

    def of(self, value: Any) -> Any:
        if isinstance(value, str):
            self.strings.add(value)
        if value is None or isinstance(value, bool | int | float | complex | str):
            return value
        if isinstance(value, bytes):
            return digest(value)
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        is_builtin = getattr(value, "__module__", "") == "builtins" and isinstance(value, type)
        if is_builtin or (callable(value) and _home_module(value)):
            self.modules.add(value.__module__)
            return value.__module__, value.__qualname__
        if type(value) in (tuple, list):
            return [self.of(item) for item in value]
        if type(value) in (set, frozenset):
            return sorted(repr(self.of(item)) for item in value)
        if id(value) in self._seen:  # a circle
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return self.of(self._parts(value))

    def _parts(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            steps = dis.get_instructions(value)
            self.modules.update(step.argval for step in steps if step.opname == "IMPORT_NAME")
            return value.co_code, value.co_names, value.co_varnames, value.co_consts
        if isinstance(value, FunctionType):
            scope, cells = value.__globals__, [c.cell_contents for c in value.__closure__ or ()]
            used = [(name, scope[name]) for name in _global_names(value.__code__) if name in scope]
            return value.__code__, value.__defaults__, value.__kwdefaults__, cells, used
        if isinstance(value, type):
            own = [pair for pair in vars(value).items() if pair[0] not in _INCIDENTAL]
            return value.__name__, value.__bases__, own
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if inner := getattr(value, "__wrapped__", None):  # static methods, caches and kernels
            return inner
        if hasattr(value, "items") and hasattr(value, "keys"):
            return list(value.items())
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(2)
        except TypeError:  # such as a descriptor, which holds no code of its own
            return type(value).__name__
        return (
            reduced
            if isinstance(reduced, str)
            else [*reduced[:3], *map(list, filter(None, reduced[3:5]))]
        )


def _global_names(code: CodeType) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if "GLOBAL" in step.opname]
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return names + [name for nested in inner for name in _global_names(nested)]
