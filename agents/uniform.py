"""`random`: each part of the action is drawn uniformly from its range."""

import math

import numpy as np

from rlglue_bridge.compiled import AgentKernels, AgentState, CompiledAgent, Floats, kernel
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.settings import Settings
from rlglue_bridge.taskspec import TaskSpec


class RandomState(AgentState):
    """The bounds of the action."""

    low: Floats
    high: Floats
    int_count: int


@kernel
def _start(state: RandomState, observation: Floats, action: Floats) -> None:
    for part in range(len(action)):
        low, high, share = state.low[part], state.high[part], state.rng.random()
        if part < state.int_count:
            action[part] = low + math.floor((high - low + 1) * share)
        else:  # high - low could overflow
            action[part] = min(max((1 - share) * low + share * high, low), high)


@kernel
def _step(state: RandomState, reward: float, observation: Floats, action: Floats) -> None:
    _start(state, observation, action)


@kernel
def ignore_end(state: AgentState, reward: float) -> None:
    """The `end` kernel of an agent that does not learn."""


class RandomAgent(CompiledAgent[Settings, RandomState]):
    """Uniformly random actions."""

    kernels = AgentKernels(_start, _step, ignore_end)

    def check(self, spec: TaskSpec) -> None:
        if spec.actions.chars or not spec.actions.is_bounded:
            raise UnsuitableTask("it needs numeric actions with finite bounds")

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> RandomState:
        low, high = spec.actions.bounds()
        return RandomState(rng=rng, low=low, high=high, int_count=spec.actions.int_count)
