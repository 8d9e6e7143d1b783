"""An agent, an environment or a core at the far end of a connection, behind the local interface."""

import contextlib
import socket
import struct
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, Self, TypeVar

from rlglue_bridge.errors import PolyglueError, ProtocolError
from rlglue_bridge.interfaces import Agent, Environment
from rlglue_bridge.values import Action, Observation, Transition, Value
from rlglue_bridge.wire import codec
from rlglue_bridge.wire.codec import (
    Packed,
    Payload,
    pack_string,
    pack_value,
    read_string,
    read_value,
)
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import Address, Connection, address_from
from rlglue_bridge.wire.waiting import announcing, connect

T = TypeVar("T")
# The two step calls are nearly all of the traffic, so they skip these look-ups, and `_ask`.
_AGENT_STEP, _ENV_STEP, _pack_double = int(Code.agent_step), int(Code.env_step), codec.DOUBLE.pack


class _Remote:
    def __init__(self, connection: Connection, read: Callable[..., Value] = read_value) -> None:
        """With `read=relay_value`, values stay as bytes."""
        self.connection = connection
        self._read = read

    def _ask(self, code: int, payload: Packed, read: Callable[[Payload], T]) -> T:
        reply = self.connection.call(code, payload)
        try:
            return read(reply)
        except ProtocolError as error:
            raise self.connection.malformed(code, error) from None


class RemoteAgent(_Remote, Agent):
    """An agent in another process."""

    def agent_init(self, task_spec: str) -> None:
        self.connection.call(Code.agent_init, pack_string(task_spec))

    def agent_start(self, observation: Observation) -> Action:
        return self._ask(Code.agent_start, pack_value(observation), self._read)

    def agent_step(self, reward: float, observation: Observation) -> Action:
        reply = self.connection.call(_AGENT_STEP, pack_value(observation, _pack_double(reward)))
        try:
            return self._read(reply)
        except ProtocolError as error:
            raise self.connection.malformed(_AGENT_STEP, error) from None

    def agent_end(self, reward: float) -> None:
        send = self.connection.hold if self.connection.ending else self.connection.call
        send(Code.agent_end, codec.DOUBLE.pack(reward))

    def agent_cleanup(self) -> None:
        self.connection.call(Code.agent_cleanup)

    def agent_message(self, message: str) -> str:
        return self._ask(Code.agent_message, pack_string(message), read_string)


class RemoteEnvironment(_Remote, Environment):
    """An environment in another process."""

    def env_init(self) -> str:
        return self._ask(Code.env_init, b"", read_string)

    def env_start(self) -> Observation:
        return self._ask(Code.env_start, b"", self._read)

    def env_step(self, action: Action) -> Transition:
        reply = self.connection.call(_ENV_STEP, pack_value(action))
        try:
            return codec.read_transition(reply, self._read)
        except ProtocolError as error:
            raise self.connection.malformed(_ENV_STEP, error) from None

    def env_cleanup(self) -> None:
        self.connection.call(Code.env_cleanup)

    def env_message(self, message: str) -> str:
        return self._ask(Code.env_message, pack_string(message), read_string)


class RemoteCore(_Remote):
    """The experiment client. It has `Glue`'s methods, and closing it ends the run."""

    def __init__(self, address: Address | None = None, wait_limit: float = 0) -> None:
        super().__init__(connect(Code.experiment, address or address_from(), wait_limit))
        self._wait_limit, self._answered = wait_limit, False
        self._close = weakref.finalize(self, _close_without_reset, self.connection.socket)
        if wait_limit:
            self.RL_num_steps()  # so that the limit is on waiting, and not on a slow first call

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, *exception: object) -> None:
        if kind:
            self.connection.socket.close()
        self.close()

    def close(self) -> None:
        """End the run."""
        self._close()

    def _ask(self, code: int, payload: Packed, read: Callable[[Payload], T]) -> T:
        if self._answered:
            return super()._ask(code, payload, read)
        # The core gives its first answer only once the other two clients are there.
        awaited = f"an agent and an environment to answer through {self.connection.peer}"
        with announcing(self.connection, awaited, self._wait_limit):
            self._answered = True
            return super()._ask(code, payload, read)

    def _number(self, code: Code, layout: Any, payload: bytes = b"") -> Any:
        return self._ask(code, payload, lambda reply: codec.read_number(layout, reply))

    def RL_init(self) -> str:
        task_spec = self._ask(Code.RL_init, b"", read_string)
        _reset_on_close(self.connection.socket, True)
        return task_spec

    def RL_start(self) -> tuple[Observation, Action]:
        return self._ask(Code.RL_start, b"", lambda reply: _then_action(reply, 0, read_value))

    def RL_step(self) -> tuple[Transition, Action]:
        return self._ask(
            Code.RL_step, b"", lambda reply: _then_action(reply, 12, codec.read_transition)
        )

    def RL_episode(self, limit: int) -> bool:
        if not (0 <= limit < 2**32 and limit == int(limit)):
            raise PolyglueError(f"RL_episode needs a whole limit from 0 to 2^32 - 1, not {limit}")
        return bool(self._number(Code.RL_episode, codec.INT, codec.UNSIGNED.pack(int(limit))))

    def RL_cleanup(self) -> None:
        self._ask(Code.RL_cleanup, b"", len)
        _reset_on_close(self.connection.socket, False)

    def RL_return(self) -> float:
        return float(self._number(Code.RL_return, codec.DOUBLE))

    def RL_num_steps(self) -> int:
        return int(self._number(Code.RL_num_steps, codec.UNSIGNED))

    def RL_num_episodes(self) -> int:
        return int(self._number(Code.RL_num_episodes, codec.UNSIGNED))

    def RL_agent_message(self, message: str | None) -> str:
        return self._ask(Code.RL_agent_message, pack_string(message), read_string)

    def RL_env_message(self, message: str | None) -> str:
        return self._ask(Code.RL_env_message, pack_string(message), read_string)

    def RL_env_start(self) -> Observation:
        return self._ask(Code.RL_env_start, b"", read_value)

    def RL_env_step(self, action: Action) -> Transition:
        return self._ask(Code.RL_env_step, pack_value(action), codec.read_transition)

    def RL_agent_start(self, observation: Observation) -> Action:
        return self._ask(Code.RL_agent_start, pack_value(observation), read_value)

    def RL_agent_step(self, reward: float, observation: Observation) -> Action:
        payload = pack_value(observation, codec.DOUBLE.pack(reward))
        return self._ask(Code.RL_agent_step, payload, read_value)

    def RL_agent_end(self, reward: float) -> None:
        self._ask(Code.RL_agent_end, codec.DOUBLE.pack(reward), len)


def _reset_on_close(stream: socket.socket, reset: bool) -> None:
    """A close is the normal ending, so only a reset can tell the core that we died in mid-run."""
    with contextlib.suppress(OSError):
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))


def _close_without_reset(stream: socket.socket) -> None:
    """Unless an uncaught exception is ending the program."""
    if not (hasattr(sys, "last_value") and not threading.main_thread().is_alive()):
        _reset_on_close(stream, False)
    stream.close()


def _then_action(reply: Payload, offset: int, read: Callable[[Payload], T]) -> tuple[T, Action]:
    """Split a reply that has an observation at `offset` and an action after it."""
    end = codec.value_end(reply, offset)
    return read(reply[:end]), read_value(reply, end)
