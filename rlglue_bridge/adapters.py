"""Fits users' duck-typed agents and environments to the interfaces."""

import os
from collections.abc import Callable
from types import MethodType
from typing import Any, cast

import numpy as np

from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.interfaces import Agent, Environment
from rlglue_bridge.values import Value

_TAKE_VALUES = ("agent_start", "agent_step", "env_step")
_TAKE_TEXT = ("agent_init", "agent_message", "env_init", "env_message")  # or return it


def adopt_agent(agent: Any) -> Agent:
    """`agent` itself, or a stand-in that has the methods it lacks and the types it wants."""
    return cast(Agent, _adopt(agent, Agent, "agent_"))


def adopt_environment(environment: Any) -> Environment:
    """`environment` itself, or a stand-in, as for an agent."""
    return cast(Environment, _adopt(environment, Environment, "env_"))


class StandIn:
    """Has the given methods, and passes any other attribute on. It counts as adopted."""

    def __init__(self, component: Any, methods: dict[str, Any]) -> None:
        vars(self).update(methods, _component=component)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_component"), name)


def _adopt(component: Any, interface: Any, prefix: str) -> Any:
    if isinstance(component, StandIn):
        return component
    # A class that inherits from our interface was not written for rlglue-py3.
    lists, as_bytes = wants_lists(), wants_bytes() and interface not in type(component).__mro__
    changed: dict[str, Any] = {}
    for name in (name for name in vars(interface) if name.startswith(prefix)):
        if not hasattr(component, name):
            if name in interface.__abstractmethods__:
                raise PolyglueError(f"{type(component).__name__} has no {name} method")
            changed[name] = MethodType(getattr(interface, name), component)
        elif (name in _TAKE_VALUES and (lists or as_bytes)) or (name in _TAKE_TEXT and as_bytes):
            changed[name] = _converting(getattr(component, name), lists, as_bytes)
    return StandIn(component, changed) if changed else component


def _converting(method: Callable[..., Any], lists: bool, as_bytes: bool) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        result = method(*(as_wanted(argument, lists, as_bytes) for argument in arguments))
        return result.decode(errors="surrogateescape") if isinstance(result, bytes) else result

    return call


def as_wanted(item: Any, lists: bool, as_bytes: bool) -> Any:
    """A string or a value in the form that a classic program expects. Numbers stay as they are."""
    if isinstance(item, str):
        return item.encode(errors="surrogateescape") if as_bytes else item
    if not hasattr(item, "intArray"):
        return item
    ints, doubles, chars = item.intArray, item.doubleArray, item.charArray
    if lists:
        ints, doubles = np.asarray(ints).tolist(), np.asarray(doubles).tolist()
    if as_bytes:
        chars = [char.encode("latin-1") if isinstance(char, str) else char for char in chars]
    return Value(ints, doubles, chars)


def wants_lists() -> bool:
    """The classic codec hands over lists where NumPy is not installed, and some code needs that."""
    return _is_chosen("RLGLUE_ARRAYS", "list", usual="numpy")


def wants_bytes() -> bool:
    """`rlglue-py3` hands over strings as bytes, and programs written for it decode them."""
    return _is_chosen("RLGLUE_STRINGS", "bytes", usual="str")


def _is_chosen(variable: str, other: str, usual: str) -> bool:
    if (choice := os.environ.get(variable, "").strip().lower() or usual) not in (other, usual):
        raise unknown(f"{variable} value", choice, (other, usual))
    return choice == other
