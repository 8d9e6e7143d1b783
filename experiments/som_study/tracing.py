"""A Khepera that records each step, and still runs in the compiled loop."""

import numpy as np

from polyglue.environments.khepera.environment import Khepera
from polyglue.environments.khepera.physics import KheperaState, start, step
from rlglue_bridge.compiled import (
    CompiledEnvironment,
    EnvironmentKernels,
    Floats,
    Floats2,
    State,
    kernel,
)
from rlglue_bridge.settings import Settings

X, Y, HEADING, REWARD, DISTANCE, COLLISIONS, CLEAR, SENSORS = range(8)
_COLUMNS = SENSORS + 6


class TracedState(State):
    """A robot and its trace."""

    robot: KheperaState
    trace: Floats2  # a row for each step; DISTANCE and COLLISIONS are running totals
    rows: int = 0


@kernel
def _start(state: TracedState, observation: Floats) -> None:
    start(state.robot, observation)


@kernel
def _step(state: TracedState, action: Floats, observation: Floats) -> tuple[float, bool]:
    robot = state.robot
    reward, terminal = step(robot, action, observation)
    if state.rows < len(state.trace):
        row = state.trace[state.rows]
        row[X], row[Y], row[HEADING], row[REWARD] = robot.x, robot.y, robot.heading, reward
        row[DISTANCE], row[COLLISIONS] = robot.distance, robot.collisions
        for i in range(len(observation)):
            row[CLEAR + i] = observation[i]
        state.rows += 1
    return reward, terminal


class TracedKhepera(CompiledEnvironment[Settings, TracedState]):
    """Records the first `steps` steps of a Khepera."""

    kernels = EnvironmentKernels(_start, _step)

    def __init__(self, khepera: Khepera, steps: int) -> None:
        super().__init__()
        self.task_spec, self._khepera, self._steps = khepera.task_spec, khepera, steps

    def build(self, rng: np.random.Generator) -> TracedState:
        return TracedState(robot=self._khepera.build(rng), trace=np.zeros((self._steps, _COLUMNS)))

    @property
    def trace(self) -> Floats2:
        """The rows recorded so far."""
        return self.state.trace[: self.state.rows]
