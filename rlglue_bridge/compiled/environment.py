"""The Environment interface over two kernels."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from rlglue_bridge.compiled.binding import OUTCOME, VECTOR, Binding, env_start, env_step
from rlglue_bridge.compiled.component import Component, SettingsT, StateT
from rlglue_bridge.compiled.kernels import kernel
from rlglue_bridge.compiled.state import Floats, State
from rlglue_bridge.interfaces import Environment, seed_in
from rlglue_bridge.taskspec_parser import parse_task_spec
from rlglue_bridge.values import Action, Observation, Transition


class EnvironmentKernels(NamedTuple):
    """Both write the next observation into their last argument."""

    start: Callable[[Any, Floats], None]  # (state, observation)
    step: Callable[[Any, Floats, Floats], tuple[float, bool]]  # (state, action, observation)

    @staticmethod
    def signatures(state: State) -> tuple[Any, Any]:
        """The numba signatures of the two kernels, for this kind of state."""
        own = state._numba_type_
        return types.none(own, VECTOR), OUTCOME(own, VECTOR, VECTOR)


@kernel
def _start_or_step(environment: Binding, is_step: bool) -> tuple[float, bool]:
    if is_step:
        return env_step(environment)
    env_start(environment)
    return 0.0, False


class CompiledEnvironment(Component[SettingsT, StateT], Environment):
    """Subclasses give `task_spec`, `kernels` (on the class or the instance) and `build`."""

    task_spec: str
    kernels: EnvironmentKernels
    _entry = _start_or_step, (Binding._numba_type_, types.boolean)

    @abstractmethod
    def build(self, rng: np.random.Generator) -> StateT:
        """The state of a freshly loaded MDP."""

    def report(self) -> dict[str, float]:
        """Metrics beside the reward, since init. They become columns of the results."""
        return {}

    def env_init(self) -> str:
        self.state = self.build(self.new_generator())
        self._bind(parse_task_spec(self.task_spec))
        return self.task_spec

    def env_start(self) -> Observation:
        if not self._is_ready:
            raise self._before_init()
        self._call(self.binding, False)
        return self.observation.value()

    def env_step(self, action: Action) -> Transition:
        if not self._is_ready:
            raise self._before_init()
        self.action.load(action)
        reward, terminal = self._call(self.binding, True)
        return Transition(reward, self.observation.value(), terminal)

    def env_cleanup(self) -> None:
        """The state stays until the next init, so that it can still be reported."""

    def env_message(self, message: str) -> str:
        """`seed N` seeds the next init."""
        if (seed := seed_in(message)) is not None:
            self.seed = seed
        return ""
