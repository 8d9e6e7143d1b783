"""Checks made in a worker before a run starts, so that bad input costs no time."""

import dataclasses
from typing import Any

from polyglue.experiments.cells import Entrant, Mdp
from polyglue.experiments.config.loading import (
    construct,
    make_environment,
    prepare_agent,
    setting_names,
)
from polyglue.experiments.config.suite_file import MDP_KEYS
from polyglue.experiments.registry import COMMAND_PREFIX
from rlglue_bridge.errors import PolyglueError, unknown


def check_settings(mdp: Mdp) -> None:
    known = setting_names(mdp.target)
    for key in mdp.settings:
        if known is not None and key not in known:
            raise unknown("key", key, (*known, *MDP_KEYS))


def vet_mdp(mdp: Mdp) -> str | None:
    """Check an MDP's settings. Returns its task spec, unless it is a program of its own."""
    try:
        check_settings(mdp)
        if mdp.target.startswith(COMMAND_PREFIX):
            return None
        environment = make_environment(mdp)
        if not isinstance(task_spec := getattr(environment, "task_spec", None), str):
            task_spec = environment.env_init() or ""
            environment.env_cleanup()
        return task_spec
    except PolyglueError as error:
        raise PolyglueError(f"{mdp.name}: {error}") from None


def vet_entrant(entrant: Entrant, task_specs: dict[str, str]) -> dict[str, Any]:
    """Check a bundled agent against the MDPs' task specs. Returns all of its settings."""
    try:
        agent = construct(entrant.target, entrant.settings)
        prepare_agent(agent, entrant)
    except PolyglueError as error:
        raise PolyglueError(f"{entrant.target}: {error}") from None
    for name, task_spec in task_specs.items():
        try:
            agent.check_task(task_spec)
        except PolyglueError as error:
            raise PolyglueError(f"{entrant.target} cannot handle {name}: {error}") from None
    return dataclasses.asdict(agent.settings)
