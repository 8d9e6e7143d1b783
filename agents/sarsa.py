"""`sarsa`: true online Sarsa(λ) with tile coding (van Seijen and Sutton, 2014).

With x the binary features of (s, a), Q = w·x, and Q' the value of the next pair (0 at an ending):

    δ = r + γ Q' - Q
    z ← γλ z + (1 - αγλ z·x) x
    w ← w + α (δ + Q - Q_old) z - α (Q - Q_old) x
    Q_old ← Q'

Actions are ε-greedy, and weights start at 0. Departures: α falls slowly, a trace is dropped once
it is tiny, and a tiling covers a subset of the inputs, so that a useless one spoils few tilings.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from polyglue.agents.spaces import (
    InputScaler,
    discrete_actions,
    input_scaler,
    require_inputs,
    scale_inputs,
    write_action,
)
from polyglue.agents.tiles import Tiles, Tilings, blank_tilings, find_tiles
from rlglue_bridge.compiled import (
    AgentKernels,
    AgentState,
    CompiledAgent,
    Floats,
    Floats2,
    Ints,
    kernel,
)
from rlglue_bridge.settings import Settings, setting
from rlglue_bridge.taskspec import TaskSpec

MAX_INPUTS = 10_000
SLOTS = 2**15  # weights per tiling
SMALLEST_TRACE = 1e-3
_MOST_LISTED = 10_000  # subsets; beyond it they are drawn instead


@dataclass(frozen=True)
class SarsaSettings(Settings):
    step_size: float = setting(0.15, "α times the number of tilings", 0, 1)
    halving_steps: int = setting(100_000, "α is divided by 1 + steps / this", 1, 10**15)
    trace_decay: float = setting(0.85, "λ", 0, 0.99)
    discount: float = setting(0.993, "γ; the task's own is used if that is lower", 0, 1)
    epsilon: float = setting(0.01, "the chance of a random action", 0, 1)
    tilings: int = setting(64, "how many tilings there are", 1, 256)
    tiles: int = setting(7, "tiles across the range of an input", 1, 1000)
    inputs_per_tiling: int = setting(4, "the most inputs that one tiling covers", 1, 32)


class SarsaState(AgentState):
    step_size: float  # α at the start
    halving_steps: int
    discount: float
    trace_decay: float
    epsilon: float
    actions: Floats2
    scaler: InputScaler
    tilings: Tilings
    tiles: Tiles  # of the latest observation
    weights: Floats  # (tilings * SLOTS,); a tile's actions lie side by side
    traces: Floats
    traced: Ints  # its first `traced_count` entries are the weights that have a trace
    features: Ints  # the weights of the latest observation and action
    traced_count: int = 0
    steps: int = 0
    old_value: float = 0.0
    acted: bool = False  # whether `features` awaits its reward


@kernel(inline="always")
def _feature(state: SarsaState, tiling: int, choice: int) -> int:
    return int(tiling * SLOTS + (state.tiles[tiling] + choice) % SLOTS)


@kernel
def _value(state: SarsaState, choice: int) -> float:
    value = 0.0
    for tiling in range(len(state.tiles)):
        value += state.weights[_feature(state, tiling, choice)]
    return value


@kernel
def _choose(state: SarsaState, observation: Floats) -> int:
    scale_inputs(state.scaler, observation, not state.frozen)
    find_tiles(state.tilings, state.scaler.scaled, SLOTS, state.tiles)
    if not state.frozen and state.rng.random() < state.epsilon:
        return int(state.rng.random() * len(state.actions))
    best, best_value, ties = 0, -math.inf, 0
    for choice in range(len(state.actions)):
        value = _value(state, choice)
        if value > best_value:
            best, best_value, ties = choice, value, 1
        elif value == best_value and not state.frozen:
            ties += 1
            best = choice if state.rng.random() * ties < 1 else best
    return best


@kernel
def _learn(state: SarsaState, reward: float, next_value: float) -> None:
    if state.frozen or not state.acted:
        return
    w, z, traced = state.weights, state.traces, state.traced
    alpha = state.step_size / (1 + state.steps / state.halving_steps)
    decay = state.discount * state.trace_decay
    state.steps += 1
    value = overlap = 0.0
    for i in state.features:
        value += w[i]
        overlap += z[i]
    drift = value - state.old_value
    step = alpha * (reward + state.discount * next_value - value + drift)
    count = 0
    for entry in range(state.traced_count):
        i = traced[entry]
        z[i] *= decay
        if abs(z[i]) < SMALLEST_TRACE:
            z[i] = 0.0
        else:
            w[i] += step * z[i]
            traced[count] = i
            count += 1
    added = 1 - alpha * decay * overlap
    for i in state.features:
        if z[i] == 0:
            traced[count] = i
            count += 1
        z[i] += added
        w[i] += step * added - alpha * drift
    state.traced_count, state.old_value = count, next_value


@kernel
def _forget_traces(state: SarsaState) -> None:
    for entry in range(state.traced_count):
        state.traces[state.traced[entry]] = 0.0
    state.traced_count, state.old_value, state.acted = 0, 0.0, False


@kernel
def _take(state: SarsaState, choice: int, action: Floats) -> None:
    write_action(state.actions, choice, action)
    if state.frozen:
        _forget_traces(state)
        return
    for tiling in range(len(state.tiles)):
        state.features[tiling] = _feature(state, tiling, choice)
    state.acted = True


@kernel
def _start(state: SarsaState, observation: Floats, action: Floats) -> None:
    _forget_traces(state)
    _take(state, _choose(state, observation), action)


@kernel
def _step(state: SarsaState, reward: float, observation: Floats, action: Floats) -> None:
    choice = _choose(state, observation)
    _learn(state, reward, _value(state, choice))
    _take(state, choice, action)


@kernel
def _end(state: SarsaState, reward: float) -> None:
    _learn(state, reward, 0.0)
    _forget_traces(state)


def _subsets(inputs: int, most: int, count: int, rng: np.random.Generator) -> list[list[int]]:
    """`count` subsets of 1 to `most` inputs. Where all can be listed, each gets an equal share."""
    sizes = range(1, min(most, inputs) + 1)
    if sum(math.comb(inputs, size) for size in sizes) > _MOST_LISTED:
        return [rng.choice(inputs, rng.choice(sizes), replace=False).tolist() for _ in range(count)]
    listed = [list(part) for size in sizes for part in itertools.combinations(range(inputs), size)]
    return [listed[index] for index in np.resize(rng.permutation(len(listed)), count)]


class Sarsa(CompiledAgent[SarsaSettings, SarsaState]):
    """True online Sarsa(λ) with tile coding."""

    settings_type = SarsaSettings
    kernels = AgentKernels(_start, _step, _end)

    def check(self, spec: TaskSpec) -> None:
        require_inputs(spec, MAX_INPUTS)
        discrete_actions(spec)

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> SarsaState:
        settings, inputs = self.settings, spec.observations.size
        count, axes = settings.tilings, min(settings.inputs_per_tiling, inputs)
        low, high = spec.observations.bounds()
        cuts = np.full(inputs, float(settings.tiles))
        # In every other tiling, each value of a bounded int input has a tile to itself.
        whole = (np.arange(inputs) < spec.observations.int_count) & np.isfinite(high - low)
        exact_cuts = np.where(whole, high - low, cuts)
        tilings = blank_tilings(count, axes)
        for tiling, subset in enumerate(_subsets(inputs, axes, count, rng)):
            tilings.source[tiling, : len(subset)] = subset
            tilings.cuts[tiling, : len(subset)] = (exact_cuts if tiling % 2 else cuts)[subset]
        tilings.offset[:] = rng.random((count, axes))
        return SarsaState(
            rng=rng,
            step_size=settings.step_size / count,
            halving_steps=settings.halving_steps,
            discount=min(settings.discount, 1.0 if spec.discount is None else spec.discount),
            trace_decay=settings.trace_decay,
            epsilon=settings.epsilon,
            actions=discrete_actions(spec),
            scaler=input_scaler(spec),
            tilings=tilings,
            tiles=np.zeros(count, dtype=np.int32),
            weights=np.zeros(count * SLOTS),
            traces=np.zeros(count * SLOTS),
            traced=np.zeros(count * SLOTS, dtype=np.int64),
            features=np.zeros(count, dtype=np.int64),
        )
