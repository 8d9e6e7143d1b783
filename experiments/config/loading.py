"""Makes agent and environment objects from their descriptions."""

import dataclasses
import functools
import inspect
import re
from typing import Any, NamedTuple

from polyglue.environments.gymnasium_task import GymnasiumTask
from polyglue.experiments.cells import Entrant, Kind, Mdp, Target
from polyglue.experiments.config.parsing import Text, interpreted
from polyglue.experiments.config.user_code import user_class, user_module
from polyglue.experiments.loops.contract import LOOP_PARAMETERS, is_loop
from polyglue.experiments.protocol import instruct
from polyglue.experiments.registry import bundled_class
from rlglue_bridge import Agent, Environment, PolyglueError
from rlglue_bridge.adapters import adopt_agent, adopt_environment
from rlglue_bridge.errors import unknown
from rlglue_bridge.settings import convert, setting_name


class Keywords(NamedTuple):
    """The settings that a class takes."""

    names: tuple[str, ...] = ()
    takes_any: bool = False  # it has **kwargs

    def spelt(self, key: str) -> str | None:
        """The name that `key` means, whatever its letter case. None if there is no such name."""
        alike = (name for name in self.names if setting_name(name) == setting_name(key))
        return key if key in self.names else next(alike, None)

    def recorded(self, settings: dict[str, Any]) -> dict[str, Any]:
        """As labels and definitions have them: in lower case, unless the case could matter."""
        is_caseless = len({setting_name(name) for name in self.names}) == len(self.names)
        return {
            setting_name(key) if is_caseless and key in self.names else key: value
            for key, value in settings.items()
        }

    def match(self, settings: dict[str, Any], also: tuple[str, ...] = ()) -> dict[str, Any]:
        """The settings under the class's own names. `also` are further names to suggest."""
        for key in settings:
            if not (self.spelt(key) or self.takes_any):
                raise unknown("setting", key, (*self.names, *also))
        return {
            self.spelt(key) or "_".join(key.replace("-", " ").split()): value
            for key, value in settings.items()
        }


def find_class(target: Target) -> Any:
    """The class or factory behind a target, imported into this process."""
    if target.kind is Kind.COMMAND:
        raise PolyglueError(f"{target.text!r} is a program, which this command cannot host")
    if target.fault:
        raise PolyglueError(target.fault)
    if target.attribute:
        return user_class(target)
    if target.module:  # it registers a Gymnasium task
        user_module(target)
    return bundled_class(target.text)


def keywords_of(cls: Any) -> Keywords:
    """The fields of its `settings_type` if it has one, and otherwise its parameters."""
    if hasattr(cls, "settings_type"):
        return Keywords(tuple(field.name for field in dataclasses.fields(cls.settings_type)))
    own_bases = set(getattr(cls, "__mro__", ())) - {*Agent.__mro__, *Environment.__mro__}
    if own_bases and not any("__init__" in vars(base) for base in own_bases):
        return Keywords()  # a protocol's own constructor takes anything
    parameters = list(inspect.signature(cls).parameters.values())[LOOP_PARAMETERS * is_loop(cls) :]
    named = (p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
    return Keywords(tuple(named), any(p.kind is p.VAR_KEYWORD for p in parameters))


def construct(cls: Any, settings: dict[str, Any]) -> Any:
    """A class with a `settings_type` gets one of those. Any other gets keywords."""
    settings = keywords_of(cls).match(settings)
    if hasattr(cls, "settings_type"):
        return cls(cls.settings_type.parse(settings))
    return cls(**_as_keywords(cls, settings))


def _as_keywords(cls: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Where the default is a whole number, text that could be read in two ways is refused."""
    for key, value in settings.items():
        parameter = inspect.signature(cls).parameters.get(key)
        if isinstance(value, Text) and parameter and type(parameter.default) is int:
            if re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", value):
                convert(key, value, int, could_be_list=True)
    return {key: interpreted(value) for key, value in settings.items()}


def make_agent(entrant: Entrant, mdp: Mdp | None = None) -> Agent:
    """A new instance, which has not yet been told to load or freeze. A loop needs its `mdp`."""
    if not is_loop(cls := find_class(entrant.target)):
        return adopt_agent(construct(cls, entrant.settings))
    from polyglue.experiments.loops.agent import LoopAgent

    settings = keywords_of(cls).match(entrant.settings)
    return LoopAgent(cls, _as_keywords(cls, settings), mdp)


def make_environment(mdp: Mdp, cls: Any = None) -> Environment:
    """A new instance. `cls` is its class, if that has been found already."""
    make = functools.partial(construct, cls or find_class(mdp.target), mdp.settings)
    if hasattr(made := make(), "env_step") or not hasattr(made, "observation_space"):
        return adopt_environment(made)
    ready = [made]  # a gymnasium.Env
    return GymnasiumTask(source=lambda: ready.pop() if ready else make())


def prepare_agent(agent: Agent, entrant: Entrant) -> None:
    """Have a new agent load and freeze as the entrant asks."""
    if entrant.load and entrant.settings:
        raise PolyglueError("a saved agent brings its own settings, so --load takes no --set")
    if entrant.load:
        instruct(agent, f"load {entrant.load_path}")
    if entrant.frozen:
        instruct(agent, "freeze")
