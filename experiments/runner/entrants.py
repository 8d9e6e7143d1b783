"""From `--agent` and `--set` to labelled entrants, checked against the MDPs."""

import contextlib
import hashlib
import itertools
import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from polyglue.experiments.cells import Conditions, Entrant, Mdp
from polyglue.experiments.config.parsing import MAX_CELLS
from polyglue.experiments.config.targets import source_file
from polyglue.experiments.registry import AGENTS, FAMILIES
from polyglue.experiments.runner.pool import Crew, guest_in
from polyglue.experiments.runner.supervisor import WorkerLost
from rlglue_bridge import parse_task_spec
from rlglue_bridge.errors import PolyglueError, TaskSpecError, notify, unknown
from rlglue_bridge.taskspec import STANDARD_VERSION

Sweep = dict[str, list[str]]  # each setting's values
_BROKEN = object()


def enter(
    agents: Sequence[Entrant], sweep: Sweep, mdps: Sequence[Mdp], crew: Crew
) -> list[tuple[Entrant, dict[str, Any]]]:
    """Each entrant, with the definition that the manifest keeps of it."""
    task_specs: dict[str, str] = {}  # each distinct one, and the first MDP that has it
    for mdp in mdps:
        task_spec = _ask(crew, "vet_mdp", mdp.target, "environment", mdp=asdict(mdp))
        if isinstance(task_spec, str) and task_spec not in task_specs:
            task_specs[task_spec] = mdp.name
            _warn_if_malformed(task_spec, mdp.name)
    by_name = {name: task_spec for task_spec, name in task_specs.items()}
    entered: dict[str, tuple[Entrant, dict[str, Any]]] = {}
    for entrant in _variants(agents, sweep, crew):
        settings = entrant.settings
        if entrant.target in AGENTS:
            job = {"entrant": asdict(entrant), "task_specs": by_name}
            settings = _ask(crew, "vet_entrant", entrant.target, "agent", **job)
        entrant = replace(entrant, label=entrant.label + _suffix(entrant, settings, sweep))
        definition = {
            "target": entrant.target,
            "settings": settings,
            "frozen": entrant.frozen,
            "source file": fingerprint(source_file(entrant.target)),
            "saved agent": fingerprint(Path(entrant.load).expanduser() if entrant.load else None),
        }
        if entered.setdefault(entrant.label, (entrant, definition))[1] != definition:
            raise PolyglueError(f"two different agents are named {entrant.label!r}")
    return list(entered.values())


def vetted(agent: Entrant, mdps: Sequence[Mdp], timeout: float) -> Entrant:
    """`enter`, for a command that has one agent and no workers of its own."""
    crew = Crew(Conditions("socket", timeout, kept_episodes=1, folder=os.getcwd()))
    try:
        return enter([agent], {}, mdps, crew)[0][0]
    finally:
        crew.dismiss()


def _warn_if_malformed(task_spec: str, mdp: str) -> None:
    """Any text is legal as a task spec, but one that claims the standard version means to parse."""
    try:
        parse_task_spec(task_spec)
    except TaskSpecError as error:
        if STANDARD_VERSION in task_spec:
            notify(f"{mdp}: {error}, so actions there will go unchecked")


def _variants(agents: Sequence[Entrant], sweep: Sweep, crew: Crew) -> Iterator[Entrant]:
    """A setting goes to each agent that has it. Several values make several entrants."""
    if math.prod(map(len, sweep.values())) > MAX_CELLS:
        raise PolyglueError(f"these settings make more than {MAX_CELLS:,} combinations")
    known = [
        _ask(crew, "setting_names", agent.target, "agent", target=agent.target) for agent in agents
    ]
    loaded = [own for own in known if own is not _BROKEN]
    if loaded and None not in loaded:  # None: that agent takes any keyword
        names = {name for own in loaded for name in own}
        for key in sweep.keys() - names:
            raise unknown("setting", key, sorted(names))
    for agent, own in zip(agents, known, strict=True):
        own = None if own is _BROKEN else own
        if own is not None:
            for key in agent.settings.keys() - own:
                raise unknown(f"{agent.target} setting", key, own)
        keys = [key for key in sweep if (own is None or key in own) and key not in agent.settings]
        for values in itertools.product(*(sweep[key] for key in keys)):
            yield replace(agent, settings=agent.settings | dict(zip(keys, values, strict=True)))


def _suffix(entrant: Entrant, settings: dict[str, Any], sweep: Sweep) -> str:
    """What a label still lacks. A name that the user chose needs only the values being swept."""
    if entrant.label:
        shown = {key: settings[key] for key in entrant.settings if len(sweep.get(key, ())) > 1}
    else:
        shown = {key: settings[key] for key in entrant.settings}
        shown |= {key: value for key in ("load", "frozen") if (value := getattr(entrant, key))}
    pairs = (
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in sorted(shown.items())
    )
    return ("" if entrant.label else entrant.target) + (f"[{','.join(pairs)}]" if shown else "")


def _ask(crew: Crew, kind: str, about: str, role: str, **job: Any) -> Any:
    """_BROKEN if a user's code crashes or hangs here: that will fail its own cells alone."""
    is_ours = about in AGENTS or about in FAMILIES
    with crew.borrow(guest_in(about) if role == "agent" else None) as worker:
        try:
            return worker.ask(kind, job, [] if is_ours else [role])
        except WorkerLost as lost:
            if is_ours or about == "gym":
                raise PolyglueError(f"{about} could not be loaded: {lost}") from None
        finally:
            worker.take_log()
    return _BROKEN


def fingerprint(path: Path | None) -> str | None:
    with contextlib.suppress(OSError):
        if path:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None
