"""The Gymnasium environment that a loop entrant sees. Its calls wait for RL-Glue's callbacks."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from polyglue.environments.gymnasium_spaces import Flattener, action_space, observation_space
from polyglue.environments.space_records import rebuild_space
from rlglue_bridge import Action, Observation, Space, TaskSpec
from rlglue_bridge.errors import IllegalAction, UnsuitableTask

# The observation, if there is a new one, the reward, `terminated` and `truncated`.
Step = tuple[Observation | None, float, bool, bool]


class LoopEnv(gymnasium.Env[Any, Any]):
    """One run of a task, whose seed and episodes are the protocol's to decide."""

    def __init__(
        self,
        spec: TaskSpec,
        own_spaces: dict[str, Any] | None,
        ask: Callable[[Action | None], Step],
    ) -> None:
        """`ask` waits for the result of an action or, given None, for the next episode."""
        if spec.observations.chars or spec.actions.chars:
            raise UnsuitableTask("a function that runs its own loop cannot see or send chars")
        if not (own_spaces or Space(ints=spec.actions.ints).is_bounded):
            raise UnsuitableTask("a function that runs its own loop needs bounds on int actions")
        self._ask = ask
        if own_spaces:
            self.observation_space = rebuild_space(own_spaces["observations"])
            self.action_space = rebuild_space(own_spaces["actions"])
        else:
            self.observation_space = observation_space(spec.observations)
            self.action_space = action_space(spec.actions)
        self.decode: Callable[[Observation], Any] = _as_vector
        is_discrete = isinstance(self.observation_space, spaces.Discrete)
        if own_spaces or is_discrete or not spec.observations.int_count:
            self.decode = Flattener(self.observation_space, "the observations").unflatten
        self._flatten = Flattener(self.action_space, "the actions", is_action=True).flatten
        self._is_discrete = isinstance(self.action_space, spaces.Discrete)
        self._low, self._high = (end[spec.actions.int_count :] for end in spec.actions.bounds())
        self._latest = Observation()
        self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin the next episode. One that is under way goes on, so it cannot be dropped."""
        super().reset(seed=seed)
        if not self._running:
            self._latest, self._running = self._ask(None)[0] or self._latest, True
        return self.decode(self._latest), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """RL-Glue has no terminal observation, so an ending repeats the one before it."""
        if not self._running:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset() first")
        observation, reward, terminated, truncated = self._ask(self.encode(action))
        self._latest, self._running = observation or self._latest, not (terminated or truncated)
        return self.decode(self._latest), reward, terminated, truncated, {}

    def render(self) -> Any:
        """There are no pictures."""
        return None

    def encode(self, action: Any) -> Action:
        """Real numbers are clipped, as in Gymnasium's own tasks: Gaussian policies stray."""
        try:
            value = self._flatten(action)
            if self._is_discrete and value.intArray[0] != action:
                raise ValueError
            if len(self._low):
                if len(value.doubleArray) != len(self._low):
                    raise ValueError
                value.doubleArray = np.minimum(np.maximum(value.doubleArray, self._low), self._high)
        except (TypeError, ValueError, LookupError, OverflowError):
            raise IllegalAction(
                f"the action {action!r:.80} is not in {self.action_space}"
            ) from None
        return value


def _as_vector(observation: Observation) -> Any:
    return np.concatenate((observation.intArray, observation.doubleArray), dtype=np.float64)
