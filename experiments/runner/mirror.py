"""A `cmd:` program as it stood when the run began, for when its files are edited meanwhile."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from polyglue.experiments.cells import Target
from polyglue.experiments.config.sources import command_files


def mirrored(target: Target, home: str, files: dict[str, bytes], within: Path) -> Target | None:
    """The command, in a new folder that has those files' old contents and links to all else.

    None if the command would still reach one of the originals, as through `~` or a link.
    """
    top = Path(os.path.commonpath([home, *files]))
    within.mkdir(exist_ok=True)
    root = Path(tempfile.mkdtemp(dir=within)).resolve()
    places = {Path(path): root / Path(path).relative_to(top) for path in (home, *files)}
    leading = {parent for path in places for parent in path.parents if parent.is_relative_to(top)}
    for folder in sorted({Path(home), *leading}):
        (copy := root / folder.relative_to(top)).mkdir(exist_ok=True)
        for path in folder.iterdir() if folder.is_dir() else ():
            # Bytecode of an edited file can pass for that of its old contents.
            if path not in leading and path not in places and path.name != "__pycache__":
                (copy / path.name).symlink_to(path)
    command = target.command
    for name, content in files.items():
        places[Path(name)].write_bytes(content)
        places[Path(name)].chmod(0o700)
        command = command.replace(name, str(places[Path(name)]))
    reached = command_files(command, workplace := str(places[Path(home)]))
    is_whole = reached >= {str(places[Path(name)]) for name in files} and not reached & files.keys()
    return replace(target, command=command, folder=workplace) if is_whole else None
