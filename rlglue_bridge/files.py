"""Stored files: writing them whole or not at all, and checking their kind and version."""

import contextlib
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from rlglue_bridge.errors import PolyglueError

AGENT_HEADER = "polyglue-agent.json"  # the member that marks an archive as a saved agent
PARTIAL_FILES = ".*.polyglue-partial"


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which becomes `path` when the block ends without an exception."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.polyglue-partial")
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def require_version(source: object, version: object, latest: int) -> None:
    """Refuse stored data unless its format version is from 1 to `latest`."""
    if version not in range(1, latest + 1):
        known = f"versions 1 to {latest}" if latest > 1 else "version 1"
        raise PolyglueError(
            f"{source} has format version {version}, and this polyglue reads {known}"
        )


def is_saved_agent(path: Path) -> bool:
    """Whether `path` is an archive with a saved agent's header."""
    return zipfile.is_zipfile(path) and zipfile.Path(path, AGENT_HEADER).exists()


def require_replaceable(path: Path) -> None:
    """Refuse to save an agent over a file of another kind."""
    if path.exists() and not is_saved_agent(path):
        raise PolyglueError(f"{path} exists and is not a saved agent, so it was left alone")
