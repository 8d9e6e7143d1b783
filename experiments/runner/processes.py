"""Agents and environments that run as processes of their own, each on a private loopback port."""

import contextlib
import dataclasses
import fcntl
import json
import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from polyglue.experiments.cells import Entrant
from polyglue.experiments.registry import COMMAND_PREFIX
from rlglue_bridge.errors import PeerError
from rlglue_bridge.wire.codes import Code
from rlglue_bridge.wire.connection import Address, Connection
from rlglue_bridge.wire.listener import Listener

GRACE = 2.0  # seconds in which a child that was told to stop may finish by itself


def python_command(module: str, *arguments: str) -> list[str]:
    """-P keeps the working directory, which may have its own `agents`, off the import path."""
    return [sys.executable, "-P", "-u", "-m", module, *arguments]


def agent_command(entrant: Entrant) -> str | list[str]:
    if entrant.target.startswith(COMMAND_PREFIX):
        return entrant.target.removeprefix(COMMAND_PREFIX)
    return python_command(
        "polyglue.experiments.runner.agent_process", json.dumps(dataclasses.asdict(entrant))
    )


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _group_lives(leader: int) -> bool:
    try:
        os.killpg(leader, 0)
    except OSError:
        return False
    return True


def exit_text(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"


def _variables(core: Address) -> dict[str, str]:
    where = {"RLGLUE_HOST": core.host, "RLGLUE_PORT": str(core.port)}
    return {**os.environ, **where, "PYTHONUNBUFFERED": "1"}


def become(target: str, core: Address) -> NoReturn:
    """Replace this process with a `cmd:` program."""
    os.execvpe("sh", ["sh", "-c", target.removeprefix(COMMAND_PREFIX)], _variables(core))


class Tethered(subprocess.Popen[bytes]):
    """The leader of a process group that cannot outlive us, even if we are killed and it is stuck.

    It inherits one end of a pipe. Linux kills the group when our end closes.
    """

    def __init__(
        self, command: str | list[str], pass_fds: Sequence[int] = (), **options: Any
    ) -> None:
        theirs, ours = os.pipe()
        self._tether = open(ours, "wb")
        try:
            super().__init__(command, pass_fds=[*pass_fds, theirs], **options)
            if hasattr(fcntl, "F_SETSIG"):
                fcntl.fcntl(theirs, fcntl.F_SETOWN, -self.pid)
                fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        finally:
            os.close(theirs)

    def end(self) -> None:
        if not self._tether.closed:
            kill_group(self.pid)
        self._tether.close()
        self.wait()


class Child:
    """A client program in a process group of its own. A string is run by the shell, as typed."""

    def __init__(self, command: str | list[str], role: Code) -> None:
        self._role = role
        self._lobby = Listener(Address(port=0))
        self._link: Connection | None = None
        self.address = self._lobby.address
        self.process = Tethered(
            command,
            shell=isinstance(command, str),
            stdin=subprocess.DEVNULL,
            stdout=2,  # our standard output is for results
            env=_variables(self.address),
            process_group=0,
        )

    def link(self, wait_limit: float = math.inf) -> Connection:
        """Wait for the program to connect."""
        deadline = time.monotonic() + wait_limit

        def require_hope(missing: list[Code]) -> None:
            who, code = f"the {self._role.name}", self.process.poll()
            # A launcher script may end well, and leave its program running.
            if code is not None and not (code == 0 and _group_lives(self.process.pid)):
                raise PeerError(f"{who} {exit_text(code)} before it connected")
            if time.monotonic() > deadline:
                raise PeerError(f"{who} did not connect to {self.address} in {wait_limit:g} s")

        if self._link is None:
            self._link = self._lobby.admit([self._role], require_hope)[self._role]
            self._lobby.close()
        return self._link

    def stop(self) -> None:
        if self._link:
            self._link.stop()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(GRACE)
        self._lobby.close()
        self.process.end()


@contextlib.contextmanager
def agent_child(entrant: Entrant, wait_limit: float) -> Iterator[Connection]:
    """The link to an agent's own process, which ends with the block."""
    child = Child(agent_command(entrant), Code.agent)
    try:
        yield child.link(wait_limit or math.inf)
    finally:
        child.stop()
