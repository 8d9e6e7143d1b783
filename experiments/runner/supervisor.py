"""Watches over a worker process: hands it jobs, enforces the time limit and keeps its output."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from multiprocessing import Pipe
from typing import Any

from polyglue.experiments import activity
from polyglue.experiments.activity import Activity, Call
from polyglue.experiments.cells import Cell, CellOutput, CellResult, Failure, Mdp
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.runner.log import Log
from polyglue.experiments.runner.worker.cell_runner import CellRunner
from polyglue.experiments.runner.worker.processes import exit_text, kill_descendants
from polyglue.experiments.runner.worker.usage import Usage, usage_of
from rlglue_bridge.errors import COMPILING, PolyglueError

_OWN_TIMEOUT = 300.0  # seconds for polyglue's own code, which may be compiling
_SLOW = 10.0  # seconds after which a wait is announced
_POLL_INTERVAL = 0.1  # seconds between looks at a busy worker
_USAGE_EVERY = 0.3  # seconds between looks at what an agent has used
# More threads would make the numbers depend on the machine. A user's own values stand.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
# A failure is otherwise that of whoever was being called.
_AT_FAULT = dict.fromkeys(("illegal-action", "cpu-limit", "memory-limit"), "agent")
_AT_FAULT["illegal-observation"] = "environment"


class WorkerLost(PolyglueError):
    """The worker itself died, which is no entrant's fault."""


class Supervisor:
    """One worker process. One thread at a time asks it for work, and any may `kill` it."""

    def __init__(self, config: RunConfig, notify_once: Callable[[str], None]) -> None:
        self._config, self._notify_once = config, notify_once
        self._held = contextlib.ExitStack()
        self._logs = Log(), Log()  # the entrant's, and the task's
        for log in self._logs:
            self._held.enter_context(log.file)
        self._channel, theirs = Pipe()
        lifeline, ours = os.pipe()
        self._held.enter_context(self._channel)
        self._held.callback(os.close, ours)
        with theirs, open(lifeline, "rb"), tempfile.TemporaryFile() as slots:
            slots.truncate(activity.SIZE)
            self.activity = Activity(slots.fileno())
            self._held.callback(self.activity.close)
            shared = (lifeline, theirs.fileno(), slots.fileno(), self._logs[1].file.fileno())
            self.process = subprocess.Popen(
                # -P keeps the working folder off the import path.
                [sys.executable, "-Pum", f"{__package__}.worker", *map(str, shared)],
                stdin=subprocess.DEVNULL,
                stdout=self._logs[0].file,
                stderr=self._logs[0].file,
                pass_fds=shared,
                env=_ONE_THREAD | os.environ | {"PYTHONHASHSEED": config.hash_seed},
                cwd=config.folder if os.path.isdir(config.folder) else None,
                start_new_session=True,  # so that Ctrl-C reaches the run alone
            )
        self._channel.send(config)
        self.last_used = self._measured_at = time.monotonic()
        self.last_call = Call.none  # of the latest cell

    def play(self, cell: Cell, keep_agent: bool) -> CellOutput:
        """Play a cell. A failure of its agent or its environment is a result too."""
        targets = {"agent": cell.entrant.target, "environment": cell.mdp.target}
        users = [role for role, target in targets.items() if target.is_users]
        start = time.perf_counter()
        output: CellOutput | Failure = self.ask(users, cell.mdp, CellRunner.play, cell, keep_agent)
        self.last_call = self.activity.call
        if isinstance(output, Failure):
            result = CellResult(*cell.key, min(self.activity.steps, cell.mdp.steps))
            result.status, result.error = output.status, output.error
            result.at_fault = _AT_FAULT.get(output.status, self.last_call.role)
            result.seconds = time.perf_counter() - start
            output = CellOutput(result)
        output.log, output.task_log = self.take_logs()
        self.activity.reset()
        return output

    def ask(self, users: Collection[str], limits: Mdp, *job: Any) -> Any:
        """The result of a job, or a Failure. `users` names the roles that users' code plays."""
        self.activity.reset()
        position, moved_at = None, time.monotonic()
        try:
            self._channel.send(job)
            while not self._channel.poll(_POLL_INTERVAL):
                self._check_logs()
                if position != (position := (self.activity.call, self.activity.steps)):
                    moved_at = time.monotonic()
                waited = time.monotonic() - moved_at
                if failure := self._check_usage(limits) or self._check_wait(users, waited):
                    self.kill()
                    return failure
            return self._channel.recv()
        except (EOFError, OSError):
            self.kill()
            last_line = "".join(f": {line}" for line in self.take_logs()[0].splitlines()[-1:])
            raise WorkerLost(f"a worker {exit_text(self.process.wait())}{last_line}") from None
        finally:
            self.last_used = time.monotonic()

    def _check_wait(self, users: Collection[str], waited: float) -> Failure | None:
        call, timeout = self.activity.call, self._config.timeout
        limit = timeout if call.role in users else max(timeout, _OWN_TIMEOUT)
        awaited = f"the {call.role} to {call.description}"
        if waited >= limit:
            return Failure("timeout", f"waited {limit:g} s (--timeout) for {awaited}")
        if waited >= _SLOW and call.role in users:
            self._notify_once(f"waiting for {awaited}, for up to {limit:g} s")
        return None

    def _check_usage(self, limits: Mdp) -> Failure | None:
        is_limited = (pid := self.activity.agent_pid) and (limits.cpu_limit or limits.memory_limit)
        if not is_limited or time.monotonic() < self._measured_at + _USAGE_EVERY:
            return None
        self._measured_at = time.monotonic()
        cpu_seconds, memory = usage_of(pid, with_memory=bool(limits.memory_limit))
        return Usage(cpu_seconds - self.activity.cpu_before, memory).breach(limits)

    def _check_logs(self) -> None:
        for log in self._logs:
            log.shorten()
            if log.tells_of_compiling():
                self._notify_once(COMPILING)

    def take_logs(self) -> tuple[str, str]:
        """What the entrant and the task have printed since this was last called."""
        self._check_logs()
        return self._logs[0].take(), self._logs[1].take()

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
