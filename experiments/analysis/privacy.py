"""Results with the private parts taken out: paths, command lines, definitions and messages.

A name that a user chose is kept. One that polyglue made from what they typed is cut down.
"""

import builtins
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from polyglue.experiments.analysis.merging import Merged
from polyglue.experiments.cells import Mdp
from polyglue.experiments.registry import AGENTS

HIDDEN = "..."
_COMMAND = re.compile(r"cmd:.*", re.DOTALL | re.IGNORECASE)
_CODE = re.compile(r"(?:.*[/\\])?(?P<file>[^/\\]*\.py):.*|(?:\w+\.)*(?P<module>\w+):[\w.]+", re.I)
_FRESH = re.compile(r"polyathlon/fresh\d+", re.IGNORECASE)  # the number generates the task
_PATH = re.compile(r"[/\\~]|\.(?![eE][-+]?\d)[^\W\d]")


def public_names(merged: Merged) -> tuple[dict[str, str], dict[str, str]]:
    """What each entrant and each MDP is called in public. Names that would clash are numbered."""
    agents = {
        label: _entrant_name(merged.first_labels.get(label, label), definition)
        for label, definition in merged.agents.items()
    }
    return _numbered(agents), _numbered({name: _mdp_name(mdp) for name, mdp in merged.mdps.items()})


def redacted(merged: Merged) -> Merged:
    """A copy under public names. Tasks' definitions stay in it, for scoring: never show those."""
    agents, mdps = public_names(merged)
    targets = (definition.get("target", "") for definition in merged.agents.values())
    public_targets = _numbered({target: _code_name(target) for target in targets})
    copy = Merged(versions=merged.versions)
    for label, definition in merged.agents.items():
        settings = dict(definition["settings"])
        for key, value in settings.items():
            # Text for a user's agent may be anything, such as a key, unless its label shows it.
            is_known = definition.get("target") in AGENTS or f"{key}={value}" in agents[label]
            if _has_text(value) and (not is_known or _PATH.search(str(value))):
                settings[key] = HIDDEN
        target = public_targets[definition.get("target", "")]
        copy.agents[agents[label]] = {"target": target, "settings": settings}
    copy.mdps = {mdps[name]: mdp for name, mdp in merged.mdps.items()}
    for (agent, mdp, seed), (folder, cell) in merged.stored.items():
        cell = replace(cell, error=_error_type(cell.error)) if cell.error else cell
        copy.stored[agents[agent], mdps[mdp], seed] = folder, cell
    copy.planned = {(agents[a], mdps[mdp]): seeds for (a, mdp), seeds in merged.planned.items()}
    copy.relabelled = [
        f"{agents[label]} came under another entrant's name, with other code, settings or results."
        for label in merged.first_labels
    ]
    return copy


def _entrant_name(label: str, definition: Mapping[str, Any]) -> str:
    target = definition.get("target", "")
    head, bracket, pairs = label.partition("[")
    if target and label.startswith(target) and label[len(target) :][:1] in ("", "["):
        head, bracket, pairs = _code_name(target), *label[len(target) :].partition("[")[1:]
    elif _COMMAND.match(label):
        return _code_name(label)
    elif ".py:" in head.lower():
        head = _code_name(head)
    if not pairs.endswith("]"):
        return head + bracket + pairs
    shown = []
    for pair in re.split(r",(?=[\w-]+=)", pairs[:-1]):
        key, equals, value = pair.partition("=")
        shown.append(
            f"{key}={HIDDEN}" if equals and (key == "load" or _PATH.search(value)) else pair
        )
    return f"{head}[{','.join(shown)}]"


def _code_name(target: str) -> str:
    """`agent.py:Mine` for a file in any folder, and likewise for a module in any package."""
    if _COMMAND.match(target):
        return "program"
    if code := _CODE.fullmatch(target):
        return f"{code['file'] or code['module']}:{target.rpartition(':')[2]}"
    return target


def _mdp_name(mdp: Mdp) -> str:
    name, target = mdp.name, mdp.target.text
    if _FRESH.fullmatch(name):
        return "fresh task"
    if target == "shell":
        return name.partition("[")[0]
    if name == f"gym/{mdp.settings.get('id')}":
        return f"gym/{name.removeprefix('gym/').rpartition(':')[2]}"
    if _COMMAND.match(name):
        return "program"
    is_code = ".py:" in name.lower() or (name == target and ":" in name)
    return name.rpartition(":")[2] if is_code else name


def _has_text(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_has_text, value))
    return not isinstance(value, int | float | None)


def _error_type(error: str) -> str:
    """A message may quote anything, but the name of a built-in exception gives nothing away."""
    return next((name for name in re.findall(r"\w+Error\b", error) if name in vars(builtins)), "")


def _numbered(names: dict[str, str]) -> dict[str, str]:
    uses, taken = Counter(names.values()), set(names.values())
    last: dict[str, int] = defaultdict(int)
    for private, public in names.items():
        if uses[public] > 1 and public != private:
            while names[private] in taken:
                last[public] += 1
                names[private] = f"{public} ({last[public]})"
            taken.add(names[private])
    return names
