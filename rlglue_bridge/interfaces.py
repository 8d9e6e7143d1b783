"""The Agent and Environment interfaces. Inheriting is optional: it supplies the idle methods."""

from abc import abstractmethod
from typing import Protocol

import numpy as np

from rlglue_bridge.values import Action, Observation, Transition


class Agent(Protocol):
    """Calls come as init, any number of episodes, cleanup, and then perhaps init again.

    An episode is start, steps and end. One that is cut off gets no `agent_end`: the next call is
    `agent_start` or `agent_cleanup`. Messages may come at any time.
    """

    def agent_init(self, task_spec: str, /) -> None:
        """Prepare for a new task."""
        return None

    @abstractmethod
    def agent_start(self, observation: Observation, /) -> Action:
        """The first action of an episode."""

    @abstractmethod
    def agent_step(self, reward: float, observation: Observation, /) -> Action:
        """Learn from the last action's reward, and choose the next."""

    def agent_end(self, reward: float, /) -> None:
        """Learn from the reward that ended the episode."""
        return None

    def agent_cleanup(self) -> None:
        """Release what init took."""
        return None

    def agent_message(self, message: str, /) -> str | None:
        """Answer free text, such as `seed 7`. None is sent as empty text."""
        return None


class Environment(Protocol):
    """Calls come in an agent's order. `env_start` may come in the middle of an episode."""

    @abstractmethod
    def env_init(self) -> str:
        """Prepare for a new run, and return the task spec."""

    @abstractmethod
    def env_start(self) -> Observation:
        """The first observation of a new episode."""

    @abstractmethod
    def env_step(self, action: Action, /) -> Transition:
        """Take an action."""

    def env_cleanup(self) -> None:
        """Release what init took."""
        return None

    def env_message(self, message: str, /) -> str | None:
        """Answer free text, such as `seed 7`. None is sent as empty text."""
        return None


class EnvironmentWrapper(Environment):
    """Passes each call on to `environment`. A subclass overrides the calls that it changes."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment

    def env_init(self) -> str:
        return self.environment.env_init()

    def env_start(self) -> Observation:
        return self.environment.env_start()

    def env_step(self, action: Action, /) -> Transition:
        return self.environment.env_step(action)

    def env_cleanup(self) -> None:
        self.environment.env_cleanup()

    def env_message(self, message: str, /) -> str | None:
        return self.environment.env_message(message)

    @property
    def episode_limit(self) -> int:
        """The wrapped environment's own limit on an episode's steps, or 0."""
        return getattr(self.environment, "episode_limit", 0)

    def report(self) -> dict[str, float]:
        """The wrapped environment's metrics, if it has any."""
        return dict(getattr(self.environment, "report", dict)())


class CutOff(Exception):
    """Raised by `env_step`, in place of a step, when the episode was truncated by the last one.

    The wire has no such signal, so only an environment inside the core's process can use it.
    """


def seed_in(message: str) -> int | None:
    """The N of a `seed N` message, or None for any other text."""
    word, _, number = message.strip().partition(" ")
    return int(number) if word == "seed" and number.strip().isdecimal() else None


def following_seed(seed: int | None) -> int | None:
    """The seed for a further init, so that one without a new `seed` message is a new run."""
    if seed is None:
        return None
    return int(np.random.SeedSequence(seed, spawn_key=(0,)).generate_state(1)[0])
