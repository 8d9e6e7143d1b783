"""The proving protocol as one compiled loop, for any compiled agent and environment.

It restates the step counting of `Glue` and the checks of `Monitor`; the tests hold them equal.
The kernels are called through pointers, so they are the machine code that the socket path runs.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import typeof, types

from polyglue.experiments.activity import CALL, STEPS, Activity, Call
from polyglue.experiments.episodes import BATCH, Episodes, curve_edges
from polyglue.experiments.monitor import illegal_action
from rlglue_bridge.compiled import CompiledAgent, CompiledEnvironment, Floats, Ints, State, kernel
from rlglue_bridge.compiled.agent import not_finite
from rlglue_bridge.compiled.kernels import entry_point
from rlglue_bridge.compiled.vectors import all_finite
from rlglue_bridge.taskspec import TaskSpec

_FINE, _ILLEGAL_ACTION, _NOT_FINITE = range(3)


class LoopState(State):
    """What the loop keeps from one batch of episodes to the next."""

    budget: int
    episode_limit: int
    observation: Floats
    action: Floats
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


def _play_batch(
    loop: LoopState,
    agent: Any,
    environment: Any,
    agent_start: Any,
    agent_step: Any,
    agent_end: Any,
    env_start: Any,
    env_step: Any,
) -> int:
    observation, action, activity = loop.observation, loop.action, loop.activity
    loop.batch_size = 0
    while loop.spent < loop.budget and loop.batch_size < len(loop.returns):
        limit = min(loop.budget - loop.spent, loop.episode_limit)
        steps, episode_return = 1, 0.0
        loop.spent += 1
        activity[CALL], activity[STEPS] = Call.env_start.value, loop.spent
        env_start(environment, observation)
        if not all_finite(0.0, observation):
            return _NOT_FINITE
        activity[CALL] = Call.agent_start.value
        agent_start(agent, observation, action)
        while steps < limit:
            for part in range(len(action)):
                if not loop.lowest_action[part] <= action[part] <= loop.highest_action[part]:
                    return _ILLEGAL_ACTION
            activity[CALL] = Call.env_step.value
            reward, terminal = env_step(environment, action, observation)
            if not all_finite(reward, observation[:0] if terminal else observation):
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
            agent_step(agent, reward, observation, action)
        loop.returns[loop.batch_size] = episode_return
        loop.lengths[loop.batch_size] = steps
        loop.batch_size += 1
    return _FINE


@functools.cache
def _loop_for(signature: tuple[Any, ...]) -> Callable[..., int]:
    # Without the GIL, another thread can show progress meanwhile.
    return entry_point(kernel(_play_batch, nogil=True), signature)


def spend_compiled(
    agent: CompiledAgent[Any, Any],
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
        observation=np.zeros(spec.observations.size),
        action=np.zeros(spec.actions.size),
        lowest_action=low,
        highest_action=high,
        edges=edges,
        curve=np.zeros(len(edges)),
        returns=np.zeros(BATCH),
        lengths=np.zeros(BATCH, dtype=np.int64),
        activity=np.frombuffer(activity.slots, np.int64),
    )
    states = (loop, agent.state, environment.state)
    signatures = (
        *agent.kernels.signatures(agent.state),
        *environment.kernels.signatures(environment.state),
    )
    play_batch = _loop_for((*map(typeof, states), *map(types.FunctionType, signatures)))
    while loop.spent < loop.budget:
        fault = play_batch(*states, *agent.kernels, *environment.kernels)
        if fault == _NOT_FINITE:
            raise not_finite(loop.reward, loop.observation)
        if fault == _ILLEGAL_ACTION:
            raise illegal_action(loop.action, loop.lowest_action, loop.highest_action)
        episodes.extend(loop.returns[: loop.batch_size], loop.lengths[: loop.batch_size])
    episodes.finished = loop.finished
    return loop.curve
