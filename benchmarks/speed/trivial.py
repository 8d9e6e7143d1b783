"""Programs that do as little as possible, so that only the plumbing is timed.

python -m benchmarks.speed.trivial agent | environment SIZE
"""

import sys

import numpy as np

from rlglue_bridge import (
    Action,
    Agent,
    Environment,
    Observation,
    Range,
    Space,
    TaskSpec,
    Transition,
)
from rlglue_bridge.serving import serve_agent, serve_environment


class TrivialAgent(Agent):
    def agent_start(self, observation: Observation) -> Action:
        return Action([0])

    def agent_step(self, reward: float, observation: Observation) -> Action:
        return Action([0])


class TrivialEnvironment(Environment):
    """Shaped like the Polyathlon, unless it is given another size. Its episode never ends."""

    def __init__(self, size: int = 6) -> None:
        self._numbers = np.full(size, 0.5)

    def env_init(self) -> str:
        inputs = Space(doubles=(Range(0, 1, len(self._numbers)),))
        return str(TaskSpec(inputs, Space(ints=(Range(0, 5),))))

    def env_start(self) -> Observation:
        return Observation([], self._numbers)

    def env_step(self, action: Action) -> Transition:
        return Transition(-1.0, Observation([], self._numbers), False)


if __name__ == "__main__":
    role, numbers = sys.argv[1], map(int, sys.argv[2:])
    if role == "agent":
        serve_agent(TrivialAgent())
    else:
        serve_environment(TrivialEnvironment(*numbers))
