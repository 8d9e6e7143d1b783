"""The 2009 proving protocol: init, a budget of steps spent in episodes, cleanup."""

import dataclasses
import math
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, Protocol

import numpy as np

from polyglue.experiments.activity import Activity, Call
from polyglue.experiments.cells import MEAN_RETURN, CellResult
from polyglue.experiments.episodes import BATCH, KEPT_EPISODES, Episodes, Outcome
from polyglue.experiments.monitor import Monitor
from rlglue_bridge import Agent, Environment, parse_task_spec
from rlglue_bridge.adapters import adopt_agent, adopt_environment
from rlglue_bridge.errors import IllegalObservation, PeerError, PolyglueError, notify, one_line
from rlglue_bridge.glue import Glue
from rlglue_bridge.remote import RemoteAgent

LONGEST_EVALUATION = 10_000  # transitions in a frozen episode, where the task sets no limit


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
    evaluate: int = 0,
    activity: Activity | None = None,
    unseeded: Collection[str] = (),
    on_bin: Callable[[], object] | None = None,
) -> Outcome:
    """Run one agent on one MDP. Their seeds are derived from `seed` and the name `mdp`.

    `evaluate` frozen episodes follow the budget, and leave the agent frozen. The roles in
    `unseeded` get no `seed` message. `on_bin` is called after each hundredth of the budget.
    """
    activity = activity or Activity()
    monitor = Monitor(adopt_environment(environment), steps, activity, on_bin)
    glue = Glue(adopt_agent(agent), monitor)

    def send_seed(call: Call, number: int) -> None:
        if call.role not in unseeded:
            activity.call = call
            offer_seed(
                glue.RL_env_message if call is Call.env_seed else glue.RL_agent_message, number
            )

    agent_seed, environment_seed = derive_seeds(seed, mdp)
    send_seed(Call.env_seed, environment_seed)
    send_seed(Call.agent_seed, agent_seed)
    task_spec = glue.RL_init()
    episode_limit = episode_limit or monitor.episode_limit
    episodes = Episodes(steps, kept_episodes)
    if _suits_compiled_loop(agent, environment) and not on_bin:
        from polyglue.experiments.compiled_loop import spend_compiled

        budget = (parse_task_spec(task_spec), steps, episode_limit, episodes, activity)
        curve = spend_compiled(agent, environment, *budget)  # type: ignore[arg-type]
    else:
        spend_budget(glue, steps, episode_limit, episodes)
        monitor.close_bins(steps + 1)
        curve = np.array(monitor.curve[:-1])
    activity.call = Call.env_message
    outcome = Outcome(episodes, curve, as_columns(monitor.report(), "env"))
    activity.call, start = Call.agent_message, time.perf_counter()
    if evaluate and glue.RL_agent_message("freeze") == "ok":
        # With no new init, at which a task may draw a new maze or new arms.
        send_seed(Call.env_seed, derive_seeds(environment_seed, "evaluation")[1])
        outcome.final_return = math.fsum(episode_returns(glue, evaluate, episode_limit)) / evaluate
        outcome.evaluation_seconds = time.perf_counter() - start
    glue.RL_cleanup()
    outcome.environment_seconds = monitor.seconds
    return outcome


def episode_returns(core: Core, count: int, episode_limit: int) -> Iterator[float]:
    """Play episodes outside any budget. A policy may never end one, so each has a limit."""
    for _ in range(count):
        core.RL_episode(episode_limit or LONGEST_EVALUATION + 1)
        yield core.RL_return()


def offer_seed(send: Callable[[str], object], seed: int) -> None:
    """Send `seed N`. The 2009 driver sent no such message, so a program may well raise on it."""
    try:
        send(f"seed {seed}")
    except PolyglueError:
        raise
    except Exception as error:
        notify(f"playing on unseeded, since the `seed` message raised {one_line(error)}")


def instruct(agent: Agent, message: str) -> None:
    """Send a message that must be answered `ok`."""
    reply = agent.agent_message(message) or ""
    if reply.startswith("error: "):
        raise PolyglueError(reply.removeprefix("error: "))
    if reply != "ok":
        raise PolyglueError(f"the agent answered {message!r} with {reply[:80]!r}, not 'ok'")


def agent_report(agent: Any) -> dict[str, float]:
    """The numbers in an agent's `report()`. That name may mean something else to it."""
    try:
        items = dict(agent.report()).items()
    except Exception as error:
        notify(f"the agent's report() gave no dict of numbers: {one_line(error)}")
        return {}
    numbers = ((name, value) for name, value in items if not getattr(value, "ndim", 0))
    return {str(name): float(value) for name, value in numbers if hasattr(value, "__float__")}


def as_columns(report: dict[str, float], owner: str) -> dict[str, float]:
    """A `report()`, under names that no column of the results has."""
    taken = {field.name for field in dataclasses.fields(CellResult)} | {"score", MEAN_RETURN}
    return {f"{owner}_{k}" if k in taken else str(k): float(value) for k, value in report.items()}


def _suits_compiled_loop(agent: Any, environment: Any) -> bool:
    if not runs_on_kernels(environment):
        return False
    from rlglue_bridge.compiled.frames import suits_kernels

    return suits_kernels(environment.spec) if type(agent) is RemoteAgent else runs_on_kernels(agent)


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
