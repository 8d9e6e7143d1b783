"""The kit for agents and environments made of numba kernels: the only part that needs numba."""

from rlglue_bridge.compiled.agent import AgentKernels, AgentState, CompiledAgent
from rlglue_bridge.compiled.environment import CompiledEnvironment, EnvironmentKernels
from rlglue_bridge.compiled.kernels import kernel
from rlglue_bridge.compiled.state import Floats, Floats2, Floats3, Ints, Ints2, State

__all__ = [
    "AgentKernels",
    "AgentState",
    "CompiledAgent",
    "CompiledEnvironment",
    "EnvironmentKernels",
    "Floats",
    "Floats2",
    "Floats3",
    "Ints",
    "Ints2",
    "State",
    "kernel",
]
