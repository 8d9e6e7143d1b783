"""A class's entries: each Python file, subfolder or zip in a folder is an entrant."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import unicodedata
import weakref
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import psutil

from polyglue.experiments.cells import ANY_CLASS, Entrant, Kind, Target
from polyglue.experiments.config.sources import file_digest, import_roots
from rlglue_bridge.errors import PolyglueError, notify, one_line

MAX_BYTES, MAX_FILES = 2**28, 10_000  # of one entry, unpacked
COMMAND_FILE = "command.txt"
_CLUTTER = ("__macosx", "__pycache__", ".ds_store", "thumbs.db", "desktop.ini")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)
# Waits for a line. A bare end of input means that we were killed, and our workers are ending too.
_REMOVAL = 'read line || sleep 1; chmod -R u+rwx "$0"; rm -rf "$0"'


class Entries:
    """Reads entries, and keeps their snapshots in a scratch folder for as long as it lasts."""

    def __init__(self) -> None:
        self._scratch = ""

    def in_folder(self, folder: Path, taken: Collection[str] = ()) -> list[Entrant]:
        """Every entrant, under a label that is not `taken`. A broken one fails its own cells."""
        if not folder.is_dir():
            raise PolyglueError(f"there is no folder {folder}")
        by_label = defaultdict(list)
        for path in _contents(folder):
            if is_entry(path):
                label = _label(path)
                by_label[f"{label} (entry)" if label in taken else label].append(path)
            else:
                notify(f"{path} is no entrant: an entry is a .py file, a folder or a .zip")
        if not by_label:
            raise PolyglueError(f"{folder} has no entries: .py files, folders or zips")
        return [
            Entrant(label, _broken(first, f"{first.name} and {more[0].name} have the same name"))
            if more
            else replace(self.one(first), label=label)
            for label, (first, *more) in by_label.items()
        ]

    def one(self, path: Path, in_place: bool = False) -> Entrant:
        """The entrant in a file, a folder or a zip. Only a zip cannot be played `in_place`."""
        is_zip = path.is_file() and path.suffix.lower() == ".zip"
        try:
            if in_place and not is_zip:
                return Entrant(_label(path), _target(path, str(path)))
            self._scratch = self._scratch or _scratch_folder(owner=self)
            snapshot = Path(tempfile.mkdtemp(dir=self._scratch), "entry").resolve()
            (_unpack if is_zip else _copy)(path, snapshot)
            is_lone = path.is_file() and not is_zip
            target = _target(snapshot / path.name if is_lone else snapshot, str(path))
            return Entrant(_label(path), _with_contents(target, is_lone))
        except (PolyglueError, OSError, UnicodeError) as error:
            return Entrant(_label(path), _broken(path, one_line(error)))


def _scratch_folder(owner: object) -> str:
    """A folder that lasts as long as `owner`. A shell removes it, since kill -9 runs no cleanup."""
    folder = tempfile.mkdtemp(prefix="polyglue-")
    remover = subprocess.Popen(
        ["/bin/sh", "-c", _REMOVAL, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    weakref.finalize(owner, remover.communicate, b"\n")
    return folder


def _require_small(entry: Path, sizes: list[int]) -> None:
    if sum(sizes) > MAX_BYTES or len(sizes) > MAX_FILES:
        limits = f"{MAX_BYTES // 2**20} MB in {MAX_FILES:,} files"
        raise PolyglueError(f"{entry.name} holds more than the limit of {limits}")


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _paths_in(folder: Path) -> Iterator[Path]:
    """Every file, link and folder below it. A folder comes before what it holds."""
    for path in folder.iterdir():
        if path.name.lower() not in _CLUTTER and path.name not in (".git", ".venv"):
            yield path
            if _is_folder(path):
                yield from _paths_in(path)


def _copy(entry: Path, snapshot: Path) -> None:
    """A lone file takes along the loose files beside it, and no other entry."""
    if entry.is_dir():
        home, paths = entry, list(itertools.islice(_paths_in(entry), MAX_FILES + 1))
    else:
        home = entry.parent
        paths = [entry, *(path for path in _contents(home) if not is_entry(path))]
    _require_small(entry, [path.stat().st_size if path.is_file() else 0 for path in paths])
    snapshot.mkdir()
    for path in paths:
        copy = snapshot / path.relative_to(home)
        if _is_folder(path):
            copy.mkdir()
        elif path.is_file():
            shutil.copyfile(path, copy)
            copy.chmod(0o700 if path.stat().st_mode & 0o100 else 0o600)
        elif path.is_symlink():
            copy.symlink_to(os.path.realpath(path))


def _unpack(entry: Path, snapshot: Path) -> None:
    snapshot.mkdir()
    try:
        with zipfile.ZipFile(entry) as archive:
            members = archive.infolist()
            # Reading stops at a member's declared size, so these can be believed.
            _require_small(entry, [member.file_size for member in members])
            for member in members:
                member.filename = member.filename.replace("\\", "/")  # as some tools write them
                inner = PurePosixPath(member.filename)
                if inner.is_absolute() or ".." in inner.parts:
                    raise PolyglueError(f"{entry.name} has {inner}, which lies outside it")
                written = archive.extract(member, snapshot)
                if member.external_attr >> 16 & 0o100:
                    os.chmod(written, 0o700)
    except _ZIP_FAULTS as error:
        raise PolyglueError(f"{entry.name} cannot be unpacked: {error}") from None


def _with_contents(target: Target, is_lone: bool) -> Target:
    """Of the loose files beside a lone one, only those that it names are part of it."""
    text = Path(target.file).read_bytes() if is_lone else b""
    contents = {
        str(path.relative_to(target.folder)): file_digest(str(path))
        for path in sorted(_paths_in(Path(target.folder)))
        if not _is_folder(path)
        if not is_lone or str(path) == target.file or os.fsencode(path.name) in text
    }
    return replace(target, contents=contents)


def private_copy(target: Target) -> Target:
    """An entry in a folder of this process's own, so that no cell can leave anything for another.

    Copies lie beside the snapshot. Those of processes that have ended are removed.
    """
    if not target.contents:
        return target
    prefix = f".copy-{socket.gethostname()}-"
    for other in Path(target.folder).parent.glob(f"{prefix}*"):
        pid = int(other.name.removeprefix(prefix))
        if pid == os.getpid() or not psutil.pid_exists(pid):
            shutil.rmtree(other, ignore_errors=True)
    folder = str(Path(target.folder).with_name(f"{prefix}{os.getpid()}"))
    shutil.copytree(target.folder, folder, symlinks=True)

    def moved(path: str) -> str:
        return path.replace(target.folder, folder, 1)

    sources = {moved(path): text for path, text in target.sources.items()}
    roots = tuple(map(moved, target.roots))
    return replace(
        target, file=moved(target.file), folder=folder, roots=roots, sources=sources, contents={}
    )


def is_entry(path: Path | str) -> bool:
    """Whether it is a folder, a Python file or a zip."""
    name = os.path.expanduser(path)
    return os.path.isdir(name) or (os.path.isfile(name) and name.lower().endswith((".py", ".zip")))


def normalised_label(label: str) -> str:
    """Accents are composed, since macOS stores them apart."""
    return unicodedata.normalize("NFC", label).strip()


def _label(path: Path) -> str:
    return normalised_label(Path(os.path.abspath(path)).name if path.is_dir() else path.stem)


def _contents(folder: Path) -> list[Path]:
    paths = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in paths if path.name.lower() not in (*_CLUTTER, "__init__.py"))


def _broken(path: Path, fault: str) -> Target:
    return Target(f"{path}:{ANY_CLASS}", Kind.PYTHON, attribute=ANY_CLASS, fault=fault)


def _target(path: Path, shown: str) -> Target:
    path, roots = path.resolve(), import_roots()
    if path.is_dir():  # a lone file's neighbours are other people's, and are not importable
        path = _main_file(path)
        roots = import_roots(str(path.parent))
    folder = str(path.parent)
    if path.name.lower() == COMMAND_FILE:
        if not (command := path.read_text("utf-8-sig").strip()):
            raise PolyglueError(f"{COMMAND_FILE} is empty; it should hold the command to run")
        return Target(f"cmd:{command}", Kind.COMMAND, command=command, folder=folder)
    text = f"{shown}:{ANY_CLASS}"
    return Target(text, Kind.PYTHON, str(path), attribute=ANY_CLASS, roots=roots, folder=folder)


def _main_file(folder: Path) -> Path:
    contents = _contents(folder)
    files = {path.name.lower(): path for path in contents if path.is_file()}
    if named := files.get(COMMAND_FILE) or files.get("agent.py"):
        return named
    scripts = [path for name, path in files.items() if name.endswith(".py")]
    inner = [path for path in contents if _is_folder(path) and _contents(path)]
    if len(inner) == 1 and not scripts:  # a zip of a folder
        return _main_file(inner[0])
    if len(scripts) > 1:
        scripts = [path for path in scripts if b"def agent_step" in path.read_bytes()]
    if len(scripts) != 1:
        raise PolyglueError(f"the entry needs an agent.py, or a {COMMAND_FILE} with its command")
    return scripts[0]
