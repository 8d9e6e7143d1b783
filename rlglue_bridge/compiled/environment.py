"""The Environment interface over two kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from rlglue_bridge.compiled.component import Component, SettingsT, StateT
from rlglue_bridge.compiled.kernels import entry_point
from rlglue_bridge.compiled.state import Floats, State
from rlglue_bridge.compiled.vectors import VECTOR, Vector
from rlglue_bridge.errors import IllegalAction, IllegalObservation
from rlglue_bridge.interfaces import seed_in
from rlglue_bridge.taskspec_parser import parse_task_spec
from rlglue_bridge.values import Action, Observation, Transition


class EnvironmentKernels(NamedTuple):
    """Both write the next observation into their last argument."""

    start: Callable[[Any, Floats], None]  # (state, observation)
    step: Callable[[Any, Floats, Floats], tuple[float, bool]]  # (state, action, observation)

    @staticmethod
    def signatures(state: State) -> tuple[Any, Any]:
        """The numba signatures of the two kernels, for this kind of state."""
        own, outcome = state._numba_type_, types.Tuple((types.float64, types.boolean))
        return types.none(own, VECTOR), outcome(own, VECTOR, VECTOR)


class CompiledEnvironment(Component[SettingsT, StateT], ABC):
    """Subclasses give `task_spec`, `kernels` (on the class or the instance) and `build`."""

    task_spec: str
    kernels: EnvironmentKernels

    @abstractmethod
    def build(self, rng: np.random.Generator) -> StateT:
        """The state of a freshly loaded MDP."""

    def report(self) -> dict[str, float]:
        """Metrics beside the reward, since init. They become columns of the results."""
        return {}

    def env_init(self) -> str:
        spec = parse_task_spec(self.task_spec)
        self.state = self.build(self.new_generator())
        self.observation = Vector(spec.observations, "observation", IllegalObservation)
        self.action = Vector(spec.actions, "action", IllegalAction)
        start, step = self.kernels.signatures(self.state)
        self._start = entry_point(self.kernels.start, start)
        self._step = entry_point(self.kernels.step, step)
        self._is_ready = True
        return self.task_spec

    def env_start(self) -> Observation:
        if not self._is_ready:
            raise self._before_init()
        self._start(self.state, self.observation.numbers)
        return self.observation.value()

    def env_step(self, action: Action) -> Transition:
        if not self._is_ready:
            raise self._before_init()
        observation = self.observation
        reward, terminal = self._step(self.state, self.action.load(action), observation.numbers)
        return Transition(reward, observation.value(), terminal)

    def env_cleanup(self) -> None:
        """The state stays until the next init, so that it can still be reported."""

    def env_message(self, message: str) -> str:
        """`seed N` seeds the next init."""
        if (seed := seed_in(message)) is not None:
            self.seed = seed
        return ""
