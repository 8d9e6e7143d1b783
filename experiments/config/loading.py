"""Makes agent and environment objects from their descriptions."""

import contextlib
import dataclasses
import inspect
import json
import pkgutil
from pathlib import Path
from typing import Any

from polyglue.experiments.cells import Entrant, Mdp
from polyglue.experiments.config.user_code import user_class
from polyglue.experiments.registry import COMMAND_PREFIX, class_path
from rlglue_bridge import Agent, Environment, PolyglueError
from rlglue_bridge.adapters import adopt_agent, adopt_environment
from rlglue_bridge.errors import unknown


def find_class(target: str) -> Any:
    if target.startswith(COMMAND_PREFIX):
        raise PolyglueError(f"{target!r} is a program of its own, which this command cannot host")
    path = class_path(target)
    return pkgutil.resolve_name(path) if path else user_class(target)


def setting_names(target: str) -> list[str] | None:
    """The settings that a target takes, or None if its constructor takes any keyword."""
    if target.startswith(COMMAND_PREFIX):
        return []
    cls = find_class(target)
    if hasattr(cls, "settings_type"):
        return [field.name for field in dataclasses.fields(cls.settings_type)]
    if isinstance(cls, type) and "__init__" not in {k for c in _own_bases(cls) for k in vars(c)}:
        return []
    parameters = inspect.signature(cls).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return [parameter.name.lower() for parameter in parameters]


def _own_bases(cls: type) -> list[type]:
    return [base for base in cls.__mro__ if base not in Agent.__mro__ + Environment.__mro__]


def construct(target: str, settings: dict[str, Any]) -> Any:
    """A class with a `settings_type` gets one of those. Any other gets keywords."""
    cls = find_class(target)
    if hasattr(cls, "settings_type"):
        return cls(cls.settings_type.parse(settings))
    if (known := setting_names(target)) is not None:
        for key in settings.keys() - known:
            raise unknown("setting", key, known)
    spelt = {name.lower(): name for name in inspect.signature(cls).parameters}
    return cls(**{spelt.get(key, key): _typed(value) for key, value in settings.items()})


def _typed(value: Any) -> Any:
    """Text that reads as a number, truth value or list becomes one."""
    if isinstance(value, str):
        for read in (int, float, lambda text: json.loads(text.lower() if text.isalpha() else text)):
            with contextlib.suppress(ValueError, RecursionError):
                return read(value)
    return value


def make_agent(entrant: Entrant) -> Agent:
    return adopt_agent(construct(entrant.target, entrant.settings))


def make_environment(mdp: Mdp) -> Environment:
    return adopt_environment(construct(mdp.target, mdp.settings))


def prepare_agent(agent: Agent, entrant: Entrant) -> None:
    """Have a new agent load and freeze as the entrant asks."""
    if entrant.load and entrant.settings:
        raise PolyglueError("a saved agent brings its own settings, so --load takes no --set")
    if entrant.load:
        instruct(agent, f"load {Path(entrant.load).expanduser().absolute()}")
    if entrant.frozen:
        instruct(agent, "freeze")


def instruct(agent: Agent, message: str) -> None:
    reply = agent.agent_message(message) or ""
    if reply.startswith("error: "):
        raise PolyglueError(reply.removeprefix("error: "))
    if reply != "ok":
        raise PolyglueError(f"the agent answered {message!r} with {reply[:80]!r}, not 'ok'")
