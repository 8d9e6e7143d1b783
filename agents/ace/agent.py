"""ace"""

import math
from dataclasses import dataclass

import numpy as np

from agents.ace.layout import locate, new_layout
from agents.ace.learner import Learner, rebuild, record_outcome, replay
from agents.ace.memory import UNKNOWN, below, index_of, new_memory
from agents.ace.values import OWN, count_try, count_visit, new_values, read
from agents.spaces import discrete_actions, require_inputs, write_action
from agents.tiles import Tiles
from rlglue_bridge.compiled import AgentKernels, AgentState, CompiledAgent, Floats, Floats2, kernel
from rlglue_bridge.settings import Settings
from rlglue_bridge.taskspec import TaskSpec

_HUGE = 1e100


@dataclass(frozen=True)
class AceSettings(Settings):
    pass


class AceState(AgentState):
    actions: Floats2
    learner: Learner
    signals: Floats
    tiles: Tiles
    whims: Floats
    acted: bool = False
    next_rebuild: int = 64
    segs: float = 2.0
    length: float = 24.0
    recent: float = 8.0
    thom: float = 0.4
    nz: float = 0.0
    ar: float = 0.85
    grow: float = 1.5


@kernel
def _remember_and_learn(state: AceState) -> None:
    learner, memory = state.learner, state.learner.memory
    t = index_of(memory, memory.steps)
    for i in range(len(state.signals)):
        memory.signals[t, i] = state.signals[i]
    for i in range(len(state.tiles)):
        memory.tiles[t, i] = state.tiles[i]
    memory.outcome[t] = UNKNOWN
    memory.steps += 1
    learner.episode_steps += 1
    count_visit(learner.values, state.tiles)
    for _ in range(int(state.segs)):
        age = below(state.rng, min(memory.steps, len(memory.choice)))
        replay(learner, memory.steps - 1 - age, int(state.length))
    replay(learner, memory.steps - 1, int(state.recent))


@kernel
def _choose(state: AceState) -> int:
    values, whims = state.learner.values, state.whims
    read(values, state.tiles, values.whole_sums)
    best, best_value = 0, -math.inf
    for choice in range(len(whims)):
        value = np.float64(values.whole_sums[OWN + choice])
        if not state.frozen:
            whims[choice] *= state.ar
            whims[choice] += math.sqrt(1 - state.ar**2) * state.rng.standard_normal()
            doubt = values.whole_sums[OWN + len(whims) + choice] / len(state.tiles)
            thom = state.thom * math.sqrt(state.learner.error_variance) + state.nz if state.learner.usual_length != 1 else 0.6
            value += whims[choice] * (thom * math.sqrt(doubt) + 1e-9)
        if value > best_value:
            best, best_value = choice, value
    return best


@kernel
def _act(state: AceState, action: Floats) -> None:
    learner, memory = state.learner, state.learner.memory
    state.acted = not state.frozen
    if state.acted and memory.steps == state.next_rebuild and memory.steps <= len(memory.choice):
        rebuild(learner, state.rng)
        state.next_rebuild = int(state.grow * memory.steps)
    locate(learner.layout, state.signals, state.tiles)
    if state.acted:
        _remember_and_learn(state)
    choice = _choose(state)
    if state.acted:
        memory.choice[index_of(memory, memory.steps - 1)] = choice
        count_try(learner.values, state.tiles, choice)
    write_action(state.actions, choice, action)


@kernel(inline="always")
def _tame(x: float) -> float:
    return min(max(x, -_HUGE), _HUGE)


@kernel
def _reward(state: AceState, reward: float, ended: bool) -> None:
    if state.acted and not state.frozen:
        record_outcome(state.learner, _tame(reward), ended)
    state.acted = False


@kernel
def _start(state: AceState, observation: Floats, action: Floats) -> None:
    for i in range(len(observation)):
        state.signals[i], state.signals[len(observation) + i] = _tame(observation[i]), 0.0
    state.learner.episode_steps = 0
    _act(state, action)


@kernel
def _step(state: AceState, reward: float, observation: Floats, action: Floats) -> None:
    _reward(state, reward, False)
    for i in range(len(observation)):
        x = _tame(observation[i])
        state.signals[i], state.signals[len(observation) + i] = x, x - state.signals[i]
    _act(state, action)


@kernel
def _end(state: AceState, reward: float) -> None:
    _reward(state, reward, True)


class Ace(CompiledAgent[AceSettings, AceState]):
    """Replayed Q-learning on tilings that it lays out for itself, with directed exploration."""

    settings_type = AceSettings
    kernels = AgentKernels(_start, _step, _end)
    over = {}

    def check(self, spec: TaskSpec) -> None:
        require_inputs(spec, 256)
        discrete_actions(spec)

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> AceState:
        actions, inputs, tilings = discrete_actions(spec), spec.observations.size, int(self.over.get("T", 64))
        rows = 2**18
        learner = Learner(
            memory=new_memory(2**18, 2 * inputs, tilings),
            layout=new_layout(inputs, spec.observations.int_count, tilings, rows, True, True),
            values=new_values(rows, len(actions)),
        )
        state = AceState(
            rng=rng,
            actions=actions,
            learner=learner,
            signals=np.zeros(2 * inputs),
            tiles=np.zeros(tilings, dtype=np.int32),
            whims=np.zeros(len(actions)),
        )
        owners = {name: owner for _, owner, name in state.leaves()}
        for k, v in self.over.items():
            if k != "T":
                setattr(owners[k], k, v)
        return state
