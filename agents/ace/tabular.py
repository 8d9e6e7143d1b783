"""A tabular model of observations that repeat exactly, explored by posterior sampling.

A pair (s, a) that was tried n times has a mean reward r and counted successors s'. Value iteration
solves two problems at once, with V = 0 after an ending:

    Q(s, a)  = r - ρ + γ mean V(s')
    Q~(s, a) = (1 - w) (r + σ z / √n - ρ + γ mean V~(s')) + w V_max

The frozen policy is greedy in Q, and the learning one in Q~. z is standard normal, and σ is the
measured deviation of r + V(s'). w = q^n is the chance that an outcome is still unseen, where q
follows how often a second try has differed from the first. ρ is 0 for return per episode; for
reward per step it is the gain, found by Dinkelbach's method.
"""

import math

import numpy as np

from polyglue.agents.ace.replay_buffer import CONTINUED, UNKNOWN, Buffer, index_of, mix
from polyglue.agents.ace.rewards import Rewards, winsorised
from rlglue_bridge.compiled import Floats, Floats2, Ints, Ints2, State, kernel

MOST_STATES, MOST_PAIRS, MOST_EDGES = 2**14, 2**19, 2**19
DISCOUNT, MOST_SWEEPS = 0.9997, 300
BACKUPS_PER_STEP = 2000  # a plan waits until the last one is paid for
PRIOR_DEVIATION = 0.15  # of one imagined episode's return, in ranges of the rewards
TRIES, MEAN, SQUARES, NOISE, UNSEEN, FIRST_EDGE = range(6)  # columns of `pairs`
SUCCESSOR, COUNT, NEXT = range(3)  # of `edges`
VALUE, SAMPLED, DURATION, VISITS, STARTS, SWEPT = range(6)  # of `states`; SWEPT takes three


class Model(State):
    """State 0 stands for an ending, and edge 0 for the end of a list."""

    actions: int
    exploration: float
    keys: Ints2  # a hash table of (hash of the signals, state)
    states: Floats2
    pairs: Floats2
    edges: Ints2
    state_count: int = 1
    edge_count: int = 1
    second_tries: int = 0
    surprises: int = 0  # second tries that led somewhere new
    gain: float = 0.0  # ρ
    ceiling: float = 1.0  # V_max
    debt: int = 0  # in backups


def new_model(actions: int, exploration: float) -> Model:
    """A model that has seen nothing."""
    states = min(MOST_STATES, MOST_PAIRS // actions)
    return Model(
        actions=actions,
        exploration=exploration,
        keys=np.zeros((4 * MOST_STATES, 2), dtype=np.int64),
        states=np.zeros((states, SWEPT + 3)),
        pairs=np.zeros((states * actions, 6)),
        edges=np.zeros((MOST_EDGES, 3), dtype=np.int64),
    )


@kernel
def find_state(model: Model, signals: Floats, used: Ints, add: bool) -> int:
    """The number of the state that the `used` signals show, or 0 if it is not in the model."""
    code = 0
    for i in range(len(signals)):
        if used[i] and signals[i]:
            code = mix(code + i, signals[i])
    slot = code % len(model.keys)
    while model.keys[slot, 1] and model.keys[slot, 0] != code:
        slot = (slot + 1) % len(model.keys)
    if add and not model.keys[slot, 1] and model.state_count < len(model.states):
        model.keys[slot, 0], model.keys[slot, 1] = code, model.state_count
        model.state_count += 1
    return int(model.keys[slot, 1])


@kernel
def _successor(buffer: Buffer, t: int) -> int:
    return int(buffer.state[index_of(buffer, t + 1)]) if buffer.outcome[t] == CONTINUED else 0


@kernel
def _unseen(model: Model, tries: float) -> float:
    chance = min(2 * (model.surprises + 1) / (model.second_tries + 1), 0.65)
    return float((chance * min(model.exploration, 1.0)) ** tries)


@kernel
def count_step(model: Model, buffer: Buffer, rewards: Rewards, t: int) -> None:
    """Add the step at index t. The state that followed must have its number."""
    if buffer.outcome[t] == UNKNOWN or model.edge_count == MOST_EDGES:
        return
    state, edges, reward = buffer.state[t], model.edges, winsorised(rewards, buffer.reward[t])
    pair = model.pairs[state * model.actions + buffer.choice[t]]
    edge = int(pair[FIRST_EDGE])
    while edge and edges[edge, SUCCESSOR] != _successor(buffer, t):
        edge = edges[edge, NEXT]
    model.second_tries += pair[TRIES] == 1
    model.surprises += pair[TRIES] == 1 and edge == 0
    if edge == 0:
        edge, model.edge_count = model.edge_count, model.edge_count + 1
        edges[edge, SUCCESSOR], edges[edge, COUNT] = _successor(buffer, t), 0
        edges[edge, NEXT], pair[FIRST_EDGE] = pair[FIRST_EDGE], edge
    edges[edge, COUNT] += 1
    model.states[state, VISITS] += 1
    model.states[state, STARTS] += buffer.outcome[index_of(buffer, t - 1)] != CONTINUED
    pair[TRIES] += 1
    error = reward - pair[MEAN]
    pair[MEAN] += error / pair[TRIES]
    pair[SQUARES] += error * (reward - pair[MEAN])
    pair[UNSEEN] = _unseen(model, pair[TRIES])


@kernel
def recount(model: Model, buffer: Buffer, rewards: Rewards, used: Ints) -> bool:
    """Build the model from the buffer, on the `used` signals. False if the states do not fit."""
    model.keys.fill(0)
    model.states.fill(0.0)
    model.pairs[: model.state_count * model.actions].fill(0.0)
    model.state_count = model.edge_count = 1
    model.second_tries = model.surprises = model.debt = 0
    for t in range(buffer.size):
        buffer.state[t] = find_state(model, buffer.signals[t], used, True)
        if buffer.state[t] == 0:
            return False
    for t in range(buffer.size):
        count_step(model, buffer, rewards, t)
    return True


@kernel(inline="always")
def backup(model: Model, state: int, choice: int) -> tuple[float, float, float]:
    """Q, Q~ and the expected steps to the end. An untried pair has a Q of -inf."""
    pair = model.pairs[state * model.actions + choice]
    if pair[TRIES] == 0:
        return -math.inf, model.ceiling, 0.0
    edge, value, sampled, duration = int(pair[FIRST_EDGE]), 0.0, 0.0, 0.0
    while edge:
        successor, count = model.edges[edge, SUCCESSOR], model.edges[edge, COUNT]
        value += count * model.states[successor, VALUE]
        sampled += count * model.states[successor, SAMPLED]
        duration += count * model.states[successor, DURATION]
        edge = model.edges[edge, NEXT]
    reward, weight = pair[MEAN] - model.gain, DISCOUNT / pair[TRIES]
    sampled = reward + pair[NOISE] + weight * sampled
    sampled += pair[UNSEEN] * (model.ceiling - sampled)
    return reward + weight * value, sampled, 1 + weight * duration


@kernel
def _draw_noise(model: Model, deviation: float, rng: np.random.Generator) -> None:
    pairs = model.pairs[: model.state_count * model.actions]
    repeats = pairs[:, TRIES].sum() - np.count_nonzero(pairs[:, TRIES])
    prior = pairs[:, SQUARES].sum() / (repeats + 1e-9) + deviation**2
    for pair in pairs:
        edge, total, squares = int(pair[FIRST_EDGE]), 0.0, 0.0
        while edge:
            count, value = model.edges[edge, COUNT], model.states[model.edges[edge, 0], VALUE]
            total, squares = total + count * value, squares + count * value * value
            edge = model.edges[edge, NEXT]
        if pair[TRIES]:
            squares = prior + pair[SQUARES] + max(squares - total * total / pair[TRIES], 0.0)
            pair[NOISE] = model.exploration * rng.normal(0.0, math.sqrt(squares) / pair[TRIES])
            pair[UNSEEN] = _unseen(model, pair[TRIES])


@kernel
def _sweep(model: Model) -> float:
    """One synchronous sweep. Returns its largest change."""
    states, change = model.states, 0.0
    for state in range(1, model.state_count):
        best, best_sampled, best_duration = -math.inf, -math.inf, 0.0
        for choice in range(model.actions):
            value, sampled, duration = backup(model, state, choice)
            best_sampled = max(best_sampled, sampled)
            if value > best:
                best, best_duration = value, duration
        states[state, SWEPT + VALUE] = best if best_duration else 0.0
        states[state, SWEPT + SAMPLED] = best_sampled
        states[state, SWEPT + DURATION] = best_duration
    for state in range(1, model.state_count):
        for i in range(3):
            change = max(change, abs(states[state, SWEPT + i] - states[state, i]) * (i < DURATION))
            states[state, i] = states[state, SWEPT + i]
    return change


@kernel
def plan(model: Model, rewards: Rewards, rng: np.random.Generator) -> None:
    """Draw new noise and solve. Starting from 0 leaves no stale value circling in a loop."""
    states, unit = model.states[: model.state_count], rewards.spread or abs(rewards.mean) or 1.0
    _draw_noise(model, PRIOR_DEVIATION * unit / (rewards.length or 10.0), rng)
    reach = min(2 * (rewards.count + 1) / (rewards.episodes + 1), MOST_SWEEPS)  # in steps
    reach *= (1 + rewards.count / (len(states) * model.actions) / 50) ** 2  # tries grow as log t
    model.ceiling = max(states[:, VALUE].max(), 0.0) + reach * unit
    states[:, :VISITS] = 0.0
    states[0, DURATION] = rewards.reset_steps
    states[0, VALUE] = states[0, SAMPLED] = -model.gain * rewards.reset_steps
    for _ in range(MOST_SWEEPS):
        model.debt += model.edge_count + model.state_count * model.actions
        if _sweep(model) < 1e-5 * unit:
            break
    surplus, duration = 0.0, 1e-9
    for row in states:
        starts = row[STARTS] + 1e-6 * row[VISITS]  # the buffer may have lost the only start
        surplus, duration = surplus + starts * row[VALUE], duration + starts * row[DURATION]
    model.gain += 0.0 if rewards.per_episode else surplus / duration


@kernel
def explore(model: Model, rewards: Rewards, state: int, rng: np.random.Generator) -> int:
    """Plan if it is time, and choose the action with the best Q~. Ties are broken at random."""
    model.debt = max(model.debt - BACKUPS_PER_STEP, 0)
    if model.debt == 0:
        plan(model, rewards, rng)
    best, best_value, ties = 0, -math.inf, 0
    for choice in range(model.actions):
        value = backup(model, state, choice)[1]
        ties = 1 if value > best_value else ties + (value == best_value)
        if value >= best_value and ties * rng.random() < 1:
            best, best_value = choice, value
    model.states[state, SAMPLED] = best_value  # so that it moves on between plans
    return best


@kernel
def error_at(model: Model, buffer: Buffer, rewards: Rewards, t: int) -> float:
    """r - ρ + γ V(s') - Q(s, a) at index t, or 0 if it is rounding, which passes for a pattern."""
    error = winsorised(rewards, buffer.reward[t]) - model.gain
    error += DISCOUNT * model.states[_successor(buffer, t), VALUE]
    error -= backup(model, buffer.state[t], buffer.choice[t])[0]
    error /= rewards.spread + abs(rewards.mean) or 1.0
    return float(error) if buffer.outcome[t] != UNKNOWN and 1e-9 < abs(error) < 1e9 else 0.0
