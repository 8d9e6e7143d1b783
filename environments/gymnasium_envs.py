"""A compiled environment behind Gymnasium's interface."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from polyglue.environments.gymnasium_spaces import action_space, observation_space
from rlglue_bridge import parse_task_spec
from rlglue_bridge.compiled import CompiledEnvironment, Floats
from rlglue_bridge.errors import IllegalAction


class GymnasiumEnv(gymnasium.Env[Floats, Any]):
    """A seeded reset loads the MDP afresh, as `RL_init` does. Any other begins its next episode.

    The kernels draw from `np_random` itself, and a deep copy carries on from the same state.
    """

    def __init__(self, environment: CompiledEnvironment[Any, Any]) -> None:
        self.environment = environment
        self.state: Any = None
        spec = parse_task_spec(environment.task_spec)
        self._observation_size = spec.observations.size
        self._action_bounds = spec.actions.bounds()
        self.observation_space = observation_space(spec.observations)
        self.action_space = action_space(spec.actions)
        self._loaded_with: np.random.Generator | None = None
        self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        if self._loaded_with is not self.np_random:
            self._loaded_with = self.np_random
            self.state = self.environment.build(self.np_random)
        observation = np.empty(self._observation_size)
        self.environment.kernels.start(self.state, observation)
        self._running = True
        return observation, {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset() first")
        observation = np.empty(self._observation_size)
        numbers = self._numbers(action)
        reward, terminal = self.environment.kernels.step(self.state, numbers, observation)
        self._running = not terminal
        return observation, reward, terminal, False, {}

    def render(self) -> Any:
        return None

    def _numbers(self, action: Any) -> Floats:
        """Continuous actions are clipped, as in Gymnasium's own tasks: Gaussian policies stray."""
        low, high = self._action_bounds
        numbers = np.array(action, dtype=np.float64).ravel()
        if isinstance(self.action_space, spaces.Discrete):
            if len(numbers) == 1 and low[0] <= numbers[0] <= high[0] and numbers[0].is_integer():
                return numbers
        elif len(numbers) == len(low) and not np.isnan(numbers).any():
            return np.minimum(np.maximum(numbers, low), high)
        raise IllegalAction(f"the action {action!r} is not in {self.action_space}")
