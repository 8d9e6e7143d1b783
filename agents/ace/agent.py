"""`ace`: a tabular model where observations repeat exactly, and tile-coded Q(λ) elsewhere.

Every step goes into one replay buffer. As that grows, the agent selects the signals that make up
the state (`feature_selection.py`), and rebuilds one of two learners from the buffer: `tabular.py`
if those states recur, and `q_learning.py` if not. docs/ace.md has the rest.
"""

from typing import Any

import numpy as np

from polyglue.agents.ace import feature_selection, migration, q_learning, tabular
from polyglue.agents.ace.replay_buffer import CONTINUED, ENDED, UNKNOWN, index_of
from polyglue.agents.ace.rewards import close_episode, note_reward
from polyglue.agents.ace.settings import AceSettings
from polyglue.agents.policies import arg_max
from polyglue.agents.spaces import discrete_actions, require_inputs, write_action
from rlglue_bridge.compiled import AgentKernels, AgentState, CompiledAgent, Floats, Floats2, kernel
from rlglue_bridge.compiled.saving import SavedAgent
from rlglue_bridge.taskspec import TaskSpec

MAX_INPUTS = 256
FEW_STATES = 1024  # so many states of discrete inputs get a table before they have recurred
SETTLING_STEPS = 60_000  # a rebuild is slow and disturbs the values, so later ones thin out
_HUGE = 1e100  # numbers are held within this, so that their squares stay finite


class AceState(AgentState):
    """`learner` owns the buffer and the statistics of rewards, which `model` reads too."""

    actions: Floats2
    selection: feature_selection.Selection
    model: tabular.Model
    learner: q_learning.Learner
    signals: Floats  # the latest inputs, then their latest changes in this episode
    action_values: Floats
    allow_table: bool
    select_inputs: bool
    use_changes: bool
    hold_changes: bool
    tabular: bool = True  # whether `model` is in charge
    next_rebuild: int = 64
    acted: bool = False  # whether the last remembered step awaits its reward


@kernel
def _states_recur(state: AceState) -> bool:
    visits = state.model.states[1 : state.model.state_count, tabular.VISITS]
    recur = len(visits) < FEW_STATES or 2 * np.sum(visits <= 1) <= len(visits)
    return bool(recur and np.all(state.selection.discrete >= state.selection.used))


@kernel(inline="always")
def _rebuild(state: AceState) -> None:
    """Select the signals, choose the learner, and fit it to the buffer."""
    selection, learner, buffer = state.selection, state.learner, state.learner.buffer
    used, discrete, inputs = selection.used, selection.discrete, len(state.signals) // 2
    forced = 0 if state.select_inputs else inputs
    feature_selection.describe(selection, buffer, state.tabular, state.rng)
    regressed = not (state.tabular and discrete.all())  # it is slow with many inputs
    if regressed:
        feature_selection.find_predictors(selection, buffer, state.use_changes)
    for i in range(len(used)):
        # Errors from tiles depend on almost anything that is linked to the state.
        is_fit = selection.candidate[i] and (i < inputs or discrete[i] * selection.persistent[i])
        is_free = not used[i] and (i < inputs or state.use_changes)
        selection.candidate[i] = is_free and (is_fit or (state.tabular and discrete[i]))
    for t in range(buffer.size):
        if state.tabular:
            buffer.error[t] = tabular.error_at(state.model, buffer, learner.rewards, t)
        else:
            buffer.error[t] = q_learning.error_at(learner, t)
    feature_selection.prove(selection, buffer, int(state.tabular))
    for i in range(len(used)):
        found = selection.persistent[i] if discrete[i] else selection.predictor[i]
        used[i] = selection.proven[i] or (i < inputs and found) or i < forced
    fits = state.allow_table and tabular.recount(state.model, buffer, learner.rewards, used)
    state.tabular = fits and _states_recur(state)
    if not state.tabular:
        if not regressed:
            feature_selection.find_predictors(selection, buffer, state.use_changes)
        for i in range(len(used)):
            used[i] = selection.proven[i] or selection.predictor[i] or i < forced
        q_learning.retile(learner, selection, state.rng)


@kernel
def _evaluate(state: AceState, signals: Floats) -> None:
    if state.tabular:
        number = tabular.find_state(state.model, signals, state.selection.used, False)
        for choice in range(len(state.actions)):
            state.action_values[choice] = tabular.backup(state.model, number, choice)[0]
    else:
        q_learning.evaluate(state.learner, signals, state.action_values)


@kernel(inline="always")
def _learn_and_choose(state: AceState) -> int:
    learner, buffer, model = state.learner, state.learner.buffer, state.model
    t = index_of(buffer, buffer.steps)
    for i, signal in enumerate(state.signals):
        buffer.signals[t, i] = signal
    buffer.outcome[t], buffer.target[t] = UNKNOWN, 0.0
    buffer.steps, buffer.size = buffer.steps + 1, max(buffer.size, t + 1)
    due = state.next_rebuild <= buffer.steps == buffer.size
    if state.tabular:
        number = tabular.find_state(model, state.signals, state.selection.used, True)
        buffer.state[t], due = number, due or number == 0  # 0 if the table is full
        tabular.count_step(model, buffer, learner.rewards, index_of(buffer, t - 1))
    if due:
        _rebuild(state)
        state.next_rebuild = int(buffer.steps * (1.5 + buffer.steps / SETTLING_STEPS))
    if state.tabular:
        buffer.choice[t] = tabular.explore(model, learner.rewards, buffer.state[t], state.rng)
    else:
        buffer.choice[t] = q_learning.learn_and_choose(learner, state.rng)
    return int(buffer.choice[t])


@kernel(inline="always")
def _act(state: AceState, action: Floats) -> None:
    state.acted = not state.frozen
    if state.frozen:
        _evaluate(state, state.signals)
    choice = arg_max(state.action_values) if state.frozen else _learn_and_choose(state)
    write_action(state.actions, choice, action)


@kernel
def _observe(signals: Floats, observation: Floats, hold_changes: bool) -> None:
    for i in range(len(observation)):
        x = min(max(observation[i], -_HUGE), _HUGE)
        if x != signals[i] or not hold_changes:
            signals[i], signals[len(observation) + i] = x, x - signals[i]


@kernel
def _record(state: AceState, reward: float, ended: bool) -> None:
    if state.acted and not state.frozen:
        learner, reward = state.learner, min(max(reward, -_HUGE), _HUGE)
        t = index_of(learner.buffer, learner.buffer.steps - 1)
        learner.buffer.reward[t], learner.buffer.outcome[t] = reward, ENDED if ended else CONTINUED
        note_reward(learner.rewards, reward)
        if ended:
            close_episode(learner.rewards)
        q_learning.note_evidence(learner, reward, ended)
    state.acted = False


@kernel
def _start(state: AceState, observation: Floats, action: Floats) -> None:
    _observe(state.signals, observation, state.hold_changes)
    state.signals[len(observation) :].fill(0.0)
    if not state.frozen:
        close_episode(state.learner.rewards)
    _act(state, action)


@kernel
def _step(state: AceState, reward: float, observation: Floats, action: Floats) -> None:
    _record(state, reward, False)
    _observe(state.signals, observation, state.hold_changes)
    _act(state, action)


@kernel
def _end(state: AceState, reward: float) -> None:
    _record(state, reward, True)


class Ace(CompiledAgent[AceSettings, AceState]):
    """A general learner: a tabular model where states recur, and Q(λ) on tiles elsewhere."""

    settings_type = AceSettings
    kernels = AgentKernels(_start, _step, _end)

    def check(self, spec: TaskSpec) -> None:
        require_inputs(spec, MAX_INPUTS)
        discrete_actions(spec)

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> AceState:
        settings, actions = self.settings, discrete_actions(spec)
        return AceState(
            rng=rng,
            actions=actions,
            selection=feature_selection.new_selection(spec.observations.size),
            model=tabular.new_model(len(actions), settings.exploration),
            learner=q_learning.new_learner(settings, spec, len(actions)),
            signals=np.zeros(2 * spec.observations.size),
            action_values=np.zeros(len(actions)),
            allow_table=settings.tabular,
            **{n: getattr(settings, n) for n in ("select_inputs", "use_changes", "hold_changes")},
        )

    def action_values(self, observation: Floats) -> Floats:
        """Values that rank the actions as the frozen agent would, if it saw `observation` next."""
        signals = self.state.signals.copy()
        _observe(signals, np.array(observation, dtype=np.float64), self.state.hold_changes)
        _evaluate(self.state, signals)
        values = self.state.action_values
        tried = np.isfinite(values)
        return np.where(tried, values, 2 * values.min(initial=0.0, where=tried) - 1)

    def saved_settings(self, saved: SavedAgent) -> dict[str, Any]:
        return migration.settings(saved.settings) if saved.version == 1 else saved.settings

    def restore(self, saved: SavedAgent, state: AceState, generators: bool) -> None:
        if saved.version == 1:
            saved.migrate(state, migration.fill_state)
        else:
            super().restore(saved, state, generators)
