"""The proving protocol as one compiled loop, for any compiled agent and environment.

It restates the step counting of `Glue` and the checks of `Referee`; the tests hold them equal.
The kernels are called through pointers, so they are the machine code that the socket path runs.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import typeof, types

from polyglue.experiments.episodes import BATCH, Episodes, curve_edges
from polyglue.experiments.monitor import illegal_action
from rlglue_bridge.compiled import CompiledAgent, CompiledEnvironment, Floats, Ints, State, kernel
from rlglue_bridge.compiled.agent import not_finite
from rlglue_bridge.compiled.kernels import entry_point
from rlglue_bridge.compiled.vectors import all_finite
from rlglue_bridge.taskspec import TaskSpec

_FINE, _ILLEGAL_ACTION, _NOT_FINITE = range(3)


class Ledger(State):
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
    batch_size: int = 0
    finished: int = 0
    spent: int = 0
    bin: int = 0
    reward: float = 0.0


def _play_batch(
    ledger: Ledger,
    agent: Any,
    environment: Any,
    agent_start: Any,
    agent_step: Any,
    agent_end: Any,
    env_start: Any,
    env_step: Any,
) -> int:
    observation, action = ledger.observation, ledger.action
    ledger.batch_size = 0
    while ledger.spent < ledger.budget and ledger.batch_size < len(ledger.returns):
        limit = min(ledger.budget - ledger.spent, ledger.episode_limit)
        steps, episode_return = 1, 0.0
        ledger.spent += 1
        env_start(environment, observation)
        if not all_finite(0.0, observation):
            return _NOT_FINITE
        agent_start(agent, observation, action)
        while steps < limit:
            for part in range(len(action)):
                if not ledger.lowest_action[part] <= action[part] <= ledger.highest_action[part]:
                    return _ILLEGAL_ACTION
            reward, terminal = env_step(environment, action, observation)
            if not all_finite(reward, observation[:0] if terminal else observation):
                ledger.reward = reward
                return _NOT_FINITE
            episode_return += reward
            while ledger.spent > ledger.edges[ledger.bin]:
                ledger.bin += 1
            ledger.curve[ledger.bin] += reward
            if terminal:
                ledger.finished += 1
                agent_end(agent, reward)
                break
            steps += 1
            ledger.spent += 1
            agent_step(agent, reward, observation, action)
        ledger.returns[ledger.batch_size] = episode_return
        ledger.lengths[ledger.batch_size] = steps
        ledger.batch_size += 1
    return _FINE


@functools.cache
def _loop_for(signature: tuple[Any, ...]) -> Callable[..., int]:
    # Without the GIL, another thread can report `ledger.spent` meanwhile.
    return entry_point(kernel(_play_batch, variant=str(signature), nogil=True), signature)


def new_ledger(spec: TaskSpec, steps: int, episode_limit: int) -> Ledger:
    low, high = np.nan_to_num(spec.actions.bounds())  # finite, so that infinite actions fail
    edges = curve_edges(steps)
    return Ledger(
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
    )


def spend_compiled(
    agent: CompiledAgent[Any, Any],
    environment: CompiledEnvironment[Any, Any],
    ledger: Ledger,
    episodes: Episodes,
) -> None:
    """Spend the ledger's budget with an initialised agent and environment."""
    states = (ledger, agent.state, environment.state)
    signatures = (
        *agent.kernels.signatures(agent.state),
        *environment.kernels.signatures(environment.state),
    )
    play_batch = _loop_for((*map(typeof, states), *map(types.FunctionType, signatures)))
    while ledger.spent < ledger.budget:
        fault = play_batch(*states, *agent.kernels, *environment.kernels)
        if fault == _NOT_FINITE:
            raise not_finite(ledger.reward, ledger.observation)
        if fault == _ILLEGAL_ACTION:
            raise illegal_action(ledger.action, ledger.lowest_action, ledger.highest_action)
        episodes.extend(ledger.returns[: ledger.batch_size], ledger.lengths[: ledger.batch_size])
    episodes.finished = ledger.finished
