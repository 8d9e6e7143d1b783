"""The RL Competition 2009 in Python: its agents, environments and protocol.

The names here are imported on first use, since every worker process passes through this file.
"""

import pkgutil
from typing import TYPE_CHECKING

from rlglue_bridge import PolyglueError, __version__

if TYPE_CHECKING:
    from polyglue.experiments.api import run
    from polyglue.experiments.report.results import Results, load

__all__ = ["PolyglueError", "Results", "__version__", "load", "run"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'polyglue' has no attribute {name!r}")
    return pkgutil.resolve_name(f"polyglue.experiments.api:{name}")


def __dir__() -> list[str]:
    return __all__
