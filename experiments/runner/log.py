"""What a worker's processes print, in a file that cannot grow without end."""

import fcntl
import os
import tempfile

from rlglue_bridge.errors import COMPILING

MAX_LOG_BYTES = 2**24  # of one cell; past it, the start and the end are kept
_END = 2**16  # bytes
_COMPILING_LINE = f"polyglue: {COMPILING}\n".encode()


class Log:
    """Processes write to `file`, and their supervisor empties it after each cell."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)
        fcntl.fcntl(self.file, fcntl.F_SETFL, os.O_APPEND)  # so that we can truncate under them

    def tells_of_compiling(self) -> bool:
        """Whether the pause is ours, and should be explained at once."""
        return _COMPILING_LINE in os.pread(self.file.fileno(), _END, 0)

    def shorten(self) -> None:
        """Cut out the middle, if it has grown too long."""
        if (size := os.fstat(self.file.fileno()).st_size) > MAX_LOG_BYTES:
            end = os.pread(self.file.fileno(), _END, size - _END)
            self.file.truncate(MAX_LOG_BYTES // 2)
            self.file.write(b"\n[polyglue: output left out here]\n" + end)

    def take(self) -> str:
        """Its text, which leaves it empty."""
        output = os.pread(self.file.fileno(), os.fstat(self.file.fileno()).st_size, 0)
        self.file.truncate(0)
        return output.replace(_COMPILING_LINE, b"").decode(errors="replace")
