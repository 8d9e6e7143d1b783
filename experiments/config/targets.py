"""From the names that users type to MDPs and agent targets."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from polyglue.experiments.cells import Entrant, Mdp
from polyglue.experiments.config.parsing import parse_count, parse_pair
from polyglue.experiments.config.suite_file import read_suite
from polyglue.experiments.registry import (
    AGENTS,
    COMMAND_PREFIX,
    DEFAULT_STEPS,
    FAMILIES,
    SUITES,
    mdp_names,
)
from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.settings import convert

_BRACKETS = re.compile(r"(.+?)\[(\s*[\w -]+=.*)\]")
_NAMED = re.compile(r"([^=:\[]+)=(.+)", re.DOTALL)


def find_mdps(names: Iterable[str], steps: object = None, episode_limit: object = 0) -> list[Mdp]:
    """The MDPs of suites, suite files and single names, with any overrides applied."""
    overrides: dict[str, Any] = {} if steps is None else {"steps": parse_count("steps", steps)}
    if limit := parse_count("the episode limit", episode_limit, low=0):
        overrides["episode_limit"] = limit
    found: dict[str, Mdp] = {}
    for name in names:
        for mdp in _expand(name.strip()):
            if found.setdefault(mdp.name, mdp) != mdp:
                raise PolyglueError(f"two different MDPs are named {mdp.name!r}")
    return [replace(mdp, **overrides) for mdp in found.values()]


def _expand(name: str) -> list[Mdp]:
    if name.lower() in SUITES:
        return [_single(member) for member in SUITES[name.lower()]]
    is_file = name.lower().endswith(".toml") or (":" not in name and Path(name).is_file())
    if is_file and not _is_command(name) and not name.endswith(".py"):
        path = Path(name).expanduser()
        return read_suite(path, lambda env: _in_suite(env, path.parent))
    return [_single(name)]


def _in_suite(env: str, folder: Path) -> Mdp:
    """A suite file may also name a whole family, or a Python file beside itself."""
    if family := FAMILIES.get(env.lower()):
        return Mdp(env.lower(), env.lower(), {}, family.steps)
    if (file := source_file(env)) and (folder / file).is_file():
        return replace(_single(f"{folder / file}:{env.rpartition(':')[2]}"), name=env)
    return _single(env, also=FAMILIES)


def _single(name: str, also: Iterable[str] = SUITES) -> Mdp:
    family, _, member = name.partition("/")
    if name.lower() in mdp_names():
        family = family.lower()
        return Mdp(name.lower(), family, {"mdp": member.lower()}, FAMILIES[family].steps)
    if family.lower() == "gym" and member:
        return Mdp(f"gym/{member}", "gym", {"id": member}, DEFAULT_STEPS)
    return Mdp(name, _foreign(name, "MDP or suite", [*also, *mdp_names()]), {}, DEFAULT_STEPS)


def find_agent(text: str, load: str | Path | None = None, frozen: bool = False) -> Entrant:
    """Read `[NAME=]AGENT[KEY=VALUE,...]`. The label is empty unless a NAME was given.

    `load` and `frozen` may stand among the keys too, for this agent alone.
    """
    label, text = "", text.strip()
    whole_file = source_file(text)
    if (named := _NAMED.fullmatch(text)) and not (whole_file and whole_file.is_file()):
        label, text = named[1].strip(), named[2].strip()
    settings = {}
    if not _is_command(text) and (brackets := _BRACKETS.fullmatch(text)):
        text = brackets[1].strip()
        settings = dict(map(parse_pair, re.split(r",(?=\s*[A-Za-z][\w -]*=)", brackets[2])))
    bundled = text.lower().replace("_", "-")
    target = bundled if bundled in AGENTS else _foreign(text, "agent", AGENTS)
    saved = settings.pop("load", str(load or ""))
    frozen = convert("frozen", settings.pop("frozen", frozen), bool)
    return Entrant(label, target, settings, saved, frozen)


def single_entrant(
    text: str, pairs: Iterable[str] | None, load: Path | None = None, frozen: bool = False
) -> Entrant:
    """For the commands that take one agent, and so sweep nothing."""
    entrant = find_agent(text, load, frozen)
    return replace(entrant, settings=dict(map(parse_pair, pairs or ())) | entrant.settings)


def source_file(target: str) -> Path | None:
    """The file of a `file.py:Class` target."""
    path = target.rpartition(":")[0].strip()
    is_file = path.lower().endswith(".py") and not _is_command(target)
    return Path(path).expanduser() if is_file else None


def _is_command(text: str) -> bool:
    return text.lower().startswith(COMMAND_PREFIX)


def _foreign(text: str, kind: str, bundled: Iterable[str]) -> str:
    if _is_command(text):
        if not (command := text[len(COMMAND_PREFIX) :].strip()):
            raise PolyglueError(f"{COMMAND_PREFIX} needs a command after it")
        return COMMAND_PREFIX + command
    if text.lower().endswith(".py"):
        raise PolyglueError(f"name the class as well: {text}:ClassName")
    if ":" not in text:
        raise unknown(kind, text, bundled)
    if (file := source_file(text)) and not file.is_file():
        raise PolyglueError(f"{file} does not exist")
    return text
