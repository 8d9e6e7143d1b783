"""The answering end of a connection: requests become calls on an agent, environment or core."""

import threading
from collections.abc import Callable
from typing import Any

from rlglue_bridge.adapters import adopt_agent, adopt_environment
from rlglue_bridge.errors import IllegalAction, PeerError, ProtocolError
from rlglue_bridge.glue import Glue
from rlglue_bridge.interfaces import Agent, Environment
from rlglue_bridge.wire import codec
from rlglue_bridge.wire.codec import DOUBLE, Packed, Payload, pack_string, pack_value, read_value
from rlglue_bridge.wire.codes import Code, describe
from rlglue_bridge.wire.connection import Address, Closed, Connection, address_from
from rlglue_bridge.wire.waiting import announcing, connect

# Held while a script is imported for its class: many end by serving it, with no `__main__` guard.
importing_user_code = threading.Lock()

# How to read a request into arguments, what to call with them, and how to pack the result.
Handler = tuple[Callable[[Payload], tuple[Any, ...]], Callable[..., Any], Callable[[Any], Packed]]


def _nothing(payload: Payload) -> tuple[()]:
    return ()


def _string(payload: Payload) -> tuple[str]:
    return (codec.read_string(payload),)


def _reward(payload: Payload) -> tuple[float]:
    return (codec.read_number(DOUBLE, payload),)


def _value(read: Callable[..., Any]) -> Callable[[Payload], tuple[Any]]:
    return lambda payload: (read(payload),)


def _reward_and_value(read: Callable[..., Any]) -> Callable[[Payload], tuple[float, Any]]:
    unpack_reward = DOUBLE.unpack_from

    def read_both(payload: Payload) -> tuple[float, Any]:
        value = read(payload, 8)
        return unpack_reward(payload)[0], value

    return read_both


def _empty(result: object) -> bytes:
    return b""


def _counter(count: int) -> bytes:
    return codec.UNSIGNED.pack(count % 2**32)


def agent_handlers(agent: Agent) -> dict[int, Handler]:
    """The handler of each request that an agent answers."""
    return {
        Code.agent_init: (_string, agent.agent_init, _empty),
        Code.agent_start: (_value(read_value), agent.agent_start, pack_value),
        Code.agent_step: (_reward_and_value(read_value), agent.agent_step, pack_value),
        Code.agent_end: (_reward, agent.agent_end, _empty),
        Code.agent_cleanup: (_nothing, agent.agent_cleanup, _empty),
        Code.agent_message: (_string, agent.agent_message, pack_string),
    }


def environment_handlers(environment: Environment) -> dict[int, Handler]:
    """The handler of each request that an environment answers."""
    return {
        Code.env_init: (_nothing, environment.env_init, pack_string),
        Code.env_start: (_nothing, environment.env_start, pack_value),
        Code.env_step: (_value(read_value), environment.env_step, codec.pack_transition),
        Code.env_cleanup: (_nothing, environment.env_cleanup, _empty),
        Code.env_message: (_string, environment.env_message, pack_string),
    }


def core_handlers(glue: Glue) -> dict[int, Handler]:
    """For a core whose agent and environment are both remote, so that values stay as bytes."""

    def start(both: tuple[Any, Any]) -> bytes:
        return codec.joined(*map(pack_value, both))

    def step(both: tuple[Any, Any]) -> bytes:
        return codec.joined(codec.pack_transition(both[0]), pack_value(both[1]))

    return {
        Code.RL_init: (_nothing, glue.RL_init, pack_string),
        Code.RL_start: (_nothing, glue.RL_start, start),
        Code.RL_step: (_nothing, glue.RL_step, step),
        Code.RL_cleanup: (_nothing, glue.RL_cleanup, _empty),
        Code.RL_return: (_nothing, glue.RL_return, DOUBLE.pack),
        Code.RL_num_steps: (_nothing, glue.RL_num_steps, _counter),
        Code.RL_num_episodes: (_nothing, glue.RL_num_episodes, _counter),
        Code.RL_episode: (
            lambda limit: (codec.read_number(codec.UNSIGNED, limit),),
            glue.RL_episode,
            codec.INT.pack,
        ),
        Code.RL_agent_message: (_string, glue.RL_agent_message, pack_string),
        Code.RL_env_message: (_string, glue.RL_env_message, pack_string),
        Code.RL_env_start: (_nothing, glue.RL_env_start, pack_value),
        Code.RL_env_step: (_value(codec.relay_value), glue.RL_env_step, codec.pack_transition),
        Code.RL_agent_start: (_value(codec.relay_value), glue.RL_agent_start, pack_value),
        Code.RL_agent_step: (_reward_and_value(codec.relay_value), glue.RL_agent_step, pack_value),
        Code.RL_agent_end: (_reward, glue.RL_agent_end, _empty),
    }


def answer_requests(
    connection: Connection,
    handlers: dict[int, Handler],
    receive: Callable[[], tuple[int, Payload]] | None = None,
) -> None:
    """Answer until the peer sends terminate. `receive` takes the place of the connection's."""
    receive, send, ending = receive or connection.receive, connection.send, connection.ending
    agent_end = int(Code.agent_end)
    handlers = {int(code): handler for code, handler in handlers.items()}
    while True:
        code, request = receive()
        if code not in handlers:
            if code == Code.terminate:
                return
            raise PeerError(
                f"{connection.peer} sent {describe(code)}, which is not for this program"
            )
        read, call, pack = handlers[code]
        try:
            arguments = read(request)
        except ProtocolError as error:
            raise connection.malformed(code, error) from None
        connection.answering = code
        result = call(*arguments)
        connection.answering = 0
        if code == agent_end and ending:
            ending[0] = 0
            connection.hold(code)
            continue
        try:
            send(code, pack(result))
        except ProtocolError as error:
            kind = IllegalAction if code in (Code.agent_start, Code.agent_step) else ProtocolError
            raise kind(f"{describe(code)} returned what cannot be sent: {error}") from None


def serve_on(connection: Connection, handlers: dict[int, Handler], wait_limit: float = 0) -> None:
    """Be the core's client until it ends the run. Raises PeerError if a fault ended it."""
    with connection.socket:
        try:
            with announcing(
                connection, f"the experiment to start at {connection.peer}", wait_limit
            ):
                connection.await_data()
            answer_requests(connection, handlers)
        except BaseException as fault:
            if not isinstance(fault, Closed):
                connection.stop(fault)
            raise
        if reason := connection.stop_reason():
            raise reason


def serve_agent(agent: Agent, address: Address | None = None, wait_limit: float = 0) -> None:
    """Connect an agent to the core at RLGLUE_HOST and RLGLUE_PORT, until the run ends."""
    if importing_user_code.locked():
        return
    handlers = agent_handlers(adopt_agent(agent))
    serve_on(connect(Code.agent, address or address_from(), wait_limit), handlers, wait_limit)


def serve_environment(
    environment: Environment, address: Address | None = None, wait_limit: float = 0
) -> None:
    """Connect an environment to the core at RLGLUE_HOST and RLGLUE_PORT, until the run ends."""
    if importing_user_code.locked():
        return
    handlers = environment_handlers(adopt_environment(environment))
    serve_on(connect(Code.environment, address or address_from(), wait_limit), handlers, wait_limit)
