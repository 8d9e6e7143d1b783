"""RL-Glue 3 for Python: value types, interfaces, task specs, the wire protocol and the core.

Everything outside the `compiled` subpackage needs NumPy alone.
"""

from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.interfaces import Agent, Environment
from rlglue_bridge.taskspec import Range, Space, TaskSpec
from rlglue_bridge.taskspec_parser import parse_task_spec
from rlglue_bridge.values import Action, Observation, Transition, Value

__version__ = "0.2.0"
__all__ = [
    "Action",
    "Agent",
    "Environment",
    "Observation",
    "PolyglueError",
    "Range",
    "Space",
    "TaskSpec",
    "Transition",
    "Value",
    "parse_task_spec",
]
