"""From a run's agents and settings to labelled entrants, checked against its MDPs."""

import difflib
import functools
import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from polyglue.experiments.activity import Call
from polyglue.experiments.cells import ANY_CLASS, Definition, Entrant, Failure, Kind, Mdp, Target
from polyglue.experiments.config.loading import Keywords
from polyglue.experiments.config.parsing import expand_sweep, interpreted
from polyglue.experiments.config.run_config import RunConfig
from polyglue.experiments.config.sources import file_digest
from polyglue.experiments.config.validation import inspect_agent, validate_bundled, validate_mdp
from polyglue.experiments.runner.backends import threads
from polyglue.experiments.runner.pool import WorkerPool
from polyglue.experiments.runner.provenance import with_sources
from polyglue.experiments.runner.worker.cell_runner import CellRunner
from rlglue_bridge import parse_task_spec
from rlglue_bridge.errors import PolyglueError, TaskSpecError, notify, unknown
from rlglue_bridge.settings import setting_name
from rlglue_bridge.taskspec import STANDARD_VERSION

T = TypeVar("T")
_ALIKE = 0.75  # of difflib's ratio: a key this near to a setting's name is a typo


class LoadedRun(NamedTuple):
    """Who plays what, once everything has been loaded and checked."""

    mdps: list[Mdp]
    entrants: list[Entrant]
    definitions: dict[str, Definition]  # by label


def load_run(config: RunConfig, pool: WorkerPool) -> LoadedRun:
    """Load each MDP and agent in a worker, and refuse the run if its input is wrong."""
    snapshot = functools.cache(with_sources)
    # While an agent is being loaded, it is held to the loosest of the limits.
    limits = replace(
        config.mdps[0],
        cpu_limit=max(mdp.cpu_limit or math.inf for mdp in config.mdps),
        memory_limit=max(mdp.memory_limit or sys.maxsize for mdp in config.mdps),
    )

    def ask(
        target: Target, call: Call, check: Callable[..., T], *of: Any
    ) -> tuple[T | None, Target]:
        """None if a user's code crashes or hangs here: that will fail its own cells alone."""
        users = [call.role] * target.is_users
        result = pool.ask(users, limits, CellRunner.inspect, target, call, check, *of)
        if not isinstance(result, Failure):
            return result[0], with_sources(target, result[1][target]) if result[1] else target
        if (result.is_refusal and target.attribute != ANY_CLASS) or not target.is_users:
            raise PolyglueError(result.error)
        return None, target

    def load_mdp(mdp: Mdp) -> Mdp:
        loaded, target = ask(mdp.target, Call.env_load, validate_mdp, mdp)
        return replace(loaded or mdp, target=target)

    def load_agent(agent: Entrant) -> tuple[Entrant, Keywords | None]:
        found, target = ask(agent.target, Call.agent_load, inspect_agent, agent)
        agent, keywords = found or (agent, None)
        return replace(agent, target=target), keywords

    mdps = [replace(mdp, target=snapshot(mdp.target)) for mdp in config.mdps]
    as_given = [replace(agent, target=snapshot(agent.target)) for agent in config.agents]
    cells = len(as_given) * len(mdps) * len(config.seeds)
    jobs = 1 if config.scheduler or config.debug else max(1, min(config.jobs, cells))
    # Loading a bundled MDP again is a way to have the other workers start meanwhile.
    spare = [mdp for mdp in mdps[:1] if not mdp.target.is_users] * (jobs - len(mdps))
    with threads(jobs, pool) as executor:
        mdps = list(executor.map(load_mdp, mdps + spare))[: len(mdps)]
        agents = list(executor.map(load_agent, as_given))
    by_spec = {mdp.task_spec: mdp for mdp in reversed(mdps) if mdp.task_spec is not None}
    distinct = list(reversed(by_spec.values()))
    for mdp in distinct:
        _warn_if_malformed(mdp)
    loaded = LoadedRun(mdps, [], {})
    for entrant, swept in _variants(agents, config.settings):
        target, shown = entrant.target, entrant.settings
        settings = {key: interpreted(value) for key, value in shown.items()}
        if target.kind is Kind.BUNDLED:
            job = (validate_bundled, entrant, distinct)
            settings, notices = ask(target, Call.agent_load, *job)[0] or ({}, [])
            shown = settings
            for notice in [] if config.quiet else notices:
                notify(notice)
        label = _label(entrant, shown, swept)
        can_remember = target.is_users and not entrant.is_loop
        definition = {
            "target": target.text,
            "settings": settings,
            "code": target.fingerprint,
            "frozen": entrant.frozen,
            "saved agent": file_digest(entrant.load_path) if entrant.load else None,
            "one_instance": config.one_instance and can_remember,
            "debug": config.debug and target.is_users,  # where the task can reach it
        }
        if label not in loaded.definitions:
            loaded.entrants.append(replace(entrant, label=label))
        if loaded.definitions.setdefault(label, definition) != definition:
            raise PolyglueError(f"two different agents are named {label!r}")
    return loaded


def validated(config: RunConfig) -> tuple[Entrant, list[Mdp]]:
    """`load_run`, for a command that has one agent and no workers of its own."""
    with WorkerPool(config) as pool:
        loaded = load_run(config, pool)
    if loaded.entrants[1:]:
        raise PolyglueError("this command takes one value for each setting")
    return loaded.entrants[0], loaded.mdps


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
    unknowable = Keywords(takes_any=True)  # of an agent that did not load
    _refuse_typos(settings, [unknowable if known is None else known for _, known in agents])
    for agent, keywords in agents:
        keywords = unknowable if keywords is None else keywords
        try:
            own = keywords.recorded(keywords.match(agent.settings))
        except PolyglueError as error:
            raise PolyglueError(f"{agent.target.text}: {error}") from None
        sweep: dict[str, list[Any]] = {}
        for key, values in settings.items():
            if keywords.spelt(key) or keywords.takes_any:
                [name] = keywords.recorded(keywords.match({key: None}))
                sweep |= {} if name in own else {name: sweep.get(name, []) + values}
        swept = [key for key, values in sweep.items() if len(values) > 1]
        for chosen in expand_sweep(sweep):
            yield replace(agent, settings=own | chosen), swept


def _refuse_typos(settings: dict[str, Any], loaded: list[Keywords]) -> None:
    """An agent that takes any keyword gets those that are not misspellings of another's."""
    names = sorted({setting_name(name) for keywords in loaded for name in keywords.names})
    for key in settings if loaded else ():
        if setting_name(key) not in names:
            is_typo = difflib.get_close_matches(setting_name(key), names, cutoff=_ALIKE)
            if is_typo or not any(keywords.takes_any for keywords in loaded):
                raise unknown("setting", key, names)


def _label(entrant: Entrant, settings: dict[str, Any], swept: list[str]) -> str:
    """A name that the user chose needs only the values being swept."""
    shown = {key: settings[key] for key in entrant.settings if key in swept or not entrant.label}
    if not entrant.label:
        shown |= {key: value for key in ("load", "frozen") if (value := getattr(entrant, key))}
    spacing = None if entrant.target.is_users else (",", ":")  # as stored labels have it
    pairs = ",".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=spacing)}"
        for key, value in sorted(shown.items())
    )
    return (entrant.label or entrant.target.text) + (f"[{pairs}]" if shown else "")
