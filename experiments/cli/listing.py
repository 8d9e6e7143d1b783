"""`polyglue list`: the bundled names, and the settings behind one of them."""

import dataclasses
import inspect
import itertools
import math
import re
import textwrap
import typing
from collections.abc import Iterator
from typing import Any

from polyglue.experiments.registry import (
    AGENTS,
    FAMILIES,
    FRESH,
    SUITES,
    bundled_class,
    expand,
    mdp_names,
)
from rlglue_bridge.errors import unknown


def overview() -> Iterator[str]:
    """The lines that name everything bundled."""
    yield "Agents"
    yield from (f"  {name:<21} {agent.summary}" for name, agent in AGENTS.items())
    yield "  Your own: FILE.py:Class, package.module:Class or cmd:COMMAND"
    yield "\nSuites"
    yield from (f"  {name:<21} {_span(members)}" for name, members in SUITES.items())
    yield f"  {FRESH + 'A-B':<21} the fresh tasks numbered A to B"
    yield "  Your own: FILE.toml"
    yield "\nMDPs"
    for name, family in FAMILIES.items():
        for _, members in itertools.groupby(family.mdps, lambda mdp: re.sub(r"\d+", "", mdp)):
            span = _span([f"{name}/{member}" for member in members])
            yield f"  {span:<47} {family.steps:>9,} steps"
        if FRESH.startswith(name):
            yield f"  {FRESH + 'N, for any N below 2^63':<47} {family.steps:>9,} steps"
    yield "  Your own: gym/ID, FILE.py:Class, package.module:Class or cmd:COMMAND"
    yield "\n`polyglue list NAME` shows settings, or what a Polyathlon task is."


def _span(names: list[str]) -> str:
    return f"{names[0]} to {names[-1]}" if names[1:] else names[0]


def details(name: str) -> Iterator[str]:
    """A suite's MDPs, what a Polyathlon task is, or the settings of an agent or environment."""
    name = name.strip().lower()
    if name in SUITES:
        yield from SUITES[name]
        return
    if name.startswith("polyathlon/") and (members := expand(name)):
        for member in members:
            yield from _polyathlon_task(member)
        if name.startswith(FRESH):
            return
    if name not in (known := [*AGENTS, *FAMILIES, *SUITES, "gym", *mdp_names()]):
        raise unknown("name", name, known)
    cls = bundled_class(name.partition("/")[0])
    yield f"{name}: {(inspect.getdoc(cls) or '').partition(chr(10))[0]}\n"
    fields, hints = dataclasses.fields(cls.settings_type), typing.get_type_hints(cls.settings_type)
    if not fields:
        yield "It has no settings."
    for field in fields:
        default = name.partition("/")[2] if field.name == "mdp" and "/" in name else field.default
        shown = "auto" if default is None else str(default).lower()
        yield f"{field.name} = {shown}{_allowed(field, hints[field.name])}"
        yield textwrap.indent(textwrap.fill(field.metadata.get("doc", ""), 92), "    ")


def _polyathlon_task(name: str) -> Iterator[str]:
    from polyglue.environments.polyathlon_tasks.description import describe
    from polyglue.environments.polyathlon_tasks.settings import named_task
    from polyglue.experiments.yardsticks import task_yardstick

    task = named_task(name.partition("/")[2])
    yield name
    yield from (f"  {heading:<10} {text}" for heading, text in describe(task))
    if ends := task_yardstick(task):
        yield f"  {'Yardstick':<10} random {ends.random:.6g} and best {ends.best:.6g} a step\n"


def _allowed(field: dataclasses.Field[Any], hint: Any) -> str:
    for kind in (hint, *typing.get_args(hint)):
        if typing.get_origin(kind) is typing.Literal and len(typing.get_args(kind)) < 12:
            return f"   ({', '.join(map(str, typing.get_args(kind)))})"
    low, high = field.metadata.get("low", -math.inf), field.metadata.get("high", math.inf)
    if math.isfinite(low):
        return f"   ({low:,} to {high:,})" if math.isfinite(high) else f"   ({low:,} or more)"
    return ""
