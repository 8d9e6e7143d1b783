"""`ace`: Q-learning by replay, on tilings that the agent lays out for itself.

Episodes are joined into one stream, in which an ending leads to the next start, so the agent
seeks reward per step. Each step replays runs of remembered steps backwards, towards

    target(s, a) = r + γ (G(s') - c - κ (max Q(s, ·) - Q(s, a)))
    G(s') = max Q(s', ·) + β novelty(s') + λ (target(s', a') - Q(s', a'))

where r is centred and divided by the range of rewards, c keeps the values near 0, and κ widens
the gaps between actions (Baird's advantage learning). As in Watkins's Q(λ), the last term applies
only where a' is greedy; elsewhere G is lowered a little. Whenever the experience has doubled, the
inputs are judged and the tilings laid afresh. The combination is ours; docs/ace.md has the rest.
"""

import math

import numpy as np

from polyglue.agents.ace.layout import locate
from polyglue.agents.ace.learner import Learner, new_learner, rebuild, replay
from polyglue.agents.ace.memory import CONTINUED, ENDED, UNKNOWN, below, index_of
from polyglue.agents.ace.outlook import is_bandit, note_reward
from polyglue.agents.ace.settings import AceSettings
from polyglue.agents.ace.values import OWN, count_try, count_visit, read
from polyglue.agents.spaces import discrete_actions, require_inputs, write_action
from polyglue.agents.tiles import Tiles
from rlglue_bridge.compiled import AgentKernels, AgentState, CompiledAgent, Floats, Floats2, kernel
from rlglue_bridge.taskspec import TaskSpec

MAX_INPUTS = 256
RUN, LATEST_RUN = 32, 8  # steps in a replayed run, and in the one that ends at the present
PERSISTENCE = 0.85  # the correlation of a whim from one step to the next
BANDIT_DEVIATION = 2.0  # in reward ranges, before the `whim` setting scales it
_UNTRIED = 1e3  # more than any gap between values
_HUGE = 1e100  # numbers are held within this, so that their differences stay finite


class AceState(AgentState):
    actions: Floats2
    learner: Learner
    signals: Floats  # the latest inputs, then their changes over the last step
    tiles: Tiles
    whims: Floats  # per action: slowly changing standard normal noise
    whim: float
    replays: int
    next_rebuild: int = 64
    acted: bool = False  # whether the last remembered step awaits its reward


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
    learner.outlook.episode_steps += 1
    count_visit(learner.values, state.tiles)
    for run in range(state.replays + 1):
        latest = run == state.replays
        age = 0 if latest else below(state.rng, min(memory.steps, len(memory.choice)))
        replay(learner, memory.steps - 1 - age, LATEST_RUN if latest else RUN)


@kernel
def _choose(state: AceState) -> int:
    """Thompson sampling, with draws that persist so that a trial lasts several steps."""
    learner, whims, sums = state.learner, state.whims, state.learner.values.whole_sums
    read(learner.values, state.tiles, sums)
    bandit = is_bandit(learner.outlook)
    deviation = state.whim * (BANDIT_DEVIATION if bandit else math.sqrt(learner.error_variance))
    best, best_value = 0, -math.inf
    for choice in range(len(whims)):
        value = np.float64(sums[OWN + choice])
        if not state.frozen:
            whims[choice] *= PERSISTENCE
            whims[choice] += math.sqrt(1 - PERSISTENCE**2) * state.rng.standard_normal()
            doubt = sums[OWN + len(whims) + choice] / len(state.tiles)
            value += whims[choice] * (deviation * math.sqrt(doubt) + 1e-9)  # 1e-9 breaks ties
            if learner.layout.labelled and doubt > 0.75:  # labels share nothing: try each action
                value += _UNTRIED
        if value > best_value:
            best, best_value = choice, float(value)
    return best


@kernel
def _act(state: AceState, action: Floats) -> None:
    learner, memory = state.learner, state.learner.memory
    state.acted = not state.frozen
    if state.acted and memory.steps == state.next_rebuild and memory.steps <= len(memory.choice):
        rebuild(learner, state.rng)
        state.next_rebuild *= 2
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


@kernel(inline="always")
def _record(state: AceState, reward: float, ended: bool) -> None:
    if state.acted and not state.frozen:
        memory = state.learner.memory
        t = index_of(memory, memory.steps - 1)
        memory.reward[t] = note_reward(state.learner.outlook, _tame(reward), ended)
        memory.outcome[t] = ENDED if ended else CONTINUED
    state.acted = False


@kernel
def _start(state: AceState, observation: Floats, action: Floats) -> None:
    for i in range(len(observation)):
        state.signals[i], state.signals[len(observation) + i] = _tame(observation[i]), 0.0
    if not state.frozen:
        state.learner.outlook.episode_steps = 0
    _act(state, action)


@kernel
def _step(state: AceState, reward: float, observation: Floats, action: Floats) -> None:
    _record(state, reward, False)
    for i in range(len(observation)):
        x = _tame(observation[i])
        state.signals[i], state.signals[len(observation) + i] = x, x - state.signals[i]
    _act(state, action)


@kernel
def _end(state: AceState, reward: float) -> None:
    _record(state, reward, True)


class Ace(CompiledAgent[AceSettings, AceState]):
    """Q-learning by replay, on tilings that it lays out for itself, with directed exploration."""

    settings_type = AceSettings
    kernels = AgentKernels(_start, _step, _end)

    def check(self, spec: TaskSpec) -> None:
        require_inputs(spec, MAX_INPUTS)
        discrete_actions(spec)

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> AceState:
        actions = discrete_actions(spec)
        return AceState(
            rng=rng,
            actions=actions,
            learner=new_learner(self.settings, spec.observations, len(actions)),
            signals=np.zeros(2 * spec.observations.size),
            tiles=np.zeros(self.settings.tilings, dtype=np.int32),
            whims=np.zeros(len(actions)),
            whim=self.settings.whim,
            replays=self.settings.replays,
        )
