"""What classic scripts share."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

from rlglue_bridge.errors import PolyglueError, one_line


def exit_for(fault: PolyglueError) -> NoReturn:
    """Classic scripts expect the codec to end the program when the run breaks down."""
    sys.exit(f"polyglue: {one_line(fault)}")


@contextlib.contextmanager
def exit_on_fault() -> Iterator[None]:
    """`exit_for` any fault in the block."""
    try:
        yield
    except PolyglueError as fault:
        exit_for(fault)


def named_on_command_line() -> Any:
    """An instance of the class that has the name of the module in the first argument."""
    if len(sys.argv) < 2:
        sys.exit("polyglue: name a module, which must hold a class of the same name")
    sys.path.append(os.getcwd())
    return getattr(importlib.import_module(sys.argv[1]), sys.argv[1].rpartition(".")[2])()
