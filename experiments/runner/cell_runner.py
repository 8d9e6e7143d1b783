"""Plays cells for a worker process, which itself never runs a user's code.

That code runs in forks, which start clean and end with their cell. Two users' programs share a
process only if both are kernels, which touch nothing but their own state.
"""

import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from polyglue.experiments.activity import Activity, Call
from polyglue.experiments.cells import Cell, CellOutput, CellResult, Kind, Target
from polyglue.experiments.config.loading import (
    instruct,
    make_agent,
    make_environment,
    prepare_agent,
)
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.exits import print_traceback
from polyglue.experiments.protocol import prove
from polyglue.experiments.runner.peers import CommandPeer, Peer, start_agent
from polyglue.experiments.runner.pinning import beside
from polyglue.experiments.runner.processes import GRACE, ProcessGroup, end_strays
from rlglue_bridge import Agent, Environment, PolyglueError
from rlglue_bridge.errors import PeerError, one_line
from rlglue_bridge.remote import RemoteAgent, RemoteEnvironment
from rlglue_bridge.wire.codes import Code

T = TypeVar("T")


@dataclass
class Failure:
    """What a job gives in place of its result."""

    status: str
    error: str
    is_refusal: bool = False  # a PolyglueError, whose message is the whole story


class CellRunner:
    """The jobs that a supervisor can ask for."""

    def __init__(self, config: RunConfig, activity: Activity) -> None:
        self._config, self._activity = config, activity
        self._agent: Peer | None = None
        self._warmed: set[object] = set()

    def inspect(self, target: Target, call: Call, check: Callable[..., T], *of: Any) -> T | Failure:
        """The result of a check that loads `target`."""

        def work() -> T:
            self._activity.call = call
            return check(*of)

        result = self._attempt(work, target.kind is Kind.PYTHON)
        end_strays()
        return result

    def play(self, cell: Cell, keep_agent: bool) -> CellOutput | Failure:
        """Play a cell. With `keep_agent`, the same instance goes on to the next."""
        task, is_new = None, self._agent is None
        agent_kind, task_kind = cell.entrant.target.kind, cell.mdp.target.kind
        is_apart = keep_agent or not is_new or self._needs_own_process(cell)
        in_fork = task_kind is Kind.PYTHON or (agent_kind is Kind.PYTHON and not is_apart)
        if is_apart or in_fork:
            self._warm(cell)
        if is_apart and is_new:
            self._agent = start_agent(cell.entrant)
        if task_kind is Kind.COMMAND:
            task = CommandPeer(cell.mdp.target, Code.environment, 2)
        failure = self._attempt(lambda: self._connect(task), in_fork=False)
        output: CellOutput | Failure
        output = failure or self._attempt(lambda: self._play(cell, task, is_new), in_fork)
        peers = {"agent": self._agent, "environment": task}
        if task:
            task.stop()
        if isinstance(output, Failure) or not keep_agent:
            if self._agent:
                self._agent.stop()
            self._agent = None
            end_strays()
        for role, peer in peers.items():
            if peer and isinstance(output, Failure) and f"the {role} closed" in output.error:
                output.error += f"; its process {peer.process.fate}"
        return output

    def _needs_own_process(self, cell: Cell) -> bool:
        entrant, mdp = cell.entrant, cell.mdp
        if self._config.transport == "socket" or entrant.target.kind is Kind.COMMAND:
            return True
        are_both_python = entrant.target.kind is mdp.target.kind is Kind.PYTHON
        return are_both_python and not (entrant.is_compiled and mdp.is_compiled)

    def _warm(self, cell: Cell) -> None:
        """Load what is not the users' here, once, so that each fork finds it ready."""
        entrant, mdp = cell.entrant, cell.mdp
        with contextlib.suppress(Exception):  # the cell itself will meet the fault, and report it
            if not mdp.target.is_users and mdp.name not in self._warmed:
                self._warmed.add(mdp.name)
                make_environment(mdp).env_init()
            pair = entrant.target.text, mdp.task_spec
            if not entrant.target.is_users and pair not in self._warmed:
                self._warmed.add(pair)
                make_agent(entrant).agent_init(mdp.task_spec or "")

    def _connect(self, task: Peer | None) -> None:
        for call, peer in ((Call.env_load, task), (Call.agent_load, self._agent)):
            if peer:
                self._activity.call = call
                peer.connect()

    def _attempt(self, work: Callable[[], T], in_fork: bool) -> T | Failure:
        if in_fork:
            fork = ProcessGroup(lambda: self._attempt(work, in_fork=False))
            try:
                return fork.result()
            except PeerError as fate:
                return Failure("crashed", f"the process of the {self._activity.call.role} {fate}")
            finally:
                fork.end(GRACE)
        try:
            return work()
        except PolyglueError as error:
            return Failure(error.status, one_line(error), is_refusal=True)
        except BaseException as error:
            print_traceback(error)
            return Failure("crashed", f"the {self._activity.call.role} raised {one_line(error)}")

    def _open(self, cell: Cell, task: Peer | None) -> tuple[Agent, Environment]:
        """What is not a user's is loaded first, so that no module of theirs can stand in for it."""
        agent: Agent | None = RemoteAgent(self._agent.connect()) if self._agent else None
        if not (agent or cell.entrant.target.is_users):
            self._activity.call = Call.agent_load
            agent = make_agent(cell.entrant)
        self._activity.call = Call.env_load
        environment = RemoteEnvironment(task.connect()) if task else make_environment(cell.mdp)
        self._activity.call = Call.agent_load
        return agent or make_agent(cell.entrant), environment

    def _play(self, cell: Cell, task: Peer | None, is_new: bool) -> CellOutput:
        agent, environment = self._open(cell, task)
        if is_new:
            prepare_agent(agent, cell.entrant)
        output = CellOutput(result := CellResult(*cell.key, cell.mdp.steps))
        start = time.perf_counter()
        with self._placement(cell):
            outcome = prove(
                agent,
                environment,
                cell.mdp.steps,
                cell.seed,
                cell.mdp.name,
                episode_limit=cell.mdp.episode_limit,
                kept_episodes=self._config.keep_episodes,
                activity=self._activity,
            )
        result.seconds = time.perf_counter() - start
        outcome.enter_into(output, cell.mdp)
        if cell.save_to:
            self._activity.call = Call.agent_message
            try:
                instruct(agent, f"save {cell.save_to}")
            except PolyglueError as error:  # the result still stands
                result.error = f"the agent was not saved: {error}"
        self._activity.call = Call.none
        return output

    def _placement(self, cell: Cell) -> contextlib.AbstractContextManager[None]:
        """Programs in other languages, and those that were given threads, keep every processor."""
        is_threaded = os.environ.get("OMP_NUM_THREADS") != "1"
        if not self._agent or cell.entrant.target.kind is Kind.COMMAND or is_threaded:
            return contextlib.nullcontext()
        return beside(self._agent.process.pid)
