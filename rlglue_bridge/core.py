"""A stand-alone core, in place of `rl_glue`."""

from rlglue_bridge.codec import relay_value
from rlglue_bridge.codes import Code, describe
from rlglue_bridge.errors import PeerError
from rlglue_bridge.glue import Glue
from rlglue_bridge.link import Address, Closed, Link, Wait, notify, watching
from rlglue_bridge.lobby import Lobby
from rlglue_bridge.remote import RemoteAgent, RemoteEnvironment
from rlglue_bridge.serving import answer_requests, core_handlers

ROLES = (Code.experiment, Code.agent, Code.environment)


def run_core(address: Address, wait_limit: float = 0, timeout: float = 0) -> None:
    """Serve one run. Clients get `wait_limit` s to connect, and `timeout` s for each call."""
    with Lobby(address) as lobby:
        notify(f"the core is listening on {lobby.address}")
        wait = Wait(wait_limit)

        def say_who_is_missing(missing: list[Code]) -> None:
            wait.tick(f"the {' and the '.join(role.name for role in missing)} on {lobby.address}")

        links = lobby.admit(ROLES, say_who_is_missing)
    relay(
        links[Code.experiment], links[Code.agent], links[Code.environment], lobby.address, timeout
    )


def relay(experiment: Link, agent: Link, environment: Link, at: Address, timeout: float) -> None:
    """Answer the experiment until it ends the run. On a fault, tell everyone why, and raise."""
    glue = Glue(RemoteAgent(agent, relay_value), RemoteEnvironment(environment, relay_value))
    links = (experiment, agent, environment)
    try:
        with watching(_Watch(experiment, (agent, environment), at, timeout).check, *links):
            try:
                answer_requests(experiment, core_handlers(glue))
                experiment.send(Code.terminate)
            except Closed:
                # Closing between requests is how an experiment says that it has finished.
                if experiment.answering or agent.is_closed() or environment.is_closed():
                    raise
    except BaseException as fault:
        for link in links:
            link.stop(str(fault) or "it was interrupted")
        raise
    agent.stop()
    environment.stop()
    experiment.socket.close()


class _Watch:
    """Notices a peer that has gone while the core listens to another, and one that is slow."""

    def __init__(
        self, experiment: Link, servers: tuple[Link, Link], address: Address, timeout: float
    ) -> None:
        self._experiment, self._servers = experiment, servers
        self._address, self._timeout = address, timeout
        self._request: bytes | None = None
        self._wait = Wait()

    def check(self) -> None:
        if (code := self._experiment.answering) and self._experiment.is_closed():
            raise PeerError(f"the experiment closed its connection during {describe(code)}")
        for link in self._servers:
            if link.is_closed():
                raise PeerError(f"{link.peer} closed its connection")
            if (request := link.outstanding) is None:
                continue
            if request is not self._request:
                self._request, self._wait = request, Wait(self._timeout, first_notice=3)
            self._wait.tick(f"{link.peer} to answer {link.asked} on {self._address}")
