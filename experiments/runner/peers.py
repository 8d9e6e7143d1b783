"""Agents and environments in processes of their own, at the far end of an RL-Glue connection."""

import contextlib
import math
import os
import signal
import socket
import time
from typing import NoReturn, Self

from polyglue.experiments.cells import Entrant, Kind, Target
from polyglue.experiments.config.loading import make_agent
from polyglue.experiments.exits import print_traceback
from polyglue.experiments.runner.processes import GRACE, ProcessGroup, keep_from_forks
from rlglue_bridge.errors import PeerError, PolyglueError
from rlglue_bridge.serving import agent_handlers, answer_requests
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import Address, Connection
from rlglue_bridge.wire.listener import Listener


def become(target: Target, core: Address) -> NoReturn:
    """Replace this process with a `cmd:` program."""
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and so by what it executes
        signal.signal(ignored, signal.SIG_DFL)
    where = {"RLGLUE_HOST": core.host, "RLGLUE_PORT": str(core.port), "PYTHONUNBUFFERED": "1"}
    os.execvpe("sh", ["sh", "-c", target.command], os.environ | where)


class Peer:
    """A process that plays one role. It ends with the `with` block."""

    process: ProcessGroup[object]
    _connection: Connection | None = None

    def connect(self, limit: float = math.inf) -> Connection:
        """Wait for the program to be ready, for at most `limit` seconds."""
        self._connection = self._connection or self._admit(limit)
        return self._connection

    def _admit(self, limit: float) -> Connection:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Tell it to terminate, and see that it does."""
        if self._connection:
            self._connection.stop()
        self.process.end(GRACE if self._connection else 0)


class CommandPeer(Peer):
    """A `cmd:` program, which calls a private loopback port."""

    def __init__(self, target: Target, role: Code, output: int) -> None:
        self._role, self._listener = role, Listener(Address(port=0))
        self.process = ProcessGroup(lambda: become(target, self._listener.address), output)

    def _admit(self, limit: float) -> Connection:
        who, deadline = f"the {self._role.name}", time.monotonic() + limit

        def require_hope(missing: list[Code]) -> None:
            # A launcher script may end well, and leave its program running.
            code = self.process.wait(0)
            if code is not None and not (code == 0 and self.process.signal(0)):
                raise PeerError(f"{who} {self.process.fate} before it connected")
            if time.monotonic() > deadline:
                raise PeerError(f"{who} did not connect to {self._listener.address} in {limit:g} s")

        with self._listener:
            return self._listener.admit([self._role], require_hope)[self._role]

    def stop(self) -> None:
        """Stop listening too."""
        self._listener.close()
        super().stop()


class PythonPeer(Peer):
    """An agent in a fork of this process, on a Unix socket that nobody else can reach."""

    def __init__(self, entrant: Entrant, output: int) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = ProcessGroup(lambda: self._serve(entrant, theirs), output)

    def _serve(self, entrant: Entrant, channel: socket.socket) -> None:
        self._socket.close()
        keep_from_forks(channel)
        connection = Connection(channel, "the core")
        try:
            handlers = agent_handlers(make_agent(entrant))
            connection.send(Code.agent)
            answer_requests(connection, handlers)
        except BaseException as fault:
            if not isinstance(fault, PolyglueError):
                print_traceback(fault)
            connection.stop(fault)

    def _admit(self, limit: float) -> Connection:
        connection = Connection(self._socket, "the agent")
        self._socket.settimeout(None if math.isinf(limit) else limit)
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except TimeoutError:
            raise PeerError(f"the agent did not start in {limit:g} s") from None
        self._socket.settimeout(None)
        self._connection = connection  # it is alive to be stopped, or about to exit by itself
        if connection.receive()[0] != Code.agent:
            raise connection.stop_reason() or PeerError("the agent quit as it started")
        return connection

    def stop(self) -> None:
        """Close our end too."""
        super().stop()
        with contextlib.suppress(OSError):
            self._socket.close()


def start_agent(entrant: Entrant, output: int = 2) -> Peer:
    """Start an agent in a process of its own, printing to the descriptor `output`."""
    if entrant.target.kind is Kind.COMMAND:
        return CommandPeer(entrant.target, Code.agent, output)
    return PythonPeer(entrant, output)
