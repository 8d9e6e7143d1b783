"""Keeps a core and its agent on one processor while they play.

They take strict turns, so a second processor adds nothing, and waking it for each frame can cost
several times the step itself.
"""

import contextlib
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def pinned_with(process_id: int) -> Iterator[None]:
    """Share a processor with that process, if there is one that no other pair has claimed."""
    if sys.platform != "linux":
        yield
        return
    allowed = os.sched_getaffinity(0)
    current = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[36])
    with socket.socket(socket.AF_UNIX) as claim:  # its name is the lock, and ends with it
        for processor in sorted(allowed, key=lambda other: other != current):
            with contextlib.suppress(OSError):
                claim.bind(f"\0polyglue-processor-{processor}")
                _allow({processor}, process_id)
                break
        try:
            yield
        finally:
            _allow(allowed, process_id)


def _allow(processors: set[int], process_id: int) -> None:
    with contextlib.suppress(OSError):  # it may have died
        for process in (0, process_id):
            os.sched_setaffinity(process, processors)
