"""A class's entries: each Python file, subfolder or zip in a folder is an entrant."""

import os
import tempfile
import unicodedata
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path, PurePosixPath

from polyglue.experiments.cells import ANY_CLASS, Entrant, Kind, Target
from polyglue.experiments.config.sources import import_roots
from rlglue_bridge.errors import PolyglueError, notify, one_line

MAX_UNPACKED_BYTES, MAX_MEMBERS = 2**28, 10_000  # of one zip
COMMAND_FILE = "command.txt"
_CLUTTER = ("__macosx", "__pycache__", "__init__.py", "thumbs.db", "desktop.ini")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)


class Entries:
    """Reads entries. What zips held is kept in scratch folders while this object lasts."""

    def __init__(self) -> None:
        self._scratch: list[tempfile.TemporaryDirectory[str]] = []

    def in_folder(self, folder: Path) -> list[Entrant]:
        """Every entrant. A broken one is there too, and will fail its own cells."""
        if not folder.is_dir():
            raise PolyglueError(f"there is no folder {folder}")
        by_label = defaultdict(list)
        for path in _contents(folder):
            if is_entry(path):
                by_label[_label(path)].append(path)
            else:
                notify(f"{path} is left out: an entry is a .py file, a folder or a .zip")
        if not by_label:
            raise PolyglueError(f"{folder} has no entries: .py files, folders or zips")
        return [
            Entrant(label, _broken(first, f"{first.name} and {more[0].name} have the same name"))
            if more
            else self.one(first)
            for label, (first, *more) in by_label.items()
        ]

    def one(self, path: Path) -> Entrant:
        """The entrant in a file, a folder or a zip."""
        try:
            is_zip = path.is_file() and path.suffix.lower() == ".zip"
            return Entrant(_label(path), _target(self._unpack(path) if is_zip else path, str(path)))
        except (PolyglueError, OSError, UnicodeError) as error:
            return Entrant(_label(path), _broken(path, one_line(error)))

    def _unpack(self, path: Path) -> Path:
        self._scratch.append(tempfile.TemporaryDirectory(prefix="polyglue-"))
        folder = self._scratch[-1].name
        try:
            with zipfile.ZipFile(path) as archive:
                members = archive.infolist()
                # Reading stops at a member's declared size, so these can be believed.
                size = sum(member.file_size for member in members)
                if size > MAX_UNPACKED_BYTES or len(members) > MAX_MEMBERS:
                    limits = f"{MAX_UNPACKED_BYTES // 2**20} MB in {MAX_MEMBERS:,} files"
                    raise PolyglueError(f"{path.name} unpacks to more than the limit of {limits}")
                for member in members:
                    member.filename = member.filename.replace("\\", "/")  # as some tools write them
                    inner = PurePosixPath(member.filename)
                    if inner.is_absolute() or ".." in inner.parts:
                        raise PolyglueError(f"{path.name} has {inner}, which lies outside it")
                    written = archive.extract(member, folder)
                    if member.external_attr >> 16 & 0o100:
                        os.chmod(written, 0o700)
        except _ZIP_FAULTS as error:
            raise PolyglueError(f"{path.name} cannot be unpacked: {error}") from None
        return Path(folder)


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
    return sorted(path for path in paths if path.name.lower() not in _CLUTTER)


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
    inner = [path for path in contents if path.is_dir() and not path.is_symlink()]
    if len(inner) == 1 and not scripts:  # a zip of a folder
        return _main_file(inner[0])
    if len(scripts) > 1:
        scripts = [path for path in scripts if b"def agent_step" in path.read_bytes()]
    if len(scripts) != 1:
        raise PolyglueError(f"the entry needs an agent.py, or a {COMMAND_FILE} with its command")
    return scripts[0]
