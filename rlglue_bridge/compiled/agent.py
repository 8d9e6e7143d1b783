"""The Agent interface over three kernels."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba import types

from rlglue_bridge.compiled.binding import VECTOR, Binding, agent_end, agent_start, agent_step
from rlglue_bridge.compiled.component import Component, SettingsT
from rlglue_bridge.compiled.kernels import kernel
from rlglue_bridge.compiled.saving import SavedAgent, save_agent
from rlglue_bridge.compiled.state import Floats, State
from rlglue_bridge.compiled.vectors import all_finite
from rlglue_bridge.errors import IllegalObservation, PolyglueError
from rlglue_bridge.interfaces import Agent, seed_in
from rlglue_bridge.taskspec import TaskSpec
from rlglue_bridge.taskspec_parser import parse_task_spec
from rlglue_bridge.values import Action, Observation

START, STEP, END = range(3)


class AgentState(State):
    """Everything that an agent learns or remembers lives in its state, and is saved with it."""

    rng: np.random.Generator
    frozen: bool = False  # while set, the agent neither learns nor explores


AgentStateT = TypeVar("AgentStateT", bound=AgentState)


class AgentKernels(NamedTuple):
    """`start` and `step` write the next action into their last argument."""

    start: Callable[[Any, Floats, Floats], None]  # (state, observation, action)
    step: Callable[[Any, float, Floats, Floats], None]  # (state, reward, observation, action)
    end: Callable[[Any, float], None]  # (state, reward)

    @staticmethod
    def signatures(state: State | type[State]) -> tuple[Any, Any, Any]:
        """The numba signatures of the three kernels, for this kind of state."""
        own, reward = state._numba_type_, types.float64
        return (
            types.none(own, VECTOR, VECTOR),
            types.none(own, reward, VECTOR, VECTOR),
            types.none(own, reward),
        )


@kernel
def checked_call(agent: Binding, call: int, reward: float) -> bool:
    """Call START, STEP or END, unless a number is not finite. Says whether it did."""
    if not all_finite(reward, agent.observation[:0] if call == END else agent.observation):
        return False
    if call == STEP:
        agent_step(agent, reward)
    elif call == START:
        agent_start(agent)
    else:
        agent_end(agent, reward)
    return True


class CompiledAgent(Component[SettingsT, AgentStateT], Agent):
    """Subclasses give `kernels`, `check` and `build`. Each init starts afresh, or from `load`."""

    kernels: AgentKernels
    # "old:new ...": the State fields that format version 1 named otherwise. ":new" is one that it
    # lacked, which keeps the value that `build` gave it.
    renamed_fields = ""
    _entry = checked_call, (Binding._numba_type_, types.int64, types.float64)
    _frozen = False
    _saved: SavedAgent | None = None
    _in_use = False

    @abstractmethod
    def check(self, spec: TaskSpec) -> None:
        """Raise UnsuitableTask, saying why, if the agent cannot handle the task. It is quick."""

    @abstractmethod
    def build(self, spec: TaskSpec, rng: np.random.Generator) -> AgentStateT:
        """The state of an agent that has learned nothing. Its shapes never depend on `rng`."""

    def saved_settings(self, saved: SavedAgent) -> dict[str, Any]:
        """A saved agent's settings. An agent whose settings have changed converts old ones here."""
        return saved.settings

    def restore(self, saved: SavedAgent, state: AgentStateT, generators: bool) -> None:
        """Overwrite a freshly built state. One whose layout has changed converts old ones here."""
        saved.restore(state, self.renamed_fields, generators)

    def check_task(self, task_spec: str) -> TaskSpec:
        """The parsed task spec, if the agent and what it has loaded suit the task."""
        spec = parse_task_spec(task_spec)
        self.check(spec)
        if self._saved:
            self._saved.check_fits(spec)
        return spec

    def agent_init(self, task_spec: str) -> None:
        spec = self.check_task(task_spec)
        self._is_ready, self.spec = False, None
        for name in ("state", "binding"):  # frees the old state first
            vars(self).pop(name, None)
        is_seeded = self.seed is not None
        state = self.build(spec, self.new_generator())
        if self._saved:
            self.restore(self._saved, state, generators=not is_seeded)
        state.frozen = self._frozen
        self.state, self._task_spec, self._in_use = state, task_spec, True
        self._bind(spec)

    def agent_start(self, observation: Observation) -> Action:
        if not self._is_ready:
            raise self._before_init()
        self.observation.load(observation)
        if not self._call(self.binding, START, 0.0):
            raise not_finite(0.0, self.observation.numbers)
        return self.action.value()

    def agent_step(self, reward: float, observation: Observation) -> Action:
        if not self._is_ready:
            raise self._before_init()
        self.observation.load(observation)
        if not self._call(self.binding, STEP, reward):
            raise not_finite(reward, self.observation.numbers)
        return self.action.value()

    def agent_end(self, reward: float) -> None:
        if not self._is_ready:
            raise self._before_init()
        if not self._call(self.binding, END, reward):
            raise not_finite(reward, self.observation.numbers[:0])

    def agent_cleanup(self) -> None:
        """The state stays until the next init, so that it can still be saved."""
        self._in_use = False

    def agent_message(self, message: str) -> str:
        """`seed N`, `save PATH`, `load PATH`, `freeze` and `unfreeze`. Other text gets ""."""
        word, _, path = message.strip().partition(" ")
        try:
            if (seed := seed_in(message)) is not None:
                self.seed = seed
                if self._saved and self._is_ready:  # a loaded agent may go on without an init
                    self.state.rng.bit_generator.state = np.random.PCG64(seed).state
            elif word in ("save", "load") and path:
                (self.save if word == "save" else self.load)(path.strip())
            elif word in ("freeze", "unfreeze"):
                self.freeze(word == "freeze")
            else:
                return ""
        except (PolyglueError, OSError) as error:
            return f"error: {error}"
        return "ok"

    def freeze(self, frozen: bool = True) -> None:
        """Switch learning and exploration off, or on again. It lasts across inits."""
        self._frozen = frozen
        if self._is_ready:
            self.state.frozen = frozen

    def save(self, path: str | Path) -> None:
        """Write the settings and the state to `path`."""
        if not self._is_ready:
            raise self._before_init()
        save_agent(Path(path), type(self).__name__, self.settings, self._task_spec, self.state)

    def load(self, path: str | Path) -> None:
        """Take the settings and the state in `path`, now and at each init that follows.

        An agent with a seed draws its random numbers from that. One without goes on exactly as
        the saved agent would have.
        """
        saved = SavedAgent(Path(path), type(self).__name__)
        if self._in_use and self.spec:
            saved.check_fits(self.spec)
        before = dict(vars(self))
        try:
            self.settings = type(self.settings).parse(self.saved_settings(saved))
            self._saved = saved
            self.agent_init(saved.task_spec)
        except PolyglueError:
            self.__dict__ = before
            raise
        self._in_use, self.seed = before.get("_in_use", False), before["seed"]


def not_finite(reward: float, observation: Floats) -> IllegalObservation:
    """The error for a step that holds NaN or infinity."""
    bad = np.flatnonzero(~np.isfinite(observation))
    what = f"{observation[bad[0]]} as observation {bad[0]}" if len(bad) else f"the reward {reward}"
    return IllegalObservation(f"the environment sent {what}; the agent needs finite numbers")
