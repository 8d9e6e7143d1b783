"""Checks made in a worker before a run starts, so that bad input costs no time."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from polyglue.environments.gymnasium_task import GymnasiumTask
from polyglue.experiments.cells import Entrant, Kind, Mdp
from polyglue.experiments.config.loading import (
    Keywords,
    find_class,
    keywords_of,
    make_agent,
    make_environment,
    prepare_agent,
)
from polyglue.experiments.config.suite_file import MDP_KEYS
from polyglue.experiments.loops.contract import is_loop
from polyglue.experiments.protocol import runs_on_kernels
from rlglue_bridge import Environment, parse_task_spec
from rlglue_bridge.errors import PolyglueError


def validate_mdp(mdp: Mdp) -> Mdp:
    """Check an MDP's settings, and fill in what is known once it has been loaded."""
    try:
        if mdp.target.kind is Kind.COMMAND:
            Keywords().match(mdp.settings)
            return mdp
        keywords = keywords_of(cls := find_class(mdp.target))
        settings = keywords.recorded(keywords.match(mdp.settings, MDP_KEYS))
        mdp = dataclasses.replace(mdp, settings=settings)
        return with_facts(mdp, make_environment(mdp, cls))
    except PolyglueError as error:
        raise PolyglueError(f"{mdp.name}: {error}") from None


def with_facts(mdp: Mdp, environment: Environment) -> Mdp:
    """The MDP with what its environment tells of it."""
    if not isinstance(task_spec := getattr(environment, "task_spec", None), str):
        task_spec = environment.env_init() or ""
        environment.env_cleanup()
    is_gymnasium = isinstance(environment, GymnasiumTask)
    return dataclasses.replace(
        mdp,
        task_spec=task_spec,
        is_compiled=runs_on_kernels(environment),
        by_episode=is_gymnasium and not mdp.is_judged_by_episode,
        own_episode_limit=getattr(environment, "episode_limit", 0),
        spaces=environment.describe_spaces() if isinstance(environment, GymnasiumTask) else None,
    )


def inspect_agent(agent: Entrant) -> tuple[Entrant, Keywords]:
    """Fill in what is known once its class has been loaded, and find the settings that it takes."""
    if agent.target.kind is Kind.COMMAND:
        return agent, Keywords()
    cls = find_class(agent.target)
    agent = dataclasses.replace(agent, is_compiled=runs_on_kernels(cls), is_loop=is_loop(cls))
    return agent, keywords_of(cls)


def validate_bundled(entrant: Entrant, mdps: Sequence[Mdp]) -> tuple[dict[str, Any], list[str]]:
    """Check a bundled agent against the MDPs. Returns all of its settings, and what it says."""
    try:
        agent: Any = make_agent(entrant)
        prepare_agent(agent, entrant)
    except PolyglueError as error:
        raise PolyglueError(f"{entrant.target.text}: {error}") from None
    choices: dict[str, list[str]] = {}
    for mdp in mdps:
        try:
            spec = agent.check_task(mdp.task_spec)
        except PolyglueError as error:
            advice = "" if entrant.load else _advice(mdp)
            raise PolyglueError(
                f"{entrant.target.text} cannot handle {mdp.name}: {error}{advice}"
            ) from None
        if hasattr(agent, "choice") and (name := agent.choice(spec)):
            choices.setdefault(name, []).append(mdp.name)
    notices = [
        f"auto picks {name}" + (f" for {names[0]} and tasks like it" if len(choices) > 1 else "")
        for name, names in choices.items()
    ]
    return dataclasses.asdict(agent.settings), notices


def _advice(mdp: Mdp) -> str:
    """What to add to an agent's refusal: a bundled learner that takes the task, if there is one."""
    from polyglue.agents.auto import pick_learner  # here, since it imports numba

    try:
        return f"; try --agent {pick_learner(parse_task_spec(mdp.task_spec or ''))}"
    except PolyglueError:
        return ""
