"""From the names that users type to MDPs and entrants. A target's kind is decided here alone."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from polyglue.experiments import registry
from polyglue.experiments.cells import Entrant, Kind, Mdp, Target
from polyglue.experiments.config.objects import name_of, object_target, registered_task
from polyglue.experiments.config.parsing import parse_pair
from polyglue.experiments.config.sources import import_roots
from polyglue.experiments.config.suite_file import read_suite, read_terms
from polyglue.experiments.registry import AGENTS, DEFAULT_STEPS, FAMILIES, GYMNASIUM, SUITES
from rlglue_bridge.errors import PolyglueError, unknown
from rlglue_bridge.settings import convert, setting_name

_COMMAND = re.compile(r"cmd:\s*(.*)", re.IGNORECASE | re.DOTALL)
_BRACKETS = re.compile(r"(.+?)\[(\s*[\w -]+=.*)\]")
_LABELLED = re.compile(r"([^=:\[]+)=(.+)", re.DOTALL)


class Labelled(NamedTuple):
    """An agent or a task from a dict, with its key."""

    label: str
    given: Any


def find_mdps(tasks: Iterable[Any], **overrides: object) -> list[Mdp]:
    """The MDPs of suites, suite files, names and classes. `overrides` are such as `steps`."""
    found: dict[str, Mdp] = {}
    for mdp in (mdp for task in tasks for mdp in _expand(task)):
        if found.setdefault(mdp.name, mdp) != mdp:
            raise PolyglueError(f"two different MDPs are named {mdp.name!r}")
    terms = {key: value for key, value in read_terms(overrides).items() if value}
    return [replace(mdp, **terms) for mdp in found.values()]


def _expand(task: Any) -> list[Mdp]:
    if isinstance(task, Labelled):
        mdp, *others = _expand(task.given)
        if others:
            raise PolyglueError(f"the name {task.label!r} is for one MDP, and not for a suite")
        return [replace(mdp, name=task.label)]
    if not isinstance(task, str | os.PathLike):
        return [Mdp(name_of(task), object_target(task, "a task"), {}, DEFAULT_STEPS)]
    name = str(task).strip()
    if members := registry.expand(name.lower()):
        return [_bundled(member) for member in members]
    is_file = name.lower().endswith(".toml") or (":" not in name and os.path.isfile(name))
    if is_file and not _COMMAND.match(name) and not name.endswith(".py"):
        path = Path(name).expanduser()
        return read_suite(path, lambda env: _in_suite(env, path.parent))
    return [_other(name, SUITES)]


def _in_suite(env: str, folder: Path) -> Mdp:
    """A suite file may also name a whole family, or a Python file beside itself."""
    name = env.lower()
    members = [name] if name in FAMILIES else registry.expand(name)
    if len(members) > 1:
        raise PolyglueError(f"{env} is {len(members):,} MDPs; give each an [[mdp]] of its own")
    if members:
        return _bundled(members[0])
    return _other(env, FAMILIES, folder)


def _bundled(name: str) -> Mdp:
    family, _, member = name.partition("/")
    settings = {"mdp": member} if member else {}
    return Mdp(name, Target(family, Kind.BUNDLED), settings, FAMILIES[family].steps)


def _other(name: str, suggestions: Iterable[str], folder: Path = Path()) -> Mdp:
    family, _, task = name.partition("/")
    if family.lower() == GYMNASIUM and task:
        if maker := registered_task(task):
            return Mdp(f"{GYMNASIUM}/{task}", object_target(maker, "a task"), {}, DEFAULT_STEPS)
        module = task.rpartition(":")[0]
        kind = Kind.PYTHON if module else Kind.GYMNASIUM
        target = Target(GYMNASIUM, kind, module=module, roots=import_roots(os.curdir))
        return Mdp(f"{GYMNASIUM}/{task}", target, {"id": task}, DEFAULT_STEPS)
    known = [*suggestions, *registry.mdp_names(), f"{registry.FRESH}1"]
    return Mdp(name, users_target(name, "MDP or suite", known, folder), {}, DEFAULT_STEPS)


def find_agent(
    text: str, load: str | Path | None = None, frozen: bool = False, pairs: Iterable[str] = ()
) -> Entrant:
    """Read `[LABEL=]AGENT[KEY=VALUE,...]`. The label is empty unless one was given.

    `load` and `frozen` may stand among the keys too. The keys win over the `KEY=VALUE` `pairs`.
    """
    label, text, pairs = "", text.strip(), list(pairs)
    if (named := _LABELLED.fullmatch(text)) and not os.path.isfile(text.rpartition(":")[0]):
        label, text = named[1].strip(), named[2].strip()
    if not _COMMAND.match(text) and (brackets := _BRACKETS.fullmatch(text)):
        text = brackets[1].strip()
        pairs += re.split(r",(?=\s*[A-Za-z][\w -]*=)", brackets[2])
    name = text.lower().replace("_", "-")
    target = Target(name, Kind.BUNDLED) if name in AGENTS else users_target(text, "agent", AGENTS)
    settings = dict(map(parse_pair, pairs))
    own = {
        setting_name(key): settings.pop(key)
        for key in list(settings)
        if setting_name(key) in ("load", "frozen")
    }
    frozen = convert("frozen", own.get("frozen", frozen), bool)
    return Entrant(label, target, settings, str(own.get("load", load or "")), frozen)


def users_target(text: str, noun: str, known: Iterable[str], folder: Path = Path()) -> Target:
    """Read `cmd:COMMAND`, `FILE.py:Class` or `module:Class`. A file may lie in `folder`."""
    if command := _COMMAND.fullmatch(text):
        if not command[1]:
            raise PolyglueError("cmd: needs a command after it")
        return Target(f"cmd:{command[1]}", Kind.COMMAND, command=command[1])
    if text.lower().endswith(".py"):
        raise PolyglueError(f"name the class as well: {text}:ClassName")
    if ":" not in text:
        raise unknown(noun, text, known)
    where, _, attribute = (part.strip() for part in text.rpartition(":"))
    if not where.lower().endswith(".py"):
        return Target(
            text, Kind.PYTHON, module=where, attribute=attribute, roots=import_roots(os.curdir)
        )
    file = Path(where).expanduser()
    file = (folder / file if (folder / file).is_file() else file).resolve()
    if not file.is_file():
        raise PolyglueError(f"{where} does not exist")
    roots = import_roots(str(file.parent), os.curdir)
    return Target(text, Kind.PYTHON, file=str(file), attribute=attribute, roots=roots)
