"""Agents and environments in processes of their own, at the far end of an RL-Glue connection."""

import contextlib
import json
import math
import os
import signal
import socket
import time
from collections.abc import Mapping
from types import MappingProxyType
from typing import NoReturn, Self

from polyglue.experiments.cells import Entrant, FilesRead, Kind, Mdp, Target
from polyglue.experiments.config.entries import private_copy
from polyglue.experiments.config.loading import make_agent
from polyglue.experiments.config.user_code import files_read, seed_globals
from polyglue.experiments.exits import print_traceback
from polyglue.experiments.protocol import agent_report, runs_on_kernels
from polyglue.experiments.runner.worker.processes import GRACE, ProcessGroup, keep_from_forks
from polyglue.experiments.runner.worker.usage import Usage, usage_of
from rlglue_bridge.errors import PeerError, PolyglueError
from rlglue_bridge.serving import agent_handlers, answer_requests
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import Address, Connection
from rlglue_bridge.wire.listener import Listener

REPORT_MESSAGE = "polyglue report"  # answered for a Python agent, with its `report()` as JSON


def exec_command(target: Target, core: Address) -> NoReturn:
    """Replace this process with a `cmd:` program."""
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and so by what it executes
        signal.signal(ignored, signal.SIG_DFL)
    where = {"RLGLUE_HOST": core.host, "RLGLUE_PORT": str(core.port), "PYTHONUNBUFFERED": "1"}
    os.chdir(private_copy(target).folder or os.curdir)
    os.execvpe("sh", ["sh", "-c", target.command], os.environ | where)


class Peer:
    """A process that plays one role. It ends with the `with` block."""

    process: ProcessGroup[FilesRead]
    used = Usage()  # so far
    reports = False  # whether it answers REPORT_MESSAGE
    files_read: Mapping[Target, dict[str, str]] = MappingProxyType({})  # once it has stopped
    _connection: Connection | None = None

    def connect(self, limit: float = math.inf) -> Connection:
        """Wait for the program to be ready, for at most `limit` seconds."""
        self._connection = self._connection or self._admit(limit)
        return self._connection

    def _admit(self, limit: float) -> Connection:
        raise NotImplementedError

    def measure(self, stop: bool) -> Usage:
        """What it has used since it was last measured."""
        before, process = self.used.cpu_seconds, self.process
        self.used = usage_of(process.pid)
        if stop:  # which gives the exact time of what has ended, and its peak between two looks
            self.stop()
            self.used = Usage(max(self.used.cpu_seconds, process.cpu_seconds), process.peak_memory)
        return self.used._replace(cpu_seconds=self.used.cpu_seconds - before)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Tell it to terminate, and see that it does."""
        if connection := self._connection:
            self._connection = None
            connection.stop()
            with contextlib.suppress(PeerError):  # only a Python agent has a result
                self.files_read = self.process.result(GRACE)
        self.process.end(GRACE if connection else 0)


class CommandPeer(Peer):
    """A `cmd:` program, which calls a private loopback port."""

    def __init__(self, target: Target, role: Code, output: int) -> None:
        self._role, self._listener = role, Listener(Address(port=0))
        self.process = ProcessGroup(lambda: self._launch(target), output)

    def _launch(self, target: Target) -> NoReturn:
        """Stay above the shell, so that a program that it leaves running is still counted."""
        target = private_copy(target)
        if not (shell := os.fork()):
            exec_command(target, self._listener.address)
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                if pid == shell and (code := os.waitstatus_to_exitcode(status)):
                    os._exit(code if code > 0 else 128 - code)  # as a shell reports a signal
        os._exit(0)

    def _admit(self, limit: float) -> Connection:
        who, deadline = f"the {self._role.name}", time.monotonic() + limit

        def check_starting(missing: list[Code]) -> None:
            if self.process.wait(0) is not None:
                raise PeerError(f"{who} {self.process.fate} before it connected")
            if time.monotonic() > deadline:
                raise PeerError(f"{who} did not connect to {self._listener.address} in {limit:g} s")

        with self._listener:
            return self._listener.admit([self._role], check_starting)[self._role]

    def stop(self) -> None:
        """Stop listening too."""
        self._listener.close()
        super().stop()


class PythonPeer(Peer):
    """An agent in a fork of this process, on a Unix socket that nobody else can reach."""

    def __init__(
        self, entrant: Entrant, mdp: Mdp, seed: int | None, output: int, ending: memoryview | None
    ) -> None:
        self._ending = ending
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = ProcessGroup(lambda: self._serve(entrant, mdp, seed, theirs), output)

    def _serve(
        self, entrant: Entrant, mdp: Mdp, seed: int | None, channel: socket.socket
    ) -> FilesRead:
        self._socket.close()
        keep_from_forks(channel)
        connection = Connection(channel, "the core", self._ending)
        try:
            seed_globals(seed)
            handlers = agent_handlers(agent := make_agent(entrant, mdp))
            read, answer, pack = handlers[Code.agent_message]

            def answer_or_report(message: str) -> object:
                is_ours = message == REPORT_MESSAGE
                return json.dumps(agent_report(agent)) if is_ours else answer(message)

            handlers[Code.agent_message] = read, answer_or_report, pack
            receive = None
            if runs_on_kernels(agent):
                from rlglue_bridge.compiled.frames import answering_steps

                receive = answering_steps(agent, connection)  # type: ignore[arg-type]
            connection.send(Code.agent, b"reports" * hasattr(agent, "report"))
            answer_requests(connection, handlers, receive)
        except BaseException as fault:
            if not isinstance(fault, PolyglueError):
                print_traceback(fault)
            connection.stop(fault)
        return files_read()

    def _admit(self, limit: float) -> Connection:
        connection = Connection(self._socket, "the agent", self._ending)
        self._socket.settimeout(None if math.isinf(limit) else limit)
        try:
            self._socket.recv(1, socket.MSG_PEEK)
        except TimeoutError:
            raise PeerError(f"the agent did not start in {limit:g} s") from None
        self._socket.settimeout(None)
        self._connection = connection  # it is alive to be stopped, or about to exit by itself
        code, greeting = connection.receive()
        self.reports = bool(greeting)
        if code != Code.agent:
            raise connection.stop_reason() or PeerError("the agent quit as it started")
        return connection

    def stop(self) -> None:
        """Close our end too."""
        super().stop()
        with contextlib.suppress(OSError):
            self._socket.close()


def start_agent(
    entrant: Entrant,
    mdp: Mdp,
    seed: int | None = None,
    output: int = 2,
    ending: memoryview | None = None,
) -> Peer:
    """Start an agent in a process of its own, printing to the descriptor `output`.

    With `Activity.ending`, one that is not a command gets `agent_end` together with the next call.
    """
    if entrant.target.kind is Kind.COMMAND:
        return CommandPeer(entrant.target, Code.agent, output)
    return PythonPeer(entrant, mdp, seed, output, ending)
