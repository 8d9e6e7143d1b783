"""How a polyglue process ends on a fault: one line, or the traceback of the user's own code."""

import contextlib
import os
import sys
import traceback
from collections.abc import Iterator
from types import TracebackType

from rlglue_bridge.errors import PolyglueError, notify, one_line

_OUR_FOLDERS = tuple(
    os.path.join(os.path.dirname(__file__).rsplit(os.sep, 2)[0], package, "")
    for package in ("polyglue", "rlglue_bridge")
)
_LIBRARIES = {*sys.stdlib_module_names, "typer", "click", "rich", "numpy", "matplotlib", "PIL"}


@contextlib.contextmanager
def exit_on_faults() -> Iterator[None]:
    """Turn what the block raises into a message and an exit code."""
    try:
        yield
    except KeyboardInterrupt:
        notify("interrupted")
        sys.exit(130)
    except PolyglueError as error:
        notify(one_line(error))
        sys.exit(1)
    except Exception as error:
        if isinstance(error, OSError | MemoryError) and not _users_part(error):
            notify(_system_fault(error))
        else:
            print_traceback(error)
        sys.exit(1)


def print_traceback(error: BaseException) -> None:
    """Print the traceback from the user's code inwards, or all of it if the fault is ours."""
    shown = _users_part(error) or (None if isinstance(error, SyntaxError) else error.__traceback__)
    traceback.print_exception(type(error), error, shown)


def _users_part(error: BaseException) -> TracebackType | None:
    entry = error.__traceback__
    while entry and not _is_users(entry):
        entry = entry.tb_next
    return entry


def _is_users(entry: TracebackType) -> bool:
    file = entry.tb_frame.f_code.co_filename
    package = entry.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    return not (file.startswith(_OUR_FOLDERS) or package in _LIBRARIES)


def _system_fault(error: OSError | MemoryError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return one_line(error)
