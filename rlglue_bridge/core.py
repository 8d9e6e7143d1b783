"""A stand-alone core, in place of `rl_glue`."""

from typing import Any

from rlglue_bridge.errors import PeerError, notify
from rlglue_bridge.glue import Glue
from rlglue_bridge.remote import RemoteAgent, RemoteEnvironment
from rlglue_bridge.serving import answer_requests, core_handlers
from rlglue_bridge.wire.codec import Payload, relay_value
from rlglue_bridge.wire.codes import Code, describe
from rlglue_bridge.wire.connection import Address, Closed, Connection
from rlglue_bridge.wire.listener import Listener
from rlglue_bridge.wire.waiting import CallWatch, Wait, watching

ROLES = (Code.experiment, Code.agent, Code.environment)


def run_core(address: Address, wait_limit: float = 0, timeout: float = 0) -> None:
    """Serve one run. Clients get `wait_limit` s to connect, and `timeout` s for each call."""
    with Listener(address) as listener:
        notify(f"the core is listening on {listener.address}")
        wait = Wait(wait_limit)

        def say_who_is_missing(missing: list[Code]) -> None:
            wait.tick(
                f"the {' and the '.join(role.name for role in missing)} on {listener.address}"
            )

        connections = listener.admit(ROLES, say_who_is_missing)
    relay(
        connections[Code.experiment],
        connections[Code.agent],
        connections[Code.environment],
        timeout,
    )


def relay(
    experiment: Connection, agent: Connection, environment: Connection, timeout: float
) -> None:
    """Answer the experiment until it ends the run. On a fault, tell everyone why, and raise."""
    glue = Glue(RemoteAgent(agent, _kept_action), RemoteEnvironment(environment, relay_value))
    connections = (experiment, agent, environment)
    calls = CallWatch((agent, environment), timeout)

    def check() -> None:
        if (code := experiment.answering) and experiment.is_closed():
            raise PeerError(f"the experiment closed its connection during {describe(code)}")
        calls.check()

    try:
        with watching(check, *connections):
            try:
                answer_requests(experiment, core_handlers(glue))
                experiment.send(Code.terminate)
            except Closed as closed:
                # Closing between requests is how an experiment says that it has finished.
                if experiment.answering or closed.was_reset:
                    raise
    except BaseException as fault:
        for connection in connections:
            connection.stop(fault)
        raise
    agent.stop()
    environment.stop()
    experiment.socket.close()


def _kept_action(reply: Payload) -> Any:
    """The pending action must outlast the connection's buffer."""
    return relay_value(bytes(reply))
