"""Fits users' duck-typed agents and environments to the interfaces."""

import os
from types import MethodType, SimpleNamespace
from typing import Any, cast

import numpy as np

from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.interfaces import Agent, Environment
from rlglue_bridge.values import Value


def adopt_agent(agent: Any) -> Agent:
    """`agent` itself, or a stand-in that has the methods it lacks and the arrays it wants."""
    stand_in = _stand_in(agent, Agent, "agent_")
    if wants_lists():
        stand_in.agent_start = lambda observation: agent.agent_start(as_lists(observation))
        stand_in.agent_step = lambda reward, seen: agent.agent_step(reward, as_lists(seen))
    return cast(Agent, _simpler(agent, stand_in))


def adopt_environment(environment: Any) -> Environment:
    """`environment` itself, or a stand-in, as for an agent."""
    stand_in = _stand_in(environment, Environment, "env_")
    if wants_lists():
        stand_in.env_step = lambda action: environment.env_step(as_lists(action))
    return cast(Environment, _simpler(environment, stand_in))


def _stand_in(component: Any, interface: Any, prefix: str) -> SimpleNamespace:
    stand_in = SimpleNamespace()
    for name, idle in vars(interface).items():
        if name.startswith(prefix):
            if not hasattr(component, name) and name in interface.__abstractmethods__:
                raise PolyglueError(f"{type(component).__name__} has no {name} method")
            setattr(stand_in, name, getattr(component, name, MethodType(idle, component)))
    return stand_in


def _simpler(component: Any, stand_in: SimpleNamespace) -> Any:
    if all(getattr(component, name, None) == method for name, method in vars(stand_in).items()):
        return component
    for name in ("episode_limit", "report"):
        if hasattr(component, name):
            setattr(stand_in, name, getattr(component, name))
    return stand_in


def wants_lists() -> bool:
    """The classic codec hands over lists where NumPy is not installed, and some code needs that."""
    kind = os.environ.get("RLGLUE_ARRAYS", "").strip().lower() or "numpy"
    if kind not in ("list", "numpy"):
        raise unknown("RLGLUE_ARRAYS value", kind, ("list", "numpy"))
    return kind == "list"


def as_lists(value: Value) -> Value:
    """The same value, with lists in place of arrays."""
    ints, doubles = (np.asarray(part).tolist() for part in (value.intArray, value.doubleArray))
    return Value(ints, doubles, value.charArray)
