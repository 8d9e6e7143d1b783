"""The 2009 proving protocol: init, a budget of steps spent in episodes, cleanup."""

import dataclasses
import math
from typing import Any, Protocol

import numpy as np

from polyglue.experiments.activity import Activity, Call
from polyglue.experiments.cells import CellResult
from polyglue.experiments.episodes import BATCH, KEPT_EPISODES, Episodes, Outcome
from polyglue.experiments.monitor import Monitor
from rlglue_bridge import Agent, Environment, parse_task_spec
from rlglue_bridge.adapters import adopt_agent, adopt_environment
from rlglue_bridge.errors import IllegalObservation, PeerError
from rlglue_bridge.glue import Glue


class Core(Protocol):
    """What the protocol asks of a core, here or across a socket."""

    def RL_episode(self, limit: int, /) -> bool: ...
    def RL_num_steps(self) -> int: ...
    def RL_return(self) -> float: ...


def derive_seeds(seed: int, mdp: str) -> tuple[int, int]:
    """The agent's seed and the environment's. They have 31 bits, to fit a C or Java int."""
    sequence = np.random.SeedSequence(seed, spawn_key=tuple(mdp.encode()))
    agent_seed, environment_seed = sequence.generate_state(2) >> 1
    return int(agent_seed), int(environment_seed)


def spend_budget(core: Core, steps: int, episode_limit: int, episodes: Episodes) -> None:
    """Play episodes until `steps` are spent, and add them to `episodes`."""
    returns, lengths = [], []
    while steps > 0:
        episodes.finished += core.RL_episode(min(steps, episode_limit or steps))
        if (length := core.RL_num_steps()) < 1:
            raise PeerError(f"the core counted {length} steps in an episode")
        if not math.isfinite(earned := core.RL_return()):
            raise IllegalObservation(f"the rewards of an episode add up to {earned}")
        returns.append(earned)
        lengths.append(length)
        steps -= length
        if len(returns) == BATCH or steps <= 0:
            episodes.extend(np.array(returns), np.array(lengths))
            returns, lengths = [], []


def prove(
    agent: Agent,
    environment: Environment,
    steps: int,
    seed: int = 0,
    mdp: str = "",
    *,
    episode_limit: int = 0,
    kept_episodes: int = KEPT_EPISODES,
    activity: Activity | None = None,
) -> Outcome:
    """Run one agent on one MDP. Their seeds are derived from `seed` and the name `mdp`."""
    activity = activity or Activity()
    monitor = Monitor(adopt_environment(environment), steps, activity)
    glue = Glue(adopt_agent(agent), monitor)
    agent_seed, environment_seed = derive_seeds(seed, mdp)
    activity.call = Call.env_seed
    glue.RL_env_message(f"seed {environment_seed}")
    activity.call = Call.agent_seed
    glue.RL_agent_message(f"seed {agent_seed}")
    task_spec = glue.RL_init()
    episode_limit = episode_limit or monitor.episode_limit
    episodes = Episodes(steps, kept_episodes)
    if runs_on_kernels(agent) and runs_on_kernels(environment):
        from polyglue.experiments.compiled_loop import spend_compiled

        budget = (parse_task_spec(task_spec), steps, episode_limit, episodes, activity)
        curve = spend_compiled(agent, environment, *budget)  # type: ignore[arg-type]
    else:
        spend_budget(glue, steps, episode_limit, episodes)
        curve = np.array(monitor.curve)
    activity.call = Call.env_message
    report = as_columns(monitor.report(), "env")
    glue.RL_cleanup()
    return Outcome(episodes, curve, report)


def as_columns(report: dict[str, float], owner: str) -> dict[str, float]:
    """A `report()`, under names that no column of the results has."""
    taken = {field.name for field in dataclasses.fields(CellResult)}
    return {f"{owner}_{k}" if k in taken else str(k): float(value) for k, value in report.items()}


def runs_on_kernels(component: Any) -> bool:
    """Whether kernels are all there is to an instance's or a class's steps: none is overridden."""
    if not hasattr(component, "new_generator"):  # which spares plain Python an import of numba
        return False
    from rlglue_bridge.compiled import CompiledAgent, CompiledEnvironment

    def is_inherited(base: type, name: str) -> bool:
        method = getattr(component, name, None)
        return getattr(method, "__func__", method) is getattr(base, name)

    return all(
        is_inherited(CompiledAgent, name) for name in ("agent_start", "agent_step", "agent_end")
    ) or all(is_inherited(CompiledEnvironment, name) for name in ("env_start", "env_step"))
