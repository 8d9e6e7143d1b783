"""The proving protocol as one compiled loop, for a compiled environment.

It restates the step counting of `Glue` and the checks of `Monitor`; the tests hold them equal.
The agent is compiled too, or in another process. Kernels are called through their addresses, so
they are the machine code that a call from Python runs.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from polyglue.experiments.activity import CALL, INTERRUPTED, STEPS, Activity, Call
from polyglue.experiments.episodes import BATCH, Episodes, curve_edges
from polyglue.experiments.monitor import ActionRules, illegal_action
from rlglue_bridge.compiled import (
    CompiledAgent,
    CompiledEnvironment,
    Floats,
    Ints,
    State,
    frames,
    kernel,
)
from rlglue_bridge.compiled.agent import not_finite
from rlglue_bridge.compiled.binding import (
    Binding,
    agent_end,
    agent_start,
    agent_step,
    bind,
    env_start,
    env_step,
)
from rlglue_bridge.compiled.kernels import entry_point
from rlglue_bridge.compiled.vectors import all_finite
from rlglue_bridge.remote import RemoteAgent
from rlglue_bridge.taskspec import TaskSpec

_FINE, _ILLEGAL_ACTION, _NOT_FINITE, _INTERRUPTED = range(4)


class LoopState(State):
    """What the loop keeps from one batch of episodes to the next."""

    budget: int
    episode_limit: int
    needs_finite: bool  # observations; an agent in another process decides that for itself
    lowest_action: Floats
    highest_action: Floats
    edges: Ints
    curve: Floats
    returns: Floats  # of the latest batch of episodes
    lengths: Ints
    activity: Ints
    batch_size: int = 0
    finished: int = 0
    spent: int = 0
    bin: int = 0
    reward: float = 0.0


@kernel(nogil=True)  # so that another thread can show progress meanwhile
def _play_batch(loop: LoopState, agent: Binding, environment: Binding) -> int:
    observation, action, activity = agent.observation, agent.action, loop.activity
    loop.batch_size = 0
    while loop.spent < loop.budget and loop.batch_size < len(loop.returns):
        limit = min(loop.budget - loop.spent, loop.episode_limit)
        steps, episode_return = 1, 0.0
        loop.spent += 1
        activity[CALL], activity[STEPS] = Call.env_start.value, loop.spent
        env_start(environment)
        if loop.needs_finite and not all_finite(0.0, observation):
            return _NOT_FINITE
        activity[CALL] = Call.agent_start.value
        agent_start(agent)
        while steps < limit:
            if activity[INTERRUPTED]:
                return _INTERRUPTED
            for part in range(len(action)):
                if not loop.lowest_action[part] <= action[part] <= loop.highest_action[part]:
                    return _ILLEGAL_ACTION
            activity[CALL] = Call.env_step.value
            reward, terminal = env_step(environment)
            checked = observation if loop.needs_finite and not terminal else observation[:0]
            if not all_finite(reward, checked):
                loop.reward = reward
                return _NOT_FINITE
            episode_return += reward
            while loop.spent > loop.edges[loop.bin]:
                loop.bin += 1
            loop.curve[loop.bin] += reward
            if terminal:
                loop.finished += 1
                activity[CALL] = Call.agent_end.value
                agent_end(agent, reward)
                break
            steps += 1
            loop.spent += 1
            activity[CALL], activity[STEPS] = Call.agent_step.value, loop.spent
            agent_step(agent, reward)
        loop.returns[loop.batch_size] = episode_return
        loop.lengths[loop.batch_size] = steps
        loop.batch_size += 1
    return _FINE


def load_kernels(is_remote: bool) -> Callable[[LoopState, Binding, Binding], int]:
    """Compile or load the loop, and what an agent in another process needs."""
    if is_remote:
        frames.load_kernels()
    return entry_point(_play_batch, tuple(s._numba_type_ for s in (LoopState, Binding, Binding)))


def spend_compiled(
    agent: CompiledAgent[Any, Any] | RemoteAgent,
    environment: CompiledEnvironment[Any, Any],
    spec: TaskSpec,
    steps: int,
    episode_limit: int,
    episodes: Episodes,
    activity: Activity,
) -> Floats:
    """As `spend_budget`, with an initialised agent and environment. Returns the learning curve."""
    activity.call = Call.none
    (low, high), edges = spec.actions.finite_bounds(), curve_edges(steps)
    loop = LoopState(
        budget=steps,
        episode_limit=episode_limit or steps,
        needs_finite=not isinstance(agent, RemoteAgent),
        lowest_action=low,
        highest_action=high,
        edges=edges,
        curve=np.zeros(len(edges)),
        returns=np.zeros(BATCH),
        lengths=np.zeros(BATCH, dtype=np.int64),
        activity=np.frombuffer(activity.slots, np.int64),
    )
    play_batch = load_kernels(isinstance(agent, RemoteAgent))
    held: contextlib.AbstractContextManager[Any] = contextlib.nullcontext(agent)
    if isinstance(agent, RemoteAgent):
        held = frames.RemoteKernels(agent.connection, spec, ActionRules(spec.actions).check)
    with held as player:
        observation, action = environment.observation.numbers, player.action.numbers
        pair = [
            bind(each.kernels, each.state, observation, action) for each in (player, environment)
        ]
        while loop.spent < loop.budget:
            fault = play_batch(loop, *pair)
            if fault == _INTERRUPTED:
                raise KeyboardInterrupt
            if fault == _NOT_FINITE:
                raise not_finite(loop.reward, observation)
            if fault == _ILLEGAL_ACTION:
                refusal = np.isnan(action).all() and getattr(player, "refusal", None)
                raise refusal or illegal_action(action, low, high)
            episodes.extend(loop.returns[: loop.batch_size], loop.lengths[: loop.batch_size])
    episodes.finished = loop.finished
    return loop.curve
