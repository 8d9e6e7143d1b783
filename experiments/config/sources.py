"""The files that a user's agent or task is made of, found without running any of them."""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import rlglue_bridge
from polyglue.experiments.cells import Target

PACKAGE = Path(__file__).parents[2]  # polyglue's own folder
MAX_DIGESTED = 2**26  # bytes; a larger file is known by its start and its size
_OUTPUT = re.compile(
    r".*>.*|-o|--?(out|output|log|save|results?)\b[\w-]*|--log(file|dir)"
)  # what follows is written to
_ENTRY_POINT = re.compile(r"([A-Za-z_][\w.]*):\w+")  # as Gymnasium registers a task
_OUR_PACKAGES = ("polyglue", "rlglue_bridge", "rlglue")
_IMPORTERS = ("import_module", "__import__")


@functools.cache
def _our_folders() -> tuple[str, ...]:
    ours = [os.path.join(PACKAGE, name) for name in ("", "agents", "environments", "experiments")]
    return _as_prefixes([*ours, *rlglue_bridge.__path__])


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    python = map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib", "scripts"))
    return _as_prefixes([*python, "/bin", "/dev", "/etc", "/proc", "/sys", "/usr/bin", "/usr/lib"])


def _as_prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)


def is_users_file(path: str) -> bool:
    """Whether a real path is neither polyglue's nor part of Python or an installed package."""
    return not (_is_installed(path) or path.startswith(_our_folders()))


def _is_installed(path: str) -> bool:
    is_package = "/site-packages/" in path or "/dist-packages/" in path
    return is_package or path.startswith(_installed_folders())


def digest(content: bytes) -> str:
    """What a results folder records of a file's contents."""
    return hashlib.sha256(content).hexdigest()[:16]


def file_digest(path: str) -> str:
    """The digest of the file as it is now, or "absent"."""
    try:
        with open(path, "rb") as file:
            start, size = file.read(MAX_DIGESTED), os.fstat(file.fileno()).st_size
    except OSError:
        return "absent"
    return digest(start if size <= MAX_DIGESTED else start + str(size).encode())


def file_stamp(path: str) -> tuple[int, int] | None:
    """What any change to the file would alter, without reading it. None if it is absent."""
    if not os.path.exists(path):
        return None
    status = os.stat(path)
    return status.st_ctime_ns, status.st_size


def python_sources(
    files: Iterable[str], modules: Iterable[str], roots: Sequence[str], imports: Iterable[str] = ()
) -> dict[str, bytes]:
    """The text of files and modules, and of all the user's modules that they may import.

    The named modules' own packages count as the user's, even if they are installed.
    Those in `imports` count only if they are not.
    """
    modules = list(modules)
    own = {name.partition(".")[0] for name in modules}
    waiting, found = [(file, "") for file in files], {}

    def follow(name: str) -> None:
        for spec in _specs(name, roots):
            if spec.origin and spec.origin.endswith(".py"):
                path = os.path.realpath(spec.origin)
                top = name.partition(".")[0]
                # By its name, since a user's file may lie among ours, in a clone.
                if top in _OUR_PACKAGES or (_is_installed(path) and top not in own):
                    return
                waiting.append((path, spec.parent or ""))

    for name in (*modules, *imports):
        follow(name)
    while waiting:
        path, package = waiting.pop()
        if path not in found:
            with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):
                found[path] = Path(path).read_bytes()
                for name in set(_imported_names(ast.parse(found[path]), package)):
                    follow(name)
    return found


def _specs(name: str, roots: Sequence[str]) -> Iterator[ModuleSpec]:
    """The spec of each package on the way to a module, and then its own. Nothing is imported."""
    top, *rest = name.split(".")
    spec = PathFinder.find_spec(top, list(roots))
    if not (spec and spec.origin):  # an installed package wins over a bare folder
        with contextlib.suppress(ImportError, ValueError):
            spec = (top != "__main__" and importlib.util.find_spec(top)) or spec
    while spec:
        yield spec
        folders = list(spec.submodule_search_locations or ())
        if not (rest and folders):
            return
        # Under its last name alone, since a namespace package would look for its parent's module.
        parent, spec = spec.name, PathFinder.find_spec(rest[0], folders)
        if spec:
            spec.name = f"{parent}.{rest.pop(0)}"


def _imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with contextlib.suppress(ImportError):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base.rstrip('.')}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_IMPORTERS):
            names = (given.value for given in node.args[:1] if isinstance(given, ast.Constant))
            yield from (name for name in names if isinstance(name, str) and name[:1].isidentifier())
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if entry_point := _ENTRY_POINT.fullmatch(node.value):
                yield entry_point[1]


def command_files(command: str, folder: str, found: set[str] | None = None) -> set[str]:
    """The files that a shell command names, with what their scripts name and import."""
    found = set() if found is None else found
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    with contextlib.suppress(ValueError):  # the shell will say what is wrong with it
        words.extend(lexer)
    for before, word in zip(["", *words], words, strict=False):
        if before == "cd":
            folder = os.path.join(folder, os.path.expanduser(word))
        elif before in ("-cp", "-classpath", "--class-path"):
            for part in word.split(":"):
                place = os.path.realpath(os.path.join(folder, part.removesuffix("*")))
                patterns = ("*.jar", *(f"{'*/' * depth}*.class" for depth in range(4)))
                found.update(str(path) for one in patterns for path in Path(place).glob(one))
                _add_named(place, folder, found)
        elif before == "-m":
            found.update(python_sources([], [word, f"{word}.__main__"], [folder]))
        elif before == "-c" and word != command:
            command_files(word, folder, found)
        elif not (_OUTPUT.fullmatch(before) or _OUTPUT.fullmatch(word.partition("=")[0])):
            for part in {word, *re.split(r"[=:]", word)} - {""}:
                _add_named(os.path.join(folder, os.path.expanduser(part)), folder, found)
    return set(filter(is_users_file, found))


def _add_named(path: str, folder: str, found: set[str]) -> None:
    path = os.path.realpath(path)
    prefix = Path(path).parent.parent
    is_program = Path(path).parent.name == "bin" and (prefix / "lib").is_dir()
    if is_program and not Path(os.path.realpath(folder)).is_relative_to(prefix):
        return  # an interpreter, or another installed program
    if os.path.isfile(f"{path}.class"):  # a Java main class needs those beside it
        found.update(map(str, Path(path).parent.glob("*.class")))
    elif os.path.isfile(path) and is_users_file(path) and path not in found:
        found.add(path)
        with contextlib.suppress(OSError), open(path, errors="replace") as file:
            first = file.readline(200)
            if path.endswith(".py") or re.match(r"#!.*python", first):
                found.update(python_sources([path], [], [os.path.dirname(path)]))
            elif path.endswith(".sh") or re.match(r"#!.*sh\b", first):
                script = file.read(2**20) if first.startswith("#") else first + file.read(2**20)
                for start in {folder, os.path.dirname(path)}:  # it may move to its own folder
                    command_files(re.sub(r"\bcd .*\$.*|\$[^\s/]*/", "", script), start, found)


def import_roots(*folders: str) -> tuple[str, ...]:
    """Where a user's imports are looked for: those folders, and this program's own."""
    paths = (os.path.realpath(folder) for folder in (*folders, *sys.path))
    usable = (path for path in paths if os.path.isdir(path))
    return tuple(
        dict.fromkeys(path for path in usable if not _is_installed(os.path.join(path, "")))
    )


def home_of(target: Target) -> str:
    """The folder from which a results folder names the target's files, so that it can be moved."""
    if target.file:
        return os.path.dirname(target.file)
    if not target.module:
        return target.folder or os.getcwd()
    top = f"{os.sep}{target.module.partition('.')[0]}"
    ends = (f"{top}.py", os.path.join(top, "__init__.py"))
    homes = (
        path.removesuffix(end) for path in target.sources for end in ends if path.endswith(end)
    )
    return next(homes, os.getcwd())
