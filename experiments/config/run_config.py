"""The one declaration of a run's options. `polyglue.run` and `polyglue run` are made from it."""

import copy
import dataclasses
import inspect
import json
import os
import shlex
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from polyglue.experiments.cells import Entrant
from polyglue.experiments.config.entries import Entries, is_entry, normalised_label
from polyglue.experiments.config.objects import name_of, object_target
from polyglue.experiments.config.parsing import (
    Text,
    checked_seeds,
    interpreted,
    parse_count,
    parse_pair,
    parse_seconds,
    plain,
)
from polyglue.experiments.config.suite_file import read_terms
from polyglue.experiments.config.targets import Labelled, find_agent, find_mdps
from polyglue.experiments.episodes import KEPT_EPISODES
from polyglue.experiments.formatting import seeds_text
from polyglue.experiments.registry import AGENTS
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.settings import convert

MAX_JOBS = 1024
DEFAULT_TIMEOUT = 60.0  # seconds for one call to an entrant
AGENT_FORMS = "A bundled agent, FILE.py:Class, package.module:Class or cmd:COMMAND."

Count = int | float | str  # such as 200_000, 2e5 or "200,000"
File = str | Path
Player = File | Callable[..., Any]  # an agent or a task: a name, a file, a class or a factory


class Flag(NamedTuple):
    """How an option looks on the command line. One without a `metavar` is a switch."""

    metavar: str
    help: str
    names: tuple[str, ...] = ()  # where the keyword's own name will not do
    repeats: bool = False
    recorded: bool = True  # whether it is part of the command that gives the numbers again


class RunConfig:
    """A run, checked and typed. Its keywords are the options of `polyglue run`."""

    def __init__(
        self,
        what: Player | Sequence[Player] | Mapping[str, Player],
        agents: Annotated[
            Player | Sequence[Player] | Mapping[str, Player],
            Flag("AGENT", f"{AGENT_FORMS} Repeatable. Default: auto.", ("--agent", "-a"), True),
        ] = (),
        *,
        entries: Annotated[
            File | None, Flag("DIR", "Each .py file, subfolder or zip in it is an entrant.")
        ] = None,
        settings: Annotated[
            Mapping[str, Any] | Sequence[str] | None,
            Flag("KEY=VALUE", "A setting; `polyglue list NAME` shows them.", ("--set",), True),
        ] = None,
        steps: Annotated[Count | None, Flag("N", "The budget for each MDP.")] = None,
        seeds: Annotated[
            int | str | Iterable[int | str],
            Flag("0|0-4|1,7", "Seeds. Default: 0.", ("--seeds", "--seed"), True),
        ] = 0,
        transport: Annotated[
            str, Flag("socket|direct", "The agent in a process of its own, or not.")
        ] = "socket",
        jobs: Annotated[
            Count | None,
            Flag("N", "Cells at once. Default: all cores.", ("--jobs", "-j"), recorded=False),
        ] = None,
        out: Annotated[
            File | None,
            Flag("DIR", "The results folder. Default: a new one in results/.", recorded=False),
        ] = None,
        timeout: Annotated[
            Count, Flag("SECONDS", "The time limit for one call to an entrant.")
        ] = DEFAULT_TIMEOUT,
        episode_limit: Annotated[Count, Flag("N", "Cut episodes off at this many steps.")] = 0,
        evaluate: Annotated[
            Count, Flag("N", "After the budget, play N episodes with the agent frozen.")
        ] = 0,
        cpu_limit: Annotated[
            Count | None, Flag("SECONDS", "The CPU time that an entrant may use in a cell.")
        ] = None,
        memory_limit: Annotated[
            Count | None, Flag("1GB", "The memory that an entrant may hold.")
        ] = None,
        keep_episodes: Annotated[
            Count, Flag("N", "Past this many in a cell, episodes are stored in blocks.")
        ] = KEPT_EPISODES,
        one_instance: Annotated[
            bool, Flag("", "One instance of a user's agent meets all of a seed's MDPs, as in 2009.")
        ] = False,
        load: Annotated[File | None, Flag("FILE", "Start from a saved agent.")] = None,
        frozen: Annotated[bool, Flag("", "Neither learn nor explore.")] = False,
        save: Annotated[
            File | None, Flag("FILE.npz|DIR", "Save what each agent learned.", recorded=False)
        ] = None,
        replace: Annotated[
            str | Sequence[str],
            Flag("LABEL", "Play an entrant again, with its new code.", (), True, recorded=False),
        ] = (),
        withdraw: Annotated[
            str | Sequence[str],
            Flag("LABEL", "Take an entrant off the leaderboard.", (), True, recorded=False),
        ] = (),
        scheduler: Annotated[
            str | None, Flag("ADDRESS", "Run the cells on this Dask cluster.", recorded=False)
        ] = None,
        debug: Annotated[
            bool, Flag("", "Play in this process, where breakpoint() and print work.")
        ] = False,
        quiet: Annotated[bool, Flag("", "Show no progress.", recorded=False)] = False,
    ) -> None:
        given = dict(locals())
        self.mdps = find_mdps(_listed(what), **read_terms(given))
        self.entries = Entries()
        _path("load", load)
        self.agents = [self._agent(agent, load, frozen) for agent in _listed(agents)]
        if folder := _path("entries", entries):
            self.agents += self.entries.in_folder(
                folder, {one.label or one.target.text for one in self.agents}
            )
        self.replace, self.withdraw = (
            [normalised_label(str(label)) for label in _listed(labels)]
            for labels in (replace, withdraw)
        )
        if not self.mdps:
            raise PolyglueError("a run needs an MDP or suite; see `polyglue list`")
        if not (self.agents or self.withdraw or folder):
            self.agents = [self._agent("auto", load, frozen)]
        for agent in self.agents:
            if agent.frozen and not agent.load:
                name = agent.label or agent.target.text
                raise PolyglueError(f"{name} would be frozen before it has learned; --load it too")
        self.settings = _sweep(settings or {})
        self.seeds = checked_seeds(seeds)
        self.transport: str = convert("transport", transport, Literal["socket", "direct"])
        self.jobs = _cores() if jobs is None else parse_count("jobs", jobs, high=MAX_JOBS)
        self.out = _path("out", out)
        if (self.replace or self.withdraw) and not self.out:
            raise PolyglueError("--replace and --withdraw need the --out that has the results")
        self.timeout = parse_seconds("timeout", timeout)
        self.keep_episodes = parse_count("keep-episodes", keep_episodes)
        self.one_instance: bool = convert("one-instance", one_instance, bool)
        self.save = _path("save", save)
        self.scheduler: str | None = scheduler and convert("scheduler", scheduler, str)
        self.debug: bool = convert("debug", debug, bool)
        if self.debug and self.one_instance:
            raise PolyglueError(
                "--debug gives each cell a fresh instance; leave out --one-instance"
            )
        self.quiet = quiet
        self.folder = os.getcwd()  # against which paths and commands are read
        # It fixes the order of sets. It is read here, since Dask gives its workers another.
        self.hash_seed = os.environ.get("PYTHONHASHSEED") or "0"
        pairs = [f"{key}={_typed(one)}" for key, values in self.settings.items() for one in values]
        self.command = _command(given | {"settings": pairs, "seeds": seeds_text(self.seeds)})

    def _agent(self, given: Any, load: File | None, frozen: bool) -> Entrant:
        if isinstance(given, Labelled):
            return dataclasses.replace(self._agent(given.given, load, frozen), label=given.label)
        if not isinstance(given, str | os.PathLike):
            target = object_target(given, "an agent")
            entrant = Entrant(name_of(given) if target.is_users else "", target)
        elif (text := str(given).strip()).lower() in AGENTS or not is_entry(text):
            return find_agent(text, load, frozen)
        else:  # an entry may be named as an agent is
            entrant = self.entries.one(Path(text).expanduser(), in_place=True)
        return dataclasses.replace(entrant, load=str(load or ""), frozen=frozen)

    def for_cells(self) -> Self:
        """A copy without the lists, which a cell does not need and which may be long."""
        light = copy.copy(self)
        light.mdps, light.agents, light.seeds, light.settings, light.command = [], [], [], {}, ""
        light.entries = Entries()
        return light


_HINTS = typing.get_type_hints(RunConfig.__init__)  # without the flags
_DECLARED = inspect.signature(RunConfig).parameters
SIGNATURE = inspect.Signature([p.replace(annotation=_HINTS[name]) for name, p in _DECLARED.items()])
FLAGS: dict[str, Flag] = {
    name: parameter.annotation.__metadata__[0]
    for name, parameter in _DECLARED.items()
    if name != "what"
}


def flag_names(name: str, flags: dict[str, Flag] = FLAGS) -> tuple[str, ...]:
    """What is typed on the command line for a keyword."""
    return flags[name].names or (f"--{name.replace('_', '-')}",)


def _listed(given: Any) -> list[Any]:
    if isinstance(given, Mapping):
        return [Labelled(str(label), one) for label, one in given.items()]
    is_many = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if is_many else [] if given is None else [given]


def _path(name: str, given: File | None) -> Path | None:
    if not isinstance(given, str | os.PathLike | None):
        raise PolyglueError(f"{name} must be a path, not {given!r:.60}")
    if not given:
        return None
    path = Path(given).expanduser()
    for folder in (path, *path.parents) if name == "out" else path.parents:
        if os.path.isfile(folder):
            raise PolyglueError(f"{name} is {path}, but {folder} is a file and not a folder")
    return path


def _sweep(settings: Mapping[str, Any] | Sequence[str]) -> dict[str, list[Any]]:
    """Each setting's values."""
    sweep: dict[str, list[Any]] = {}
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            values = value if isinstance(value, list) else [value]
            if not values:
                raise PolyglueError(f"the setting {key} has an empty list of values to sweep")
            sweep[str(key)] = [plain(key, one) for one in values]
    else:
        for key, value in (parse_pair(str(pair)) for pair in _listed(settings)):
            sweep.setdefault(key, []).append(value)
    return sweep


def _typed(value: Any) -> str:
    """What to type after `KEY=` to give this value."""
    reads_back = isinstance(value, str) and interpreted(Text(value)) == interpreted(value)
    return value if reads_back else json.dumps(value)


def _word(given: Any) -> str:
    """An object has no form on the command line, and stands there as its name."""
    if isinstance(given, Labelled):
        return f"{given.label}={_word(given.given)}"
    return f"<{name_of(given)}>" if callable(given) else str(given)


def _command(given: dict[str, Any]) -> str:
    words = ["polyglue", "run", *map(_word, _listed(given["what"]))]
    for name, flag in FLAGS.items():
        for value in _listed(given[name]) if flag.recorded else ():
            if str(value) != str(_DECLARED[name].default):
                words += [flag_names(name)[0], _word(value)][: 2 if flag.metavar else 1]
    return shlex.join(words)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
