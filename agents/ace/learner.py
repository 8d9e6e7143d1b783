"""Learning from remembered steps."""

import math

import numpy as np

from agents.ace.lanes import Singles
from agents.ace.layout import Layout, lay_tilings, locate
from agents.ace.memory import CONTINUED, ENDED, UNKNOWN, Memory, below, index_of
from agents.ace.relevance import SAMPLES, judge_signals, sample_knots, tally_error
from agents.ace.values import NOVELTY, OWN, PACE, SHARED, Values, clear, count_try, count_visit, nudge, read
from rlglue_bridge.compiled import State, kernel


class Learner(State):
    memory: Memory
    layout: Layout
    values: Values
    alpha: float = 0.8
    adec: float = 1e9
    lam: float = 0.7
    al: float = 0.4
    b: float = 0.0
    bs: float = 3.0
    bdec: float = 2000.0
    U: float = 0.5
    cap: float = 100.0
    dp: float = 1.0
    y: float = 0.1
    x: float = 0.3
    z: float = 0.15
    zdec: float = 4e5
    hm: float = 2.0
    hmax: float = 200.0
    hmin: float = 40.0
    passes: float = 4.0
    mean_reward: float = 0.0
    lowest: float = math.inf
    highest: float = -math.inf
    successes: float = 0.0
    episode_steps: int = 0
    usual_length: float = 0.0
    usual_value: float = 0.0
    usual_gain: float = 0.0
    warm: float = 0.0
    start_value: float = 0.0
    error_variance: float = 0.0


@kernel
def record_outcome(learner: Learner, reward: float, ended: bool) -> None:
    memory = learner.memory
    learner.mean_reward += (reward - learner.mean_reward) / memory.steps
    if ended:
        if learner.episode_steps > 1:
            reward -= learner.mean_reward
        learner.usual_length += (0.1 if learner.usual_length else 1.0) * (learner.episode_steps - learner.usual_length)
    learner.lowest, learner.highest = min(learner.lowest, reward), max(learner.highest, reward)
    learner.successes += max(_scaled(learner, reward), 0.0) ** 2
    t = index_of(memory, memory.steps - 1)
    memory.reward[t], memory.outcome[t] = reward, ENDED if ended else CONTINUED


@kernel(inline="always")
def _scaled(learner: Learner, reward: float) -> float:
    spread = max(learner.highest, learner.mean_reward) - min(learner.lowest, learner.mean_reward)
    return (reward - learner.mean_reward) / spread if spread > 0 else 0.0


@kernel(inline="always")
def _best(sums: Singles, actions: int) -> float:
    best = sums[OWN]
    for choice in range(1, actions):
        best = max(best, sums[OWN + choice])
    return best


@kernel
def replay(learner: Learner, last: int, length: int) -> None:
    memory, values, q = learner.memory, learner.values, learner.values.sums
    steps, tilings = memory.steps, memory.tiles.shape[1]
    horizon = min(max(learner.hm * learner.usual_length, learner.hmin), learner.hmax) if learner.usual_length else learner.hmin
    discount = 1 - 1 / horizon if learner.usual_length != 1 else 0.0
    curiosity = learner.bs / (1 + steps / learner.bdec + min(learner.successes / learner.U, steps / learner.cap)) ** learner.dp
    blame = min(1.0, learner.z + steps / learner.zdec)
    pace = learner.alpha / tilings / (1 + steps / learner.adec)
    drift = (learner.usual_gain + learner.y * (learner.usual_value + learner.x)) * discount
    ahead = 0.0
    for step in range(last, max(last - length, steps - len(memory.choice) - 1, -1), -1):
        t = index_of(memory, step)
        tiles, choice, outcome = memory.tiles[t], memory.choice[t], memory.outcome[t]
        first = memory.outcome[index_of(memory, step - 1)] != CONTINUED
        read(values, tiles, q)
        unlearned = reward = 0.0
        if outcome == ENDED or (outcome == CONTINUED and step < last):
            reward = _scaled(learner, memory.reward[t]) * (steps > learner.warm or discount == 0)
            if outcome == ENDED:
                ahead = learner.start_value
                if reward < 0 and not first:
                    reward *= blame
            gap = _best(q, values.actions) - q[OWN + choice]
            memory.target[t] = reward - drift + discount * ahead - learner.al * gap * discount
            error = memory.target[t] - q[SHARED] - q[OWN + choice]
            step_size = min(pace * q[PACE], 1.0)
            nudge(values, tiles, choice, step_size * error)
            unlearned = (1 - step_size) * error
            learner.error_variance += 0.001 * (error * error - learner.error_variance)
        best, novelty = _best(q, values.actions), q[NOVELTY] / tilings
        value = q[SHARED] + best + curiosity * novelty
        gap = best - q[OWN + choice]
        ahead = value + (learner.lam * unlearned if gap == 0 else -learner.b * gap * (outcome != UNKNOWN))
        learner.usual_value += 5e-4 * (value - learner.usual_value)
        learner.usual_gain += 1e-4 * (reward + curiosity * novelty - learner.usual_gain)
        if first:
            learner.start_value += 0.02 * (value - learner.start_value)


@kernel
def rebuild(learner: Learner, rng: np.random.Generator) -> None:
    memory, layout, values, q = learner.memory, learner.layout, learner.values, learner.values.sums
    sample_knots(layout.relevance.knots, memory, rng)
    judged = layout.relevance.kept.sum() > 0
    for t in range(0, memory.steps, 1 + memory.steps // SAMPLES):
        if memory.outcome[t] != UNKNOWN:
            read(values, memory.tiles[t], q)
            explained = judged * (q[SHARED] + q[OWN + memory.choice[t]])
            tally_error(layout.relevance, memory.signals[t], memory.choice[t], memory.target[t] - explained)
    judge_signals(layout.relevance, memory)
    lay_tilings(layout, rng)
    clear(values)
    for t in range(memory.steps):
        locate(layout, memory.signals[t], memory.tiles[t])
        count_visit(values, memory.tiles[t])
        count_try(values, memory.tiles[t], memory.choice[t])
    updates = int(learner.passes * memory.steps)
    for done in range(updates):
        t = below(rng, memory.steps)
        if memory.outcome[t] != UNKNOWN:
            read(values, memory.tiles[t], q)
            error = memory.target[t] - q[SHARED] - q[OWN + memory.choice[t]]
            nudge(values, memory.tiles[t], memory.choice[t], (1 - done / updates) * error)
