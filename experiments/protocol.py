"""The 2009 proving protocol: init, a budget of steps spent in episodes, cleanup."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from polyglue.experiments.cells import CellResult
from polyglue.experiments.episodes import BATCH, KEPT_EPISODES, Episodes, Outcome
from polyglue.experiments.monitor import Referee
from rlglue_bridge import Agent, Environment, parse_task_spec
from rlglue_bridge.errors import IllegalObservation, PeerError
from rlglue_bridge.glue import Glue


class Core(Protocol):
    """What the protocol asks of a core, here or across a socket."""

    def RL_episode(self, limit: int, /) -> bool: ...
    def RL_num_steps(self) -> int: ...
    def RL_return(self) -> float: ...


class Meter(Protocol):
    @property
    def spent(self) -> int: ...


def derive_seeds(seed: int, mdp: str) -> tuple[int, int]:
    """The agent's seed and the environment's. They have 31 bits, to fit a C or Java int."""
    sequence = np.random.SeedSequence(seed, spawn_key=tuple(mdp.encode()))
    agent_seed, environment_seed = sequence.generate_state(2) >> 1
    return int(agent_seed), int(environment_seed)


def spend_budget(core: Core, steps: int, episode_limit: int, episodes: Episodes) -> None:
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
    watch: Callable[[Meter], object] = lambda meter: None,
) -> Outcome:
    """Run one agent on one MDP. `watch` is handed an object that counts the steps spent."""
    referee = Referee(environment, steps)
    glue = Glue(agent, referee)
    agent_seed, environment_seed = derive_seeds(seed, mdp)
    glue.RL_env_message(f"seed {environment_seed}")
    glue.RL_agent_message(f"seed {agent_seed}")
    task_spec = glue.RL_init()
    episode_limit = episode_limit or getattr(environment, "episode_limit", 0)
    episodes = Episodes(kept_episodes)
    if _is_compiled(agent, "agent") and _is_compiled(environment, "env"):
        from polyglue.experiments.compiled_loop import new_ledger, spend_compiled

        ledger = new_ledger(parse_task_spec(task_spec), steps, episode_limit)
        watch(ledger)
        spend_compiled(agent, environment, ledger, episodes)  # type: ignore[arg-type]
        curve = ledger.curve
    else:
        watch(referee)
        spend_budget(glue, steps, episode_limit, episodes)
        curve = np.array(referee.curve)
    report = env_report(environment)
    glue.RL_cleanup()
    return Outcome(episodes, curve, report)


def env_report(environment: Environment) -> dict[str, float]:
    """The environment's own figures, under names that no result column has."""
    figures: dict[str, float] = getattr(environment, "report", dict)()
    taken = {field.name for field in dataclasses.fields(CellResult)}
    return {f"env_{k}" if k in taken else str(k): float(value) for k, value in figures.items()}


def _is_compiled(component: Any, prefix: str) -> bool:
    """Whether kernels are all there is to its steps: a subclass may have overridden them."""
    methods = (getattr(component, f"{prefix}_{name}", None) for name in ("start", "step", "end"))
    return all(
        getattr(method, "__module__", "").startswith("rlglue_bridge.compiled.")
        for method in methods
        if method
    )
