"""The worker processes of one run on one machine. `run_cell` is what an executor is handed."""

import contextlib
import dataclasses
import threading
import time
from collections.abc import Iterator

from polyglue.experiments.cells import Cell, CellOutput, Conditions, Mdp
from polyglue.experiments.registry import AGENTS, COMMAND_PREFIX, FAMILIES
from polyglue.experiments.runner.supervisor import Supervisor, WorkerLost
from rlglue_bridge.errors import PolyglueError, notify

_STALE = 60  # seconds of idleness after which a worker may be about to leave by itself


class Crew:
    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._lock = threading.Lock()
        self._idle: list[Supervisor] = []
        self._busy: list[Supervisor] = []
        self._said: set[str] = set()
        self._dismissed = False

    @contextlib.contextmanager
    def borrow(self, guest: str | None) -> Iterator[Supervisor]:
        """A worker in which no entrant's code has run but that of `guest`, an agent's target."""
        with self._lock:
            if self._dismissed:
                raise RuntimeError("the run has ended")
            while self._idle and not _is_fit(self._idle[-1], guest):
                self._idle.pop().close()
            fresh = not self._idle
            worker = Supervisor(self._conditions, self._notify_once) if fresh else self._idle.pop()
            worker.guest = guest
            self._busy.append(worker)
        try:
            yield worker
        finally:
            with self._lock:
                self._busy.remove(worker)
                self._idle.append(worker)

    @contextlib.contextmanager
    def warming(self, count: int, mdp: Mdp) -> Iterator[None]:
        """Meanwhile, have `count` more workers start and load a bundled environment."""

        def warm() -> None:
            faults = (PolyglueError, WorkerLost, RuntimeError, OSError)  # vetting reports these
            with contextlib.suppress(*faults), self.borrow(None) as worker:
                worker.ask("vet_mdp", {"mdp": dataclasses.asdict(mdp)}, [])

        wanted = range(count if mdp.target in FAMILIES else 0)
        threads = [threading.Thread(target=warm, daemon=True) for _ in wanted]
        for thread in threads:
            thread.start()
        yield
        for thread in threads:
            thread.join()

    @property
    def steps_in_hand(self) -> int:
        with self._lock:
            return sum(worker.spent for worker in self._busy)

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            workers = self._idle + self._busy
        for worker in workers:
            worker.close()

    def _notify_once(self, text: str) -> None:
        with self._lock:
            if text not in self._said:
                self._said.add(text)
                notify(text)


def _is_fit(worker: Supervisor, guest: str | None) -> bool:
    is_alive = worker.process.poll() is None and time.monotonic() - worker.last_used < _STALE
    return is_alive and worker.guest in (None, guest)


def guest_in(target: str) -> str | None:
    """The target, if loading this agent runs a user's code in the worker itself."""
    return None if target in AGENTS or target.startswith(COMMAND_PREFIX) else target


_crews: dict[str, Crew] = {}  # by run, since a cluster's machines may serve several


def crew_of(run: str, conditions: Conditions) -> Crew:
    return _crews.setdefault(run, Crew(conditions))


def dismiss_crew(run: str) -> None:
    if crew := _crews.get(run):
        crew.dismiss()


def run_cell(run: str, cell: Cell, conditions: Conditions) -> CellOutput:
    guest = guest_in(cell.entrant.target) if conditions.transport == "direct" else None
    with crew_of(run, conditions).borrow(guest) as worker:
        return worker.run_cell(cell)
