"""From a run's agents and settings to labelled entrants, checked against its MDPs."""

import contextlib
import difflib
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from polyglue.experiments.activity import Call
from polyglue.experiments.cells import Definition, Entrant, Kind, Mdp, Target
from polyglue.experiments.config.loading import Keywords
from polyglue.experiments.config.parsing import expand_sweep
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.config.validation import inspect_agent, validate_bundled, validate_mdp
from polyglue.experiments.runner.backends import threads
from polyglue.experiments.runner.cell_runner import CellRunner, Failure
from polyglue.experiments.runner.pool import WorkerPool
from rlglue_bridge import parse_task_spec
from rlglue_bridge.errors import PolyglueError, TaskSpecError, notify, unknown
from rlglue_bridge.settings import setting_name
from rlglue_bridge.taskspec import STANDARD_VERSION

T = TypeVar("T")
_ALIKE = 0.75  # of difflib's ratio: a key this near to a setting's name is a slip


class Field(NamedTuple):
    """Who plays what, once everything has been loaded and checked."""

    mdps: list[Mdp]
    entrants: list[Entrant]
    definitions: dict[str, Definition]  # by label


def enter(config: RunConfig, pool: WorkerPool) -> Field:
    """Load each MDP and agent in a worker, and refuse the run if the user has made a slip."""

    def load_mdp(mdp: Mdp) -> Mdp:
        return _ask(pool, mdp.target, Call.env_load, validate_mdp, mdp) or mdp

    def load_agent(agent: Entrant) -> tuple[Entrant, Keywords | None]:
        return _ask(pool, agent.target, Call.agent_load, inspect_agent, agent) or (agent, None)

    cells = len(config.agents) * len(config.mdps) * len(config.seeds)
    jobs = 1 if config.scheduler else min(config.jobs, cells)
    # Loading a bundled MDP again is a way to have the other workers start meanwhile.
    spare = [mdp for mdp in config.mdps[:1] if not mdp.target.is_users] * (jobs - len(config.mdps))
    with threads(jobs, pool) as executor:
        mdps = list(executor.map(load_mdp, config.mdps + spare))[: len(config.mdps)]
        agents = list(executor.map(load_agent, config.agents))
    distinct = [*{mdp.task_spec: mdp for mdp in mdps[::-1] if mdp.task_spec is not None}.values()]
    for mdp in distinct:
        _warn_if_malformed(mdp)
    field = Field(mdps, [], {})
    for entrant, swept in _variants(agents, config.settings):
        settings, target = entrant.settings, entrant.target
        if target.kind is Kind.BUNDLED:
            job = (validate_bundled, entrant, distinct[::-1])
            settings = _ask(pool, target, Call.agent_load, *job) or {}
        label = _label(entrant, settings, swept)
        definition = {
            "target": target.text,
            "settings": settings,
            "frozen": entrant.frozen,
            "source file": fingerprint(target.file),
            "saved agent": fingerprint(entrant.load),
        }
        if label not in field.definitions:
            field.entrants.append(replace(entrant, label=label))
        if field.definitions.setdefault(label, definition) != definition:
            raise PolyglueError(f"two different agents are named {label!r}")
    return field


def validated(config: RunConfig) -> tuple[Entrant, list[Mdp]]:
    """`enter`, for a command that has one agent and no workers of its own."""
    with WorkerPool(config) as pool:
        field = enter(config, pool)
    if field.entrants[1:]:
        raise PolyglueError("this command takes one value for each setting")
    return field.entrants[0], field.mdps


def _ask(
    pool: WorkerPool, target: Target, call: Call, check: Callable[..., T], *of: Any
) -> T | None:
    """None if a user's code crashes or hangs here: that will fail its own cells alone."""
    with pool.acquire() as worker:
        users = [call.role] if target.is_users else []
        result: T | Failure = worker.ask(users, CellRunner.inspect, target, call, check, *of)
        worker.take_log()
    if not isinstance(result, Failure):
        return result
    if result.is_refusal or not target.is_users:
        raise PolyglueError(result.error)
    return None


def _warn_if_malformed(mdp: Mdp) -> None:
    """Any text is legal as a task spec, but one that claims the standard version means to parse."""
    try:
        parse_task_spec(task_spec := mdp.task_spec or "")
    except TaskSpecError as error:
        if STANDARD_VERSION in task_spec:
            notify(f"{mdp.name}: {error}, so actions there will go unchecked")


def _variants(
    agents: Sequence[tuple[Entrant, Keywords | None]], settings: dict[str, list[Any]]
) -> Iterator[tuple[Entrant, list[str]]]:
    """Each entrant, and its keys that are swept. A setting goes to each agent that has it."""
    _refuse_slips(settings, [keywords for _, keywords in agents if keywords is not None])
    for agent, keywords in agents:
        keywords = Keywords(takes_any=True) if keywords is None else keywords  # it did not load
        try:
            own = keywords.match(agent.settings)
        except PolyglueError as error:
            raise PolyglueError(f"{agent.target.text}: {error}") from None
        sweep: dict[str, list[Any]] = {}
        for key, values in settings.items():
            if keywords.spelt(key) or keywords.takes_any:
                [name] = keywords.match({key: None})
                sweep |= {} if name in own else {name: sweep.get(name, []) + values}
        swept = [key for key, values in sweep.items() if len(values) > 1]
        for chosen in expand_sweep(sweep):
            yield replace(agent, settings=own | chosen), swept


def _refuse_slips(settings: dict[str, Any], loaded: list[Keywords]) -> None:
    """An agent that takes any keyword gets those that are not misspellings of another's."""
    names = sorted({setting_name(name) for keywords in loaded for name in keywords.names})
    for key in settings if loaded else ():
        if setting_name(key) not in names:
            is_slip = difflib.get_close_matches(setting_name(key), names, cutoff=_ALIKE)
            if is_slip or not any(keywords.takes_any for keywords in loaded):
                raise unknown("setting", key, names)


def _label(entrant: Entrant, settings: dict[str, Any], swept: list[str]) -> str:
    """A name that the user chose needs only the values being swept."""
    shown = {key: settings[key] for key in entrant.settings if key in swept or not entrant.label}
    if not entrant.label:
        shown |= {key: value for key in ("load", "frozen") if (value := getattr(entrant, key))}
    pairs = ",".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in sorted(shown.items())
    )
    return (entrant.label or entrant.target.text) + (f"[{pairs}]" if shown else "")


def fingerprint(path: str) -> str | None:
    """A digest of the file's contents, or None if there is no such file."""
    with contextlib.suppress(OSError), Path(path).expanduser().open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None
