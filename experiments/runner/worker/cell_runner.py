"""Plays cells for a worker process, which itself never runs a user's code.

That code runs in forks, which start clean and end with their cell. Two users' programs share a
process only if both are kernels, which touch nothing but their own state.
"""

import contextlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from polyglue.experiments.activity import Activity, Call
from polyglue.experiments.cells import Cell, CellOutput, Failure, FilesRead, Kind, Target
from polyglue.experiments.config.loading import make_agent, make_environment
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.config.user_code import files_read
from polyglue.experiments.exits import print_traceback
from polyglue.experiments.protocol import derive_seeds
from polyglue.experiments.runner.worker.peers import CommandPeer, Peer, start_agent
from polyglue.experiments.runner.worker.pinning import pinned_with
from polyglue.experiments.runner.worker.playing import play_cell
from polyglue.experiments.runner.worker.processes import GRACE, ProcessGroup, kill_children
from rlglue_bridge import PolyglueError
from rlglue_bridge.errors import IllegalObservation, PeerError, ProtocolError, one_line
from rlglue_bridge.wire.codes import Code

T = TypeVar("T")


class Logs(NamedTuple):
    """Descriptors for what each party prints, so that an entrant can be shown theirs alone."""

    agent: int
    environment: int


class CellRunner:
    """The jobs that a supervisor can ask for."""

    def __init__(self, config: RunConfig, activity: Activity, logs: Logs) -> None:
        self._config, self._activity, self._logs = config, activity, logs
        self._agent: Peer | None = None
        self._warmed: set[object] = set()

    def inspect(
        self, target: Target, call: Call, check: Callable[..., T], *of: Any
    ) -> tuple[T, FilesRead] | Failure:
        """The result of a check that loads `target`, and the files that this read."""

        def work() -> tuple[T, FilesRead]:
            self._activity.call = call
            self._activity.agent_pid = os.getpid() * (target.is_users and call is Call.agent_load)
            return check(*of), files_read()

        result = self._attempt(work, self._logs.agent if target.kind is Kind.PYTHON else None)
        kill_children()
        return result

    def play(self, cell: Cell, keep_agent: bool) -> CellOutput | Failure:
        """Play a cell. With `keep_agent`, the same instance goes on to the next."""
        task, is_new, fork_log = None, self._agent is None, None
        is_apart = keep_agent or not is_new or self._needs_own_process(cell)
        if cell.mdp.target.kind is Kind.PYTHON:
            fork_log = self._logs.environment
        elif cell.entrant.target.is_users and not is_apart:
            fork_log = self._logs.agent
        if is_apart or fork_log:
            self._warm(cell)
        if is_apart and is_new:
            seed = derive_seeds(cell.seed, cell.mdp.name)[0]
            ending = self._activity.ending
            self._agent = start_agent(cell.entrant, cell.mdp, seed, self._logs.agent, ending)
        if agent := self._agent:
            self._activity.agent_pid = agent.process.pid
            self._activity.cpu_before = agent.used.cpu_seconds
        if cell.mdp.target.kind is Kind.COMMAND:
            task = CommandPeer(cell.mdp.target, Code.environment, self._logs.environment)

        def play() -> CellOutput:
            with self._placement(cell):
                return play_cell(cell, self._config, self._activity, agent, task, is_new)

        failure = self._attempt(lambda: self._connect(task), None)
        output: CellOutput | Failure = failure or self._attempt(play, fork_log)
        return self._finish(cell, output, task, keep_agent and isinstance(output, CellOutput))

    def _finish(
        self, cell: Cell, output: CellOutput | Failure, task: Peer | None, keep_agent: bool
    ) -> CellOutput | Failure:
        if task:
            task.stop()
        if agent := self._agent:
            usage = agent.measure(stop=not keep_agent)
            output = usage.breach(cell.mdp) or output
            if isinstance(output, CellOutput):
                output.result.cpu_seconds = usage.cpu_seconds
                output.files_read |= agent.files_read
        if isinstance(output, Failure) or not keep_agent:
            if agent:
                agent.stop()
            self._agent = None
            kill_children()
        for role, peer in (("agent", agent), ("environment", task)):
            if peer and isinstance(output, Failure) and f"the {role} closed" in output.error:
                output.error += f"; its process {peer.process.fate}"
        return output

    def _needs_own_process(self, cell: Cell) -> bool:
        entrant, mdp = cell.entrant, cell.mdp
        if self._config.transport == "socket" or mdp.cpu_limit or mdp.memory_limit:
            return True
        if entrant.target.kind is mdp.target.kind is Kind.PYTHON:
            return bool(entrant.target.folder) or not (entrant.is_compiled and mdp.is_compiled)
        return entrant.target.kind is Kind.COMMAND

    def _warm(self, cell: Cell) -> None:
        """Load what is not the users' here, once, so that each fork finds it ready."""
        self.warm_task(cell)
        self.warm_agent(cell)
        self.warm_loop(cell)

    def warm_task(self, cell: Cell) -> None:
        """Compile or load a bundled task's kernels, or import one of Gymnasium's."""
        if not cell.mdp.target.is_users:
            self._once(cell.mdp.name, lambda: make_environment(cell.mdp).env_init())

    def warm_agent(self, cell: Cell) -> None:
        """Compile or load a bundled agent's kernels."""
        entrant, spec = cell.entrant, cell.mdp.task_spec or ""
        if not entrant.target.is_users:
            self._once((entrant.target.text, spec), lambda: make_agent(entrant).agent_init(spec))

    def warm_loop(self, cell: Cell) -> None:
        """Compile or load the loop that joins them."""
        if cell.mdp.is_compiled or cell.entrant.is_compiled:
            from polyglue.experiments.compiled_loop import load_kernels

            is_remote = self._needs_own_process(cell)
            self._once(is_remote, lambda: load_kernels(is_remote))

    def _once(self, key: object, work: Callable[[], object]) -> None:
        if key not in self._warmed:
            self._warmed.add(key)
            with contextlib.suppress(Exception):  # the cell will meet the fault too, and report it
                work()

    def _connect(self, task: Peer | None) -> None:
        for call, peer in ((Call.env_load, task), (Call.agent_load, self._agent)):
            if peer:
                self._activity.call = call
                peer.connect()

    def _attempt(self, work: Callable[[], T], fork_log: int | None) -> T | Failure:
        """Do `work` here, or in a fork that prints to `fork_log`."""
        if fork_log is not None:
            fork = ProcessGroup(lambda: self._attempt(work, None), fork_log)
            try:
                return fork.result()
            except PeerError as fate:
                return Failure("crashed", f"the process of the {self._activity.call.role} {fate}")
            finally:
                fork.end(GRACE)
        try:
            return work()
        except ProtocolError as error:  # all that a core sends an agent comes from the task
            return Failure(IllegalObservation.status, f"the observation cannot be sent: {error}")
        except PolyglueError as error:
            return Failure(error.status, one_line(error), is_refusal=True)
        except BaseException as error:
            print_traceback(error)
            return Failure("crashed", f"the {self._activity.call.role} raised {one_line(error)}")

    def _placement(self, cell: Cell) -> contextlib.AbstractContextManager[None]:
        """Programs in other languages, and those that were given threads, keep every processor."""
        is_threaded = os.environ.get("OMP_NUM_THREADS") != "1"
        if not self._agent or cell.entrant.target.kind is Kind.COMMAND or is_threaded:
            return contextlib.nullcontext()
        return pinned_with(self._agent.process.pid)
