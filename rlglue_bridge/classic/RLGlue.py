"""An experiment's calls, on one global connection that the first call opens."""

import functools
from typing import Any

from rlglue_bridge.adapters import as_wanted, wants_bytes, wants_lists
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.remote import RemoteCore

from ._scripts import exit_for
from .types import Observation_action, Reward_observation_action_terminal

_core = functools.cache(RemoteCore)
_wanted_types = functools.cache(lambda: (wants_lists(), wants_bytes()))


def _call(name: str, *arguments: object) -> Any:
    try:
        return getattr(_core(), name)(*arguments)
    except PolyglueError as fault:
        exit_for(fault)


def _as_wanted(item: Any) -> Any:
    return as_wanted(item, *_wanted_types())


def RL_init() -> Any:
    """Initialise the environment and the agent, and return the task spec."""
    return _as_wanted(_call("RL_init"))


def RL_start() -> Observation_action:
    """Begin an episode."""
    return Observation_action(*map(_as_wanted, _call("RL_start")))


def RL_step() -> Reward_observation_action_terminal:
    """Take one step."""
    step, action = _call("RL_step")
    observation, action = _as_wanted(step.o), _as_wanted(action)
    return Reward_observation_action_terminal(step.r, observation, action, int(step.terminal))


def RL_episode(num_steps: int) -> int:
    """Run an episode of at most `num_steps` steps (0: no limit). 1 if it ended by itself."""
    return int(_call("RL_episode", num_steps))


def RL_return() -> float:
    """The sum of the latest episode's rewards."""
    return float(_call("RL_return"))


def RL_num_steps() -> int:
    """The steps of the latest episode."""
    return int(_call("RL_num_steps"))


def RL_num_episodes() -> int:
    """How many episodes have ended since init."""
    return int(_call("RL_num_episodes"))


def RL_agent_message(message: str | bytes | None) -> Any:
    """The agent's answer."""
    return _as_wanted(_call("RL_agent_message", message))


def RL_env_message(message: str | bytes | None) -> Any:
    """The environment's answer."""
    return _as_wanted(_call("RL_env_message", message))


def RL_cleanup() -> None:
    """End the run."""
    _call("RL_cleanup")
