"""Q-learning on self-organising maps, after A. J. Smith.

An input map quantises the observation, and Q(i, a) values action a at its unit i. At each step:

1. The decision (i, a) of h steps ago is scored by R = Σ_{k=0..h} γ^k r_k, without a bootstrap.
2. `som-double` alone: if R > Q(i, a), the action map moves towards the action that was sent.
3. Q(j, c) += α N_in(j, i) N_out(c, a) (R − Q(j, c)). In `som` each N is 1 at the decision and 0
   elsewhere. `som-neighbourhood` spreads over the input map, and `som-double` over both.
4. The unit nearest the observation picks an action, ε-greedily. In `som-double` that is a unit of
   the action map, whose weights are sent with noise added.
5. The input map trains on one observation drawn from a buffer of recent ones.

A step whose action will be ignored is no decision, and its observation stays out of the buffer.

Source: lecture 20 of the University of Edinburgh's reinforcement learning course, 2007, which
describes Smith (2002), Neural Networks 15:1107-1124. The schedules, the shape of N and the handling
of episodes are ours; docs/som.md lists each inference.

Departures, both ours:
- A decision made within h steps of choosing p values action a at Q(i, a) + C(p, a). Before step 2,
  C(p, a) += β α (R − Q(i, a) − C(p, a)), and steps 2 and 3 then use R − C(p, a) for R. All units
  share C, so it soon learns such things as not to undo the last action.
- `som-double` charges a decision whose relief does not last: see `_charge_revisits`.
"""

import math

from polyglue.agents.policies import epsilon_greedy
from polyglue.agents.som.kohonen import KohonenMap, set_neighbourhood, train, winner
from polyglue.agents.som.moments import RunningMoments, update_moments
from polyglue.agents.som.pending import Pending, add_reward, oldest_is_complete, pop, push, slot_of
from polyglue.agents.som.schedule import Schedule, value_at
from polyglue.agents.spaces import InputScaler, scale_inputs, write_action
from rlglue_bridge.compiled import AgentState, Floats, Floats2, kernel

NO_FLAG = NO_CONTEXT = -1
_REVISIT_WIDTH = 0.8  # σ, in units: sensor noise often hands a revisit to a neighbour


class SomState(AgentState):
    """The state of all three agents."""

    flag: int  # where the observation says that the action will be ignored, or NO_FLAG
    scaler: InputScaler
    x: Floats  # the scaled observation, without the flag
    inputs: KohonenMap
    buffer: Floats2
    buffered: int = 0  # observations ever put in the buffer
    q: Floats2  # (input units, actions or action units)
    context: Floats2  # C: (the choice before, this choice); empty if β is 0
    context_rate: float  # β
    values: Floats  # scratch: Q + C for each choice
    last_choice: int = NO_CONTEXT
    since_choice: int = 0  # steps
    pending: Pending
    alpha: Schedule
    epsilon: Schedule
    input_spread: float  # σ of the Q update, as a multiple of the map's σ
    output_spread: float
    actions: Floats2  # the fixed actions; or, with an action map, the lowest and the highest
    outputs: KohonenMap  # it has no units where the actions are fixed
    noise: Schedule
    overshoot: float
    moments: RunningMoments  # of the reward
    revisit_cost: float
    poor_rewards: int = 0  # how many in a row, up to now, were below the mean
    steps: int = 0  # of learning; the clock of every schedule


@kernel
def start(state: SomState, observation: Floats, action: Floats) -> None:
    """Begin an episode."""
    state.pending.count = 0  # the last episode may have been cut off
    state.last_choice = NO_CONTEXT
    _act(state, observation, action)


@kernel
def step(state: SomState, reward: float, observation: Floats, action: Floats) -> None:
    """Learn from the decision whose return is now complete, and act."""
    _collect(state, reward)
    if oldest_is_complete(state.pending):
        _learn_from_oldest(state)
    _act(state, observation, action)


@kernel
def end(state: SomState, reward: float) -> None:
    """No more reward will come, so every pending return is complete."""
    _collect(state, reward)
    while state.pending.count:
        _learn_from_oldest(state)


@kernel
def _collect(state: SomState, reward: float) -> None:
    if state.frozen:
        state.pending.count = 0
        return
    add_reward(state.pending, reward)
    update_moments(state.moments, reward)
    state.poor_rewards = state.poor_rewards + 1 if reward < state.moments.mean else 0


@kernel
def _learn_from_oldest(state: SomState) -> None:
    pending = state.pending
    slot = pop(pending)
    unit, choice, R = pending.units[slot], pending.choices[slot], pending.returns[slot]
    alpha, before = value_at(state.alpha, state.steps), pending.contexts[slot]
    if before != NO_CONTEXT:
        error = R - state.q[unit, choice] - state.context[before, choice]
        state.context[before, choice] += state.context_rate * alpha * error
        R -= state.context[before, choice]
    if state.outputs.rows and R > state.q[unit, choice]:
        train(state.outputs, choice, pending.sent[slot], state.steps)
    _update_q(state, unit, choice, R, alpha)


@kernel
def _update_q(state: SomState, unit: int, choice: int, R: float, alpha: float) -> None:
    q, inputs, outputs = state.q, state.inputs, state.outputs
    set_neighbourhood(inputs, unit, state.input_spread * value_at(inputs.width, state.steps))
    if outputs.rows:
        set_neighbourhood(
            outputs, choice, state.output_spread * value_at(outputs.width, state.steps)
        )
    for j in range(len(q)):
        share = alpha * inputs.neighbourhood[j]
        if share == 0:
            continue
        if outputs.rows:
            for c in range(q.shape[1]):
                q[j, c] += share * outputs.neighbourhood[c] * (R - q[j, c])
        else:
            q[j, choice] += share * (R - q[j, choice])


@kernel
def _act(state: SomState, observation: Floats, action: Floats) -> None:
    state.since_choice += 1
    if state.flag != NO_FLAG and observation[state.flag] != 0:
        write_action(state.actions, 0, action)
    else:
        _perceive(state, observation)
        _decide(state, winner(state.inputs, state.x), action)
    if not state.frozen:
        if state.buffered:
            x = state.buffer[int(state.rng.random() * min(state.buffered, len(state.buffer)))]
            train(state.inputs, winner(state.inputs, x), x, state.steps)
        state.steps += 1


@kernel
def _perceive(state: SomState, observation: Floats) -> None:
    scale_inputs(state.scaler, observation, not state.frozen)
    x, row = state.x, state.buffered % len(state.buffer)
    for i in range(len(x)):
        value = state.scaler.scaled[i + 1 if 0 <= state.flag <= i else i]
        x[i] = min(value, 2.0) if value > -1 else -1.0  # one wild value must not wreck the map
        if not state.frozen:
            state.buffer[row, i] = x[i]
    state.buffered += not state.frozen


@kernel
def _decide(state: SomState, unit: int, action: Floats) -> None:
    is_recent = state.since_choice < len(state.pending.discounts)
    before = state.last_choice if state.context_rate and is_recent else NO_CONTEXT
    values = state.values
    for c in range(len(values)):
        values[c] = state.q[unit, c] + (0.0 if before == NO_CONTEXT else state.context[before, c])
    epsilon = 0.0 if state.frozen else value_at(state.epsilon, state.steps)
    choice = epsilon_greedy(values, epsilon, state.rng)
    state.last_choice, state.since_choice = choice, 0
    slot = 0
    if not state.frozen:
        if state.revisit_cost and state.poor_rewards:
            _charge_revisits(state, unit)
        slot = push(state.pending, unit, choice, before)
    if state.outputs.rows:
        _send(state, choice, slot, action)
    else:
        write_action(state.actions, choice, action)


@kernel
def _charge_revisits(state: SomState, unit: int) -> None:
    """Lower the return of each pending decision that found relief, only to come back here.

    A short return cannot tell putting a loss off from avoiding it. A decision that has seen
    nothing but poor rewards is spared: it may be one step of a longer way out.
    """
    pending = state.pending
    cost = state.revisit_cost * math.sqrt(state.moments.variance)
    set_neighbourhood(state.inputs, unit, _REVISIT_WIDTH)
    for place in range(pending.count):
        slot = slot_of(pending, place)
        if pending.ages[slot] > state.poor_rewards:
            pending.returns[slot] -= cost * state.inputs.neighbourhood[pending.units[slot]]


@kernel
def _send(state: SomState, choice: int, slot: int, action: Floats) -> None:
    """The action unit's weights plus noise, stretched from [0, 1] to the task's ranges."""
    noise = value_at(state.noise, state.steps)
    for part in range(len(action)):
        m = state.outputs.weights[choice, part]
        if not state.frozen:
            m += noise * (2 * state.rng.random() - 1)
            state.pending.sent[slot, part] = min(max(m, -state.overshoot), 1 + state.overshoot)
        m = min(max(m, 0.0), 1.0)
        low, high = state.actions[0, part], state.actions[1, part]
        action[part] = min(max((1 - m) * low + m * high, low), high)
