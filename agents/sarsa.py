"""`sarsa`: true online Sarsa(λ) with tile coding (van Seijen and Sutton, 2014).

With x the binary features of (s, a), Q = w·x, and Q' the value of the next pair (0 at an ending):

    δ = r + γ Q' - Q
    z ← γλ z + (1 - αγλ z·x) x
    w ← w + α (δ + Q - Q_old) z - α (Q - Q_old) x
    Q_old ← Q'

Actions are ε-greedy. Q starts at an optimistic Q_0, which is done by leaving w at 0 and taking
(1 - γ) Q_0 from each reward, and Q_0 from the last. Where the aim is reward per step, the mean
reward is taken off too. Departures: α falls slowly, a trace is dropped once it is tiny, and a
tiling covers a subset of the inputs, so that a useless one spoils few tilings.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from polyglue.agents.policies import arg_max, epsilon_greedy
from polyglue.agents.spaces import (
    TRIMMED,
    InputScaler,
    discrete_actions,
    displace,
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
from rlglue_bridge.compiled.saving import SavedAgent
from rlglue_bridge.extra import seeks_episode_return
from rlglue_bridge.settings import Settings, setting
from rlglue_bridge.taskspec import TaskSpec

MAX_INPUTS = 10_000
SLOTS = 2**15  # weights per tiling
SMALLEST_TRACE = 1e-3
MEAN_STEPS = 10_000  # the mean reward is of about this many
_MOST_LISTED = 10_000  # subsets; beyond it they are drawn instead


@dataclass(frozen=True)
class SarsaSettings(Settings):
    """The settings of `sarsa`."""

    step_size: float = setting(0.25, "α times the number of tilings", 0, 1)
    halving_steps: int = setting(100_000, "α is divided by 1 + steps / this", 1, 10**15)
    trace_decay: float = setting(0.85, "λ", 0, 0.99)
    discount: float = setting(0.993, "γ; the task's own is used if that is lower", 0, 1)
    epsilon: float = setting(0.005, "the chance of a random action", 0, 1)
    optimism: float = setting(1.0, "every Q at first, in ranges of the rewards", 0, 1000)
    centre_rewards: bool = setting(True, "subtract the mean, where reward per step is the aim")
    tilings: int = setting(64, "how many tilings there are", 1, 256)
    tiles: int = setting(7, "tiles across the range of an input", 1, 1000)
    inputs_per_tiling: int = setting(4, "the most inputs that one tiling covers", 1, 32)


class SarsaState(AgentState):
    """The weights and their traces."""

    step_size: float  # α at the start
    halving_steps: int
    discount: float
    trace_decay: float
    epsilon: float
    optimism: float
    centre_rewards: bool
    highest: Floats  # the two highest rewards
    lowest: Floats  # the two lowest, negated
    actions: Floats2
    values: Floats  # of the actions, for the latest observation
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
    mean_reward: float = 0.0
    acted: bool = False  # whether `features` awaits its reward


@kernel(inline="always")
def _feature(state: SarsaState, tiling: int, choice: int) -> int:
    return int(tiling * SLOTS + (state.tiles[tiling] + choice) % SLOTS)


@kernel
def _evaluate(state: SarsaState, observation: Floats, learn: bool) -> None:
    scale_inputs(state.scaler, observation, learn)
    find_tiles(state.tilings, state.scaler.scaled, SLOTS, state.tiles)
    for choice in range(len(state.values)):
        value = 0.0
        for tiling in range(len(state.tiles)):
            value += state.weights[_feature(state, tiling, choice)]
        state.values[choice] = value


@kernel
def _choose(state: SarsaState, observation: Floats) -> int:
    _evaluate(state, observation, not state.frozen)
    if state.frozen:
        return arg_max(state.values)
    return epsilon_greedy(state.values, state.epsilon, state.rng)


@kernel
def _shaped(state: SarsaState, reward: float, ended: bool) -> float:
    """The reward as the weights see it: less the mean, and less its share of the optimism."""
    state.mean_reward += (reward - state.mean_reward) / min(state.steps + 1, MEAN_STEPS)
    displace(state.highest, reward)
    displace(state.lowest, -reward)
    spread = state.highest[-1] + state.lowest[-1]  # one wild reward does not count
    # While every reward has been 0, any optimism will do, and a tiny one is soon forgotten.
    initial = state.optimism * (spread if spread > 0 else abs(state.mean_reward) or 1e-12)
    reward -= initial * (1 if ended else 1 - state.discount)
    # A reset counts as an unpaid step, which settles the tasks in which every step pays the same.
    return reward - state.centre_rewards * (1 + ended) * state.mean_reward


@kernel
def _learn(state: SarsaState, reward: float, next_value: float, ended: bool) -> None:
    if state.frozen or not state.acted:
        return
    reward = _shaped(state, reward, ended)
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
    _learn(state, reward, state.values[choice], False)
    _take(state, choice, action)


@kernel
def _end(state: SarsaState, reward: float) -> None:
    _learn(state, reward, 0.0, True)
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
    renamed_fields = ":optimism :centre_rewards :highest :lowest :values :mean_reward :extremes"

    def saved_settings(self, saved: SavedAgent) -> dict[str, Any]:
        """Format version 1 had no optimism and no centring."""
        return {"optimism": 0.0, "centre_rewards": False} | saved.settings

    def action_values(self, observation: Floats) -> Floats:
        """Q for each action, less the optimism that they all began with."""
        _evaluate(self.state, np.array(observation, dtype=np.float64), False)
        return self.state.values.copy()

    def check(self, spec: TaskSpec) -> None:
        require_inputs(spec, MAX_INPUTS)
        discrete_actions(spec)

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> SarsaState:
        settings, inputs, actions = self.settings, spec.observations.size, discrete_actions(spec)
        count, axes = settings.tilings, min(settings.inputs_per_tiling, inputs)
        low, high = spec.observations.bounds()
        cuts = np.full(inputs, float(settings.tiles))
        # In every other tiling, each value of a bounded int input has a tile to itself. A lone int
        # may be a mere label, so that holds in all its tilings.
        whole = (np.arange(inputs) < spec.observations.int_count) & np.isfinite(high - low)
        exact_cuts = np.where(whole, high - low, cuts)
        tilings = blank_tilings(count, axes)
        for tiling, subset in enumerate(_subsets(inputs, axes, count, rng)):
            tilings.source[tiling, : len(subset)] = subset
            exact = tiling % 2 or inputs == 1
            tilings.cuts[tiling, : len(subset)] = (exact_cuts if exact else cuts)[subset]
        tilings.offset[:] = rng.random((count, axes))
        return SarsaState(
            rng=rng,
            step_size=settings.step_size / count,
            halving_steps=settings.halving_steps,
            discount=min(settings.discount, 1.0 if spec.discount is None else spec.discount),
            trace_decay=settings.trace_decay,
            epsilon=settings.epsilon,
            optimism=settings.optimism,
            centre_rewards=settings.centre_rewards and not seeks_episode_return(spec),
            highest=np.full(2, -np.inf),
            lowest=np.full(2, -np.inf),
            actions=actions,
            values=np.zeros(len(actions)),
            scaler=input_scaler(spec, TRIMMED),
            tilings=tilings,
            tiles=np.zeros(count, dtype=np.int32),
            weights=np.zeros(count * SLOTS),
            traces=np.zeros(count * SLOTS),
            traced=np.zeros(count * SLOTS, dtype=np.int64),
            features=np.zeros(count, dtype=np.int64),
        )
