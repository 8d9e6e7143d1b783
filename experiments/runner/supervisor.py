"""Watches over a worker process: hands it jobs, enforces the time limit and keeps its output."""

import dataclasses
import fcntl
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from polyglue.experiments.cells import Cell, CellOutput, CellResult, Conditions
from polyglue.experiments.registry import AGENTS, FAMILIES
from polyglue.experiments.runner.blame import role_in
from polyglue.experiments.runner.processes import (
    GRACE,
    Tethered,
    exit_text,
    kill_group,
    python_command,
)
from rlglue_bridge.errors import COMPILING, PolyglueError

MAX_LOG_BYTES = 2**24  # of one cell; past it, the start and the end are kept
_PATIENCE = 300.0  # seconds for polyglue's own code, which may be compiling
_SLOW = 10.0  # seconds after which a wait is announced
_COMPILING_LINE = f"polyglue: {COMPILING}\n".encode()


class WorkerLost(Exception):
    """The worker died, or was ended for taking too long."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Supervisor:
    def __init__(self, conditions: Conditions, notify_once: Callable[[str], None]) -> None:
        self._conditions, self._notify_once = conditions, notify_once
        self._log = tempfile.TemporaryFile(buffering=0)
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)  # so that we can truncate under them
        self._channel, theirs = socket.socketpair()
        with theirs:
            self.process = Tethered(
                python_command("polyglue.experiments.runner.worker", str(theirs.fileno())),
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                cwd=conditions.folder if os.path.isdir(conditions.folder) else None,
                start_new_session=True,  # so that Ctrl-C reaches the run alone
            )
        self._unread = b""
        self._children: dict[str, tuple[int, int]] = {}  # role: process id, port
        self._booted = False
        self._is_idle = True
        self.guest: str | None = None  # the entrant whose code has run in the worker
        self.spent = 0  # steps of the cell in hand
        self.last_used = time.monotonic()

    def run_cell(self, cell: Cell) -> CellOutput:
        ours = {"agent": cell.entrant.target in AGENTS, "environment": cell.mdp.target in FAMILIES}
        job = {"cell": dataclasses.asdict(cell), "conditions": vars(self._conditions)}
        start = time.perf_counter()
        try:
            fields, episodes = self.ask("cell", job, [role for role in ours if not ours[role]])
            arrays = {name: np.array(values) for name, values in episodes.items()}
            output = CellOutput(CellResult(**fields), arrays)
        except WorkerLost as lost:
            result = CellResult(cell.entrant.label, cell.mdp.name, cell.seed, self.spent)
            result.status, result.error = lost.status, str(lost)
            result.seconds = time.perf_counter() - start
            output = CellOutput(result)
        self.spent, output.log = 0, self.take_log()
        return output

    def ask(self, kind: str, job: dict[str, Any], foreign: list[str]) -> Any:
        """The result of a job. `foreign` names the roles that users' code plays in it."""
        self._is_idle = False
        try:
            self._channel.settimeout(None)
            self._channel.sendall(json.dumps({"kind": kind, **job}).encode() + b"\n")
            reply = self._await_reply(foreign, is_vetting=kind != "cell")
        except ConnectionError:
            self.kill()
            who = " and the ".join(foreign) or "worker"
            fate = exit_text(self.process.returncode)
            raise WorkerLost("crashed", f"the process of the {who} {fate}") from None
        finally:
            self.last_used, self._is_idle = time.monotonic(), True
        if "refusal" in reply:
            raise PolyglueError(reply["refusal"])
        if "crash" in reply:
            raise WorkerLost("crashed", reply["crash"])
        return reply["result"]

    def _await_reply(self, foreign: list[str], is_vetting: bool) -> dict[str, Any]:
        position, moved_at = (0, ""), time.monotonic()
        heard_at = moved_at
        while True:
            message, now = self._receive(), time.monotonic()
            if message:
                self._children, heard_at = message["children"], now
                if "spent" not in message:
                    self._booted = True
                    return message
                if (message["spent"], message["call"]) != position or not self._booted:
                    position, moved_at = (message["spent"], message["call"]), now
                self.spent, self._booted = message["spent"], True
            self._tend_log()
            call = position[1]
            if is_vetting and foreign and self._booted:  # all of its time is the user's
                call = "agent_open" if foreign == ["agent"] else "env_open"
            self._limit_wait(call, foreign, now - moved_at, now - heard_at)

    def _limit_wait(self, call: str, foreign: list[str], waited: float, silent: float) -> None:
        role = role_in(call)
        # Native code that holds the GIL silences the heartbeat too.
        is_theirs = role in foreign or (foreign and self._booted and silent > 2)
        timeout = self._conditions.timeout
        limit = timeout if is_theirs else max(timeout, _PATIENCE)
        if waited < min(limit, _SLOW):
            return
        awaited = f"the {role if role in foreign else ' or the '.join(foreign) or role or 'worker'}"
        if role in self._children:
            awaited += f" on port {self._children[role][1]}"
        awaited += " to start" if call.endswith("_open") else f" to finish {call or 'a call'}"
        if waited >= limit:
            self.kill()
            raise WorkerLost("timeout", f"waited {limit:g} s (--timeout) for {awaited}")
        if is_theirs:
            self._notify_once(f"waiting for {awaited}, for up to {limit:g} s")

    def _receive(self) -> dict[str, Any] | None:
        self._channel.settimeout(0.25)
        while b"\n" not in self._unread:
            try:
                data = self._channel.recv(2**20)
            except TimeoutError:
                if self.process.poll() is None:
                    return None
                data = b""  # a fork of the worker may still hold the socket
            if not data:
                raise ConnectionError
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        message: dict[str, Any] = json.loads(line)
        return message

    def _tend_log(self) -> None:
        descriptor = self._log.fileno()
        if _COMPILING_LINE in os.pread(descriptor, 2**16, 0):
            self._notify_once(COMPILING)
        if (size := os.fstat(descriptor).st_size) > MAX_LOG_BYTES:
            end = os.pread(descriptor, 2**16, size - 2**16)
            self._log.truncate(MAX_LOG_BYTES // 2)
            self._log.write(b"\n[polyglue: output left out here]\n" + end)

    def take_log(self) -> str:
        self._tend_log()
        output = os.pread(self._log.fileno(), os.fstat(self._log.fileno()).st_size, 0)
        self._log.truncate(0)
        return output.replace(_COMPILING_LINE, b"").decode(errors="replace")

    def kill(self) -> None:
        for process_id, _ in self._children.values():
            kill_group(process_id)
        self._children = {}
        self.process.end()

    def close(self) -> None:
        """The worker ends its children itself, even one too new for us to know of."""
        try:
            self._channel.shutdown(socket.SHUT_WR)
            self.process.wait(GRACE if self._is_idle else 0.3)
        except (OSError, subprocess.TimeoutExpired):
            pass
        self.kill()
