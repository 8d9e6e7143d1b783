"""Programs that do as little as possible, so that only the plumbing is timed.

python -m benchmarks.trivial agent | environment SIZE | echo PORT SIZE
"""

import socket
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


def echo(port: int, size: int) -> None:
    """Answer each `size` bytes with the 24 bytes of an action's frame."""
    with socket.create_connection(("127.0.0.1", port)) as peer:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        reply = bytes(24)
        while peer.recv(size, socket.MSG_WAITALL):
            peer.sendall(reply)


if __name__ == "__main__":
    role, numbers = sys.argv[1], map(int, sys.argv[2:])
    if role == "agent":
        serve_agent(TrivialAgent())
    elif role == "environment":
        serve_environment(TrivialEnvironment(*numbers))
    else:
        echo(*numbers)
