"""`hover-baseline`: the weak controller that entrants to the 2009 helicopter event were given.

Each control is a fixed linear function of the observation: action = GAINS · observation + TRIM.
The gains are the competition's. Unlike the original, we clip the action to the task's ranges.
"""

import numpy as np

from polyglue.agents.uniform import ignore_end
from rlglue_bridge.compiled import AgentKernels, AgentState, CompiledAgent, Floats, kernel
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.settings import Settings
from rlglue_bridge.taskspec import TaskSpec

GAINS = np.zeros((4, 12))
GAINS[0, [1, 4, 9]] = -0.0367, -0.0196, -0.7475  # aileron: sideways speed, offset and roll
GAINS[1, [0, 3, 10]] = -0.0322, -0.0185, 0.7904  # elevator: forward speed, offset and pitch
GAINS[2, 11] = -0.1969  # rudder: yaw
GAINS[3, [2, 5]] = 0.1348, 0.0513  # collective: vertical speed and offset
TRIM = np.array([0.02, 0.0, 0.0, 0.23])


class BaselineState(AgentState):
    """The bounds of the controls."""

    low: Floats
    high: Floats


@kernel
def _start(state: BaselineState, observation: Floats, action: Floats) -> None:
    for control in range(4):
        total = TRIM[control]
        for index in range(12):
            if GAINS[control, index]:
                total += GAINS[control, index] * observation[index]
        action[control] = min(max(total, state.low[control]), state.high[control])


@kernel
def _step(state: BaselineState, reward: float, observation: Floats, action: Floats) -> None:
    _start(state, observation, action)


def check_helicopter_shape(spec: TaskSpec) -> None:
    """Refuse a task without 12 observed doubles and 4 controls."""
    for space, doubles in ((spec.observations, 12), (spec.actions, 4)):
        if (space.int_count, space.double_count, space.chars) != (0, doubles, 0):
            raise UnsuitableTask("it needs a helicopter: 12 doubles observed and 4 as the action")


class HoverBaseline(CompiledAgent[Settings, BaselineState]):
    """The 2009 competition's weak helicopter controller. It does not learn."""

    kernels = AgentKernels(_start, _step, ignore_end)

    def check(self, spec: TaskSpec) -> None:
        check_helicopter_shape(spec)

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> BaselineState:
        low, high = spec.actions.bounds()
        return BaselineState(rng=rng, low=low, high=high)
