"""`dqn`: deep Q-learning (Mnih et al., 2015), double and duelling, on n-step returns.

The network gives a value V and advantages A, and Q' is a copy that follows it slowly. A transition
has the return R of up to n rewards, the discount Γ after them, and the observation s' reached:

    Q(s, a) = V(s) + A(s, a) - mean A(s, ·)                  (Wang et al., 2016)
    y = R / unit + Γ Q'(s', argmax Q(s', ·))                 (van Hasselt, Guez and Silver, 2016)
    loss = mean Huber(Q(s, a) - y)

The unit gives the buffer's discounted returns a root mean square of `RETURN_SIZE`. With chance ε, a
random action is held for k steps, where P(k ≥ j) = 1 / j (Dabney, Ostrovski and Barreto, 2021).
Frozen, the agent is greedy in a running average of the weights.
"""

from dataclasses import dataclass

import numpy as np

from polyglue.agents.deep.inputs import MAX_INPUTS
from polyglue.agents.deep.matrices import ONE, YES, ZERO
from polyglue.agents.deep.network import (
    Network,
    Workspace,
    backward,
    descend,
    follow,
    follower,
    forward,
    new_network,
    new_workspace,
    shrink,
)
from polyglue.agents.deep.replay_buffer import (
    Batch,
    ReplayBuffer,
    add_decision,
    add_reward,
    draw,
    end_episode,
    is_ignored,
    look,
    measure,
    new_batch,
)
from polyglue.agents.deep.training import (
    FOLLOW_PERIOD,
    DeepSettings,
    Schedule,
    averaging_setting,
    averaging_share,
    begin_update,
    discount_setting,
    recency_setting,
    return_steps_setting,
    step_size_setting,
    updates_due,
)
from polyglue.agents.simd import Singles2
from polyglue.agents.spaces import discrete_actions, require_inputs, write_action
from rlglue_bridge.compiled import (
    AgentKernels,
    AgentState,
    CompiledAgent,
    Floats,
    Floats2,
    Ints,
    kernel,
)
from rlglue_bridge.errors import IllegalObservation
from rlglue_bridge.settings import setting
from rlglue_bridge.taskspec import TaskSpec

RETURN_SIZE = 15.0  # large beside the jitter that Adam's steps give the outputs
HUBER_LIMIT = RETURN_SIZE  # only wild errors reach it, so that Q stays a mean
_LONGEST_SPELL = 100  # steps


@dataclass(frozen=True)
class DqnSettings(DeepSettings):
    """The settings of `dqn`."""

    step_size: float = step_size_setting(6e-4)
    discount: float = discount_setting(0.99)
    return_steps: int = return_steps_setting(5)
    recency: float = recency_setting(0.0)
    averaging: float = averaging_setting(0.05)
    weight_decay: float | None = setting(
        None, "the share by which hidden weights shrink in an update; by the task if unset", 0, 0.01
    )
    epsilon: float = setting(0.1, "the chance that a spell of one random action starts", 0, 1)
    final_epsilon: float = setting(0.003, "what ε falls to", 0, 1)
    exploring: int = setting(
        10_000, "ε's excess over its final value halves in so many steps", 1, 10**15
    )


class DqnState(AgentState):
    """The networks, the buffer, and the numbers of the latest batch."""

    schedule: Schedule
    epsilon: float
    final_epsilon: float
    exploring: int
    weight_decay: float
    actions: Floats2
    buffer: ReplayBuffer
    batch: Batch
    network: Network  # its outputs are the advantages, then the value
    target: Network
    average: Network
    work: Workspace
    best: Ints  # (rows,): the next actions
    targets: Floats
    choice: Floats  # (1,): the number of the latest action
    spell: int = 0  # steps for which that action is still held


@kernel
def _best(output: Singles2, row: int, count: int) -> int:
    best, highest = 0, output[row, 0]
    for choice in range(1, count):
        best = choice if output[row, choice] > highest else best
        highest = max(highest, output[row, choice])
    return best


@kernel
def _value(output: Singles2, row: int, count: int, choice: int) -> float:
    advantages = 0.0
    for other in range(count):
        advantages += output[row, other]
    return float(output[row, count] + output[row, choice] - advantages / count)


@kernel(inline="always")
def _unit(state: DqnState) -> float:
    return state.buffer.return_size / RETURN_SIZE if state.buffer.return_size > 0 else 1.0


@kernel
def update(state: DqnState) -> None:
    """Draw a batch and learn from it."""
    batch, work, rows, count = state.batch, state.work, len(state.best), len(state.actions)
    measure(state.buffer)
    draw(state.buffer, batch, state.rng)
    forward(state.network, work, batch.next_inputs, rows)
    for row in range(rows):
        state.best[row] = _best(work.output, row, count)
    forward(state.target, work, batch.next_inputs, rows)
    for row in range(rows):
        later = _value(work.output, row, count, state.best[row])
        state.targets[row] = batch.returns[row] / _unit(state) + batch.discounts[row] * later
    forward(state.network, work, batch.inputs, rows)
    for row in range(rows):
        taken = int(batch.actions[row, 0])
        error = _value(work.output, row, count, taken) - state.targets[row]
        error = min(max(error, -HUBER_LIMIT), HUBER_LIMIT) / rows
        for choice in range(count):
            work.output_gradient[row, choice] = -error / count
        work.output_gradient[row, taken] += error
        work.output_gradient[row, count] = error
    backward(state.network, work, batch.inputs, rows, YES)
    descend(state.network, begin_update(state.schedule))
    if state.schedule.updates % FOLLOW_PERIOD == 0:
        if state.weight_decay > 0:
            shrink(state.network.first, FOLLOW_PERIOD * state.weight_decay)
            shrink(state.network.second, FOLLOW_PERIOD * state.weight_decay)
        follow(state.target, state.network, state.schedule.target_share)
        follow(state.average, state.network, averaging_share(state.schedule))


@kernel
def _act(state: DqnState, observation: Floats, action: Floats) -> bool:
    """Returns whether the buffer gained a transition."""
    buffer, count = state.buffer, len(state.actions)
    if state.frozen:
        buffer.waiting = False
    if is_ignored(buffer, observation):
        write_action(state.actions, ZERO, action)
        return False
    look(buffer, observation)
    if not state.frozen and state.spell == 0:
        excess = (state.epsilon - state.final_epsilon) * 0.5 ** (buffer.count / state.exploring)
        if state.schedule.updates == 0 or state.rng.random() < state.final_epsilon + excess:
            state.choice[0] = int(state.rng.random() * count)
            state.spell = int(1 / max(state.rng.random(), 1 / _LONGEST_SPELL))
    if state.frozen or state.spell == 0:
        network = state.average if state.frozen else state.network
        forward(network, state.work, buffer.current, ONE)
        state.choice[0] = _best(state.work.output, ZERO, count)
    explored = state.spell > 0
    state.spell = 0 if state.frozen else max(state.spell - 1, 0)
    write_action(state.actions, int(state.choice[0]), action)
    return not state.frozen and add_decision(buffer, state.choice, explored)


@kernel(inline="always")
def _learn(state: DqnState) -> None:
    for _ in range(updates_due(state.schedule, state.buffer)):
        update(state)


@kernel
def _start(state: DqnState, observation: Floats, action: Floats) -> None:
    state.buffer.waiting, state.spell = False, 0
    _act(state, observation, action)


@kernel
def _step(state: DqnState, reward: float, observation: Floats, action: Floats) -> None:
    add_reward(state.buffer, reward)
    if _act(state, observation, action):
        _learn(state)


@kernel
def _end(state: DqnState, reward: float) -> None:
    add_reward(state.buffer, reward)
    if not state.frozen and end_episode(state.buffer):
        _learn(state)


@kernel
def _action_values(state: DqnState, observation: Floats, values: Floats) -> None:
    look(state.buffer, observation)
    forward(state.average, state.work, state.buffer.current, ONE)
    output = state.work.output
    base = _value(output, ZERO, len(values), ZERO) - output[0, 0]
    for choice in range(len(values)):
        values[choice] = (base + output[0, choice]) * _unit(state)


class Dqn(CompiledAgent[DqnSettings, DqnState]):
    """Double, duelling deep Q-learning, for discrete actions and many inputs."""

    settings_type = DqnSettings
    kernels = AgentKernels(_start, _step, _end)

    def check(self, spec: TaskSpec) -> None:
        """It takes any numeric inputs, and actions that can be listed."""
        require_inputs(spec, MAX_INPUTS)
        discrete_actions(spec)

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> DqnState:
        """Tasks with more inputs get wider networks, and weight decay lest they memorise."""
        settings, actions = self.settings, discrete_actions(spec)
        buffer, rows = settings.new_buffer(spec, 1), settings.batch or 64
        columns = len(buffer.encoder.places)
        width = settings.width or (64 if columns <= 8 else 128)
        decay = 1e-4 if columns > 256 else 0.0
        network = new_network(columns, 0, width, len(actions) + 1, rng)
        return DqnState(
            rng=rng,
            schedule=settings.new_schedule(),
            epsilon=settings.epsilon,
            final_epsilon=settings.final_epsilon,
            exploring=settings.exploring,
            weight_decay=decay if settings.weight_decay is None else settings.weight_decay,
            actions=actions,
            buffer=buffer,
            batch=new_batch(buffer, rows),
            network=network,
            target=follower(network),
            average=follower(network),
            work=new_workspace(network, rows),
            best=np.zeros(rows, np.int64),
            targets=np.zeros(rows),
            choice=np.zeros(1),
        )

    def action_values(self, observation: Floats) -> Floats:
        """The frozen policy's value of each action, in the task's units of reward."""
        if not self._is_ready:
            raise self._before_init()
        numbers = np.ascontiguousarray(observation, dtype=np.float64)
        if numbers.shape != self.observation.numbers.shape or not np.isfinite(numbers).all():
            shape = self.observation.numbers.shape
            raise IllegalObservation(f"an observation must be finite numbers of the shape {shape}")
        values = np.empty(len(self.state.actions))
        _action_values(self.state, numbers, values)
        return values
