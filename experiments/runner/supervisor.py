"""Watches over a worker process: hands it jobs, enforces the time limit and keeps its output."""

import contextlib
import fcntl
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from multiprocessing import Pipe
from typing import Any

from polyglue.experiments import activity
from polyglue.experiments.activity import Activity
from polyglue.experiments.cells import Cell, CellOutput, CellResult
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.runner.cell_runner import CellRunner, Failure
from polyglue.experiments.runner.processes import exit_text, kill_descendants
from rlglue_bridge.errors import COMPILING, PolyglueError

MAX_LOG_BYTES = 2**24  # of one cell; past it, the start and the end are kept
_PATIENCE = 300.0  # seconds for polyglue's own code, which may be compiling
_SLOW = 10.0  # seconds after which a wait is announced
_GLANCE = 0.1  # seconds between looks at a busy worker
_COMPILING_LINE = f"polyglue: {COMPILING}\n".encode()
# Threads and the order of sets would make the numbers depend on the machine. A user's own stand.
_REPEATABLE = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
# These are found after the call that caused them has ended.
_AT_FAULT = {"illegal-action": "agent", "illegal-observation": "environment"}


class WorkerLost(PolyglueError):
    """The worker itself died, which is no entrant's fault."""


class Supervisor:
    """One worker process. One thread at a time asks it for work, and any may `kill` it."""

    def __init__(self, config: RunConfig, notify_once: Callable[[str], None]) -> None:
        self._config, self._notify_once = config, notify_once
        self._held = contextlib.ExitStack()
        self._log = self._held.enter_context(tempfile.TemporaryFile(buffering=0))
        fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)  # so that we can truncate under them
        self._channel, theirs = Pipe()
        lifeline, ours = os.pipe()
        self._held.enter_context(self._channel)
        self._held.callback(os.close, ours)
        with theirs, open(lifeline, "rb"), tempfile.TemporaryFile() as slots:
            slots.truncate(activity.SIZE)
            self.activity = Activity(slots.fileno())
            self._held.callback(self.activity.close)
            shared = (lifeline, theirs.fileno(), slots.fileno())
            self.process = subprocess.Popen(
                # -P keeps the working folder off the import path.
                [sys.executable, "-Pum", f"{__package__}.worker", *map(str, shared)],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=shared,
                env=_REPEATABLE | os.environ,
                cwd=config.folder if os.path.isdir(config.folder) else None,
                start_new_session=True,  # so that Ctrl-C reaches the run alone
            )
        self._channel.send(config)
        self.last_used = time.monotonic()

    def play(self, cell: Cell, keep_agent: bool) -> CellOutput:
        """Play a cell. A failure of its agent or its environment is a result too."""
        targets = {"agent": cell.entrant.target, "environment": cell.mdp.target}
        users = [role for role, target in targets.items() if target.is_users]
        start = time.perf_counter()
        output: CellOutput | Failure = self.ask(users, CellRunner.play, cell, keep_agent)
        if isinstance(output, Failure):
            result = CellResult(*cell.key, min(self.activity.steps, cell.mdp.steps))
            result.status, result.error = output.status, output.error
            result.at_fault = _AT_FAULT.get(output.status, self.activity.call.role)
            result.seconds = time.perf_counter() - start
            output = CellOutput(result)
        output.log = self.take_log()
        self.activity.reset()
        return output

    def ask(self, users: Collection[str], *job: Any) -> Any:
        """The result of a job, or a Failure. `users` names the roles that users' code plays."""
        self.activity.reset()
        position, moved_at = None, time.monotonic()
        try:
            self._channel.send(job)
            while not self._channel.poll(_GLANCE):
                self._tend_log()
                if position != (position := (self.activity.call, self.activity.steps)):
                    moved_at = time.monotonic()
                if failure := self._check_wait(users, time.monotonic() - moved_at):
                    self.kill()
                    return failure
            return self._channel.recv()
        except (EOFError, OSError):
            self.kill()
            last_words = "".join(f": {line}" for line in self.take_log().splitlines()[-1:])
            raise WorkerLost(f"a worker {exit_text(self.process.wait())}{last_words}") from None
        finally:
            self.last_used = time.monotonic()

    def _check_wait(self, users: Collection[str], waited: float) -> Failure | None:
        call, timeout = self.activity.call, self._config.timeout
        limit = timeout if call.role in users else max(timeout, _PATIENCE)
        awaited = f"the {call.role} to {call.errand}"
        if waited >= limit:
            return Failure("timeout", f"waited {limit:g} s (--timeout) for {awaited}")
        if waited >= _SLOW and call.role in users:
            self._notify_once(f"waiting for {awaited}, for up to {limit:g} s")
        return None

    def _tend_log(self) -> None:
        descriptor = self._log.fileno()
        if _COMPILING_LINE in os.pread(descriptor, 2**16, 0):
            self._notify_once(COMPILING)
        if (size := os.fstat(descriptor).st_size) > MAX_LOG_BYTES:
            end = os.pread(descriptor, 2**16, size - 2**16)
            self._log.truncate(MAX_LOG_BYTES // 2)
            self._log.write(b"\n[polyglue: output left out here]\n" + end)

    def take_log(self) -> str:
        """What has been printed since this was last called."""
        self._tend_log()
        output = os.pread(self._log.fileno(), os.fstat(self._log.fileno()).st_size, 0)
        self._log.truncate(0)
        return output.replace(_COMPILING_LINE, b"").decode(errors="replace")

    def kill(self) -> None:
        """End the worker and all that it has started."""
        if self.process.poll() is None:
            kill_descendants(self.process.pid)
            self.process.kill()
        self.process.wait()

    def close(self) -> None:
        """Kill it, and free its descriptors."""
        self.kill()
        self._held.close()
