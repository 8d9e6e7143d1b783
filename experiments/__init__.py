"""Suites, the proving protocol, results, reports and the command line.

The Python API is `run`, `load` and `Results`. They are imported on first use, since every worker
and agent process passes through this file.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.api import run
    from experiments.results import Results, load

__all__ = ["Results", "load", "run"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'experiments' has no attribute {name!r}")
    module = "api" if name == "run" else "results"
    return getattr(importlib.import_module(f"experiments.{module}"), name)
