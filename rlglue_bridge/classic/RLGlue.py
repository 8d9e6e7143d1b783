"""An experiment's calls, on one global connection that the first call opens."""

import functools
from typing import Any

from rlglue_bridge.adapters import as_lists, wants_lists
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.remote import RemoteCore
from rlglue_bridge.values import Value

from ._scripts import exit_for
from .types import Observation_action, Reward_observation_action_terminal

_core = functools.cache(RemoteCore)


def _call(name: str, *arguments: object) -> Any:
    try:
        return getattr(_core(), name)(*arguments)
    except PolyglueError as fault:
        exit_for(fault)


def _as_wanted(*values: Value) -> tuple[Value, ...]:
    return tuple(map(as_lists, values)) if wants_lists() else values


def RL_init() -> str:
    return str(_call("RL_init"))


def RL_start() -> Observation_action:
    return Observation_action(*_as_wanted(*_call("RL_start")))


def RL_step() -> Reward_observation_action_terminal:
    step, action = _call("RL_step")
    observation, action = _as_wanted(step.o, action)
    return Reward_observation_action_terminal(step.r, observation, action, int(step.terminal))


def RL_episode(num_steps: int) -> int:
    return int(_call("RL_episode", num_steps))


def RL_return() -> float:
    return float(_call("RL_return"))


def RL_num_steps() -> int:
    return int(_call("RL_num_steps"))


def RL_num_episodes() -> int:
    return int(_call("RL_num_episodes"))


def RL_agent_message(message: str | None) -> str:
    return str(_call("RL_agent_message", message))


def RL_env_message(message: str | None) -> str:
    return str(_call("RL_env_message", message))


def RL_cleanup() -> None:
    _call("RL_cleanup")
