"""The worker processes of one run on one machine."""

import contextlib
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from polyglue.experiments.activity import Call
from polyglue.experiments.cells import Cell, CellOutput, Mdp
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.runner.supervisor import Supervisor, WorkerLost
from rlglue_bridge.errors import notify

_LONGEST_IDLE = 60  # seconds of idleness after which a worker may be about to leave by itself


class WorkerPool:
    """Starts workers as threads ask for them. They end with the `with` block."""

    def __init__(self, config: RunConfig) -> None:
        self._config = config.for_cells()
        self._lock = threading.Lock()
        self._idle: list[Supervisor] = []
        self._busy: list[Supervisor] = []
        self._said: set[str] = set()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextlib.contextmanager
    def acquire(self) -> Iterator[Supervisor]:
        """A worker for this thread alone."""
        with self._lock:
            if self._closed:
                raise WorkerLost("the run has ended")
            while self._idle and not _is_usable(self._idle[-1]):
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else Supervisor(self._config, self.notify_once)
            self._busy.append(worker)
        try:
            yield worker
        finally:
            with self._lock:
                self._busy.remove(worker)
                if self._closed:
                    worker.close()
                else:
                    self._idle.append(worker)

    def ask(self, users: Collection[str], limits: Mdp, *job: Any) -> Any:
        """As `Supervisor.ask`, in any worker. What the job prints is dropped."""
        with self.acquire() as worker:
            result = worker.ask(users, limits, *job)
            worker.take_logs()
        return result

    def play(self, cells: Sequence[Cell]) -> list[CellOutput]:
        """Play cells in turn, with one instance of their agent for as long as it lasts."""
        outputs: list[CellOutput] = []
        unseeded: frozenset[str] = frozenset()
        while len(outputs) < len(cells):
            with self.acquire() as worker:
                while len(outputs) < len(cells):
                    cell = replace(cells[len(outputs)], unseeded=unseeded)
                    output = worker.play(cell, keep_agent=len(outputs) + 1 < len(cells))
                    if worker.last_call in (Call.agent_seed, Call.env_seed):  # it failed there
                        unseeded |= {role := worker.last_call.role}
                        name = cell.entrant.label if role == "agent" else cell.mdp.name
                        self.notify_once(f"{name} fails on the `seed` message, so it gets none")
                    else:
                        outputs.append(output)
                    if not _is_usable(worker):
                        break
        return outputs

    @property
    def steps_in_hand(self) -> int:
        """The steps taken so far in cells that have not ended."""
        with self._lock:
            return sum(worker.activity.steps for worker in self._busy)

    def close(self) -> None:
        """End every worker. A thread that was waiting for one gets WorkerLost."""
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()

    def notify_once(self, text: str) -> None:
        """Say something that several workers may have to say."""
        with self._lock:
            if text not in self._said:
                self._said.add(text)
                notify(text)


def _is_usable(worker: Supervisor) -> bool:
    return worker.process.poll() is None and time.monotonic() - worker.last_used < _LONGEST_IDLE
