"""The RL Competition 2009 in Python: its agents, environments and protocol.

The names here are imported on first use, since every worker process passes through this file.
"""

import pkgutil
from typing import TYPE_CHECKING

from rlglue_bridge import PolyglueError, __version__

if TYPE_CHECKING:
    from polyglue.experiments.api import (
        BudgetSpent,
        Policy,
        Results,
        Tuning,
        learn,
        load,
        load_policy,
        run,
        tune,
    )

__all__ = [
    "BudgetSpent",
    "Policy",
    "PolyglueError",
    "Results",
    "Tuning",
    "__version__",
    "learn",
    "load",
    "load_policy",
    "run",
    "tune",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'polyglue' has no attribute {name!r}")
    module = "loops.contract" if name == "BudgetSpent" else "api"  # an entrant needs no more
    return pkgutil.resolve_name(f"polyglue.experiments.{module}:{name}")


def __dir__() -> list[str]:
    return __all__
