"""Runs cells inside a worker process, on either transport."""

import contextlib
import time
import traceback
from collections.abc import Callable
from typing import Any

from polyglue.experiments.cells import Cell, CellOutput, CellResult, Conditions, Entrant, Mdp
from polyglue.experiments.config.loading import (
    instruct,
    make_agent,
    make_environment,
    prepare_agent,
)
from polyglue.experiments.config.user_code import forget_user_code
from polyglue.experiments.protocol import Meter, prove
from polyglue.experiments.registry import AGENTS, COMMAND_PREFIX, FAMILIES, class_path
from polyglue.experiments.runner.blame import rl_glue_call, role_in
from polyglue.experiments.runner.exits import print_traceback
from polyglue.experiments.runner.pinning import beside
from polyglue.experiments.runner.processes import Child, agent_command, exit_text
from rlglue_bridge import Action, Agent, Environment, Observation, PolyglueError, Transition
from rlglue_bridge.errors import one_line
from rlglue_bridge.remote import RemoteAgent, RemoteEnvironment
from rlglue_bridge.wire.codec import (
    joined,
    pack_transition,
    pack_value,
    read_transition,
    read_value,
)
from rlglue_bridge.wire.codes import Code


class CellRunner:
    """Holds on to its agent between cells, so that one agent can meet every MDP in turn."""

    def __init__(self, on_spawn: Callable[[], None]) -> None:
        self.children: dict[Code, Child] = {}
        self._on_spawn = on_spawn
        self._held: tuple[Entrant, Agent] | None = None
        self._meter: Meter | None = None

    @property
    def spent(self) -> int:
        return meter.spent if (meter := self._meter) else 0

    def run(self, cell: Cell, conditions: Conditions) -> CellOutput:
        self._meter = None
        output = CellOutput(CellResult(cell.entrant.label, cell.mdp.name, cell.seed, 0))
        result, start = output.result, time.perf_counter()
        try:
            forget_user_code()
            if self._held and self._held[0] != cell.entrant:
                self._drop_agent()
            if not self._held:
                self.agent_launch(cell.entrant, conditions.transport)
            environment = self.env_open(cell.mdp, cell.entrant)
            agent = self.agent_open(cell.entrant)
            start = time.perf_counter()
            with self._placement(cell):
                outcome = prove(
                    agent,
                    environment,
                    cell.mdp.steps,
                    cell.seed,
                    cell.mdp.name,
                    episode_limit=cell.mdp.episode_limit,
                    kept_episodes=conditions.kept_episodes,
                    watch=lambda meter: setattr(self, "_meter", meter),
                )
            result.seconds = time.perf_counter() - start
            outcome.enter_into(output, cell.mdp)
            if cell.save_to:
                try:
                    instruct(agent, f"save {cell.save_to}")
                except PolyglueError as error:  # the result still stands
                    result.error = f"the agent was not saved: {error}"
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            result.seconds = time.perf_counter() - start
            result.total_reward, result.curve, output.episodes = None, [], {}
            if isinstance(error, PolyglueError):
                result.status, result.error = error.status, one_line(error)
            else:
                call = rl_glue_call(traceback.walk_tb(error.__traceback__))
                who = f"the {role_in(call)} raised " if call else ""
                result.status, result.error = "crashed", who + one_line(error)
                print_traceback(error)
        result.steps = self.spent
        self._finish(result, cell.keep_agent)
        return output

    def _placement(self, cell: Cell) -> contextlib.AbstractContextManager[None]:
        """Only bundled code is pinned: a user's may want threads."""
        is_ours = cell.entrant.target in AGENTS and cell.mdp.target in FAMILIES
        child = self.children.get(Code.agent)
        return beside(child.process.pid) if child and is_ours else contextlib.nullcontext()

    def _finish(self, result: CellResult, keep_agent: bool) -> None:
        children = dict(self.children)
        self._stop(Code.environment)
        if result.status != "ok" or not keep_agent:
            self._drop_agent()
        for role, child in children.items():
            if result.error.startswith(f"the {role.name} closed"):
                result.error += f"; its process {exit_text(child.process.returncode)}"

    # `blame` goes by the prefixes of these three names.

    def agent_launch(self, entrant: Entrant, transport: str) -> None:
        """Start the agent's process, if it needs one. It boots while the environment loads."""
        if transport == "socket" or entrant.target.startswith(COMMAND_PREFIX):
            self._spawn(agent_command(entrant), Code.agent)

    def agent_open(self, entrant: Entrant) -> Agent:
        if not self._held:
            child = self.children.get(Code.agent)
            self._held = entrant, RemoteAgent(child.link()) if child else make_agent(entrant)
            prepare_agent(self._held[1], entrant)
        return self._held[1]

    def env_open(self, mdp: Mdp, entrant: Entrant) -> Environment:
        if mdp.target.startswith(COMMAND_PREFIX):
            child = self._spawn(mdp.target.removeprefix(COMMAND_PREFIX), Code.environment)
            return RemoteEnvironment(child.link())
        environment = make_environment(mdp)
        copies = class_path(mdp.target) or class_path(entrant.target) or Code.agent in self.children
        return environment if copies else _ByValue(environment)

    def _spawn(self, command: str | list[str], role: Code) -> Child:
        child = self.children[role] = Child(command, role)
        self._on_spawn()
        return child

    def _stop(self, role: Code) -> None:
        if child := self.children.get(role):
            child.stop()
            del self.children[role]

    def _drop_agent(self) -> None:
        self._held = None
        self._stop(Code.agent)


class _ByValue:
    """Copies values between a user's agent and environment, which may each reuse or keep them."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment

    def __getattr__(self, name: str) -> Any:
        return getattr(self._environment, name)

    def env_init(self) -> str:
        return self._environment.env_init()

    def env_start(self) -> Observation:
        return read_value(joined(pack_value(self._environment.env_start())))

    def env_step(self, action: Action) -> Transition:
        transition = self._environment.env_step(read_value(joined(pack_value(action))))
        if getattr(transition, "terminal", False):  # no agent sees that observation
            return transition
        return read_transition(joined(pack_transition(transition)))
