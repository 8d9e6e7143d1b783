"""`sac`: soft actor-critic (Haarnoja et al., 2018) with truncated quantile critics.

The policy is a = tanh(μ(s) + σ(s) ε), with ε standard normal. Each of two critics gives 16
quantiles z of h(return), and has a copy z' that follows it slowly (Kuznetsov et al., 2020). A
transition has the return R of up to n rewards, the discount Γ after them, and the observation s':

    h(x) = GAIN asinh(x / unit)
    y = h(R + Γ h⁻¹(z'(s', a') - α (ln π(a' | s') + H)))     32 of them; the highest are dropped
    critic's loss = mean over y of Σᵢ |τᵢ - [y < zᵢ]| Huber(zᵢ(s, a) - y),    τᵢ = (i + ½) / 16
    actor's loss = α ln π(a | s) - Σᵢ wᵢ zᵢ(s, a),    with a drawn afresh
    ln α ← ln α + rate (ln π(a | s) + H), for each part of the action

H is the target entropy. Quantiles pass through h unchanged, so it lets one network hold returns of
very different sizes without changing what is best. The weights w are fixed, and in proportion to
the slope of h⁻¹, so that the actor climbs the mean return.

Departures: the entropy bonus is centred on H, so that it pays nothing for lasting or for ending.
The noise in acting is partly correlated from step to step (Eberhard et al., 2023), and is larger
at first. Frozen, the agent acts on the mean μ of a running average of the actor's weights.
"""

import math
from dataclasses import dataclass

import numpy as np

from polyglue.agents.deep.inputs import MAX_INPUTS, Inputs
from polyglue.agents.deep.matrices import NO, ONE, YES, matrix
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
from polyglue.agents.simd import (
    LANES,
    Singles,
    Singles2,
    at_most,
    clamp,
    copy_sign,
    count_bits,
    exp,
    load,
    log,
    multiply_add,
    repeat,
    sqrt,
    store,
    total,
    where_positive,
)
from polyglue.agents.spaces import MAX_ACTIONS, require_inputs
from rlglue_bridge.compiled import AgentKernels, AgentState, CompiledAgent, Floats, Ints, kernel
from rlglue_bridge.errors import UnsuitableTask
from rlglue_bridge.settings import setting
from rlglue_bridge.taskspec import TaskSpec

MAX_ACTION_PARTS = 1000
QUANTILES = LANES  # of each critic
ATOMS = 2 * QUANTILES
GAIN, HUBER_LIMIT = 5.0, 0.2
ACTOR_PERIOD = 2  # updates
TEMPERATURE_RATE = 2e-3
# ln σ = MIDDLE + REACH x / √(1 + x²), with x the actor's output plus START. So σ starts near 1.
SIGMA_MIDDLE, SIGMA_REACH, SIGMA_START = -2.0, 3.0, 0.9
_FURTHEST = 30.0  # of asinh(return / unit)
_NOISE_CORRELATION = 0.9
_EARLY_NOISE, _EARLY_HALVING = 2.0, 1500  # its deviation, and the updates in which that halves
_LEVELS = ((np.arange(QUANTILES) + 0.5) / QUANTILES).astype(np.float32)


@dataclass(frozen=True)
class SacSettings(DeepSettings):
    """The settings of `sac`."""

    step_size: float = step_size_setting(1e-3)
    discount: float = discount_setting(0.997)
    return_steps: int = return_steps_setting(3)
    recency: float = recency_setting(0.5)
    averaging: float = averaging_setting(0.02)
    dropped: int = setting(4, f"how many of the {ATOMS} quantiles a target drops", 0, ATOMS - 1)
    entropy: float = setting(
        -0.5, "the policy's target entropy for each part of an action", -5, 0.6
    )
    temperature: float = setting(0.02, "α at the start", 1e-6, 10)
    correlated: float = setting(0.5, "the share of the exploration noise that changes slowly", 0, 1)


class SacState(AgentState):
    """The networks, the buffer, and the numbers of the latest batch."""

    schedule: Schedule
    dropped: int
    entropy: float  # the target, for a whole action
    temperature: float
    correlated: float
    low: Floats
    high: Floats
    int_count: int
    buffer: ReplayBuffer
    batch: Batch
    actor: Network  # its outputs are the means, then what sets the deviations
    average: Network
    critic_1: Network
    critic_2: Network
    target_1: Network
    target_2: Network
    actor_work: Workspace
    critic_work: Workspace
    # The policy's draws for a batch, flat, with each row's parts side by side:
    noise: Singles  # ε
    means: Singles  # μ, and then the action
    spreads: Singles  # the actor's output, and then σ ε
    slopes: Singles  # of ln σ against the actor's output
    densities: Singles  # ln π
    surprises: Floats  # (rows,): ln π of the whole action, plus the target entropy
    targets: Singles2  # (rows, ATOMS), of which each row's first `kept` count
    kept: Ints
    atoms: Singles
    drift: Floats  # the slow part of the exploration noise
    choice: Floats  # the latest action, in [-1, 1]


@kernel
def _sample_policy(state: SacState, inputs: Inputs, rows: int) -> None:
    """Draw actions into the critics' workspace, with what their gradients will need."""
    forward(state.actor, state.actor_work, inputs, rows)
    output, parts = state.actor_work.output, len(state.low)
    for row in range(rows):
        for part in range(parts):
            at = row * parts + part
            state.noise[at] = state.rng.standard_normal()
            state.means[at], state.spreads[at] = output[row, part], output[row, parts + part]
    one, two = repeat(1.0), repeat(2.0)
    for at in range(0, rows * parts, LANES):
        raw, noise = load(state.spreads, at) + repeat(SIGMA_START), load(state.noise, at)
        shrink = one / sqrt(multiply_add(raw, raw, one))
        reach = repeat(SIGMA_REACH) * shrink
        log_deviation = multiply_add(raw, reach, repeat(SIGMA_MIDDLE))
        spread = exp(log_deviation) * noise
        unsquashed = load(state.means, at) + spread
        size = copy_sign(unsquashed, one)
        tail = exp(clamp(repeat(-2.0) * size, repeat(-40.0), one))
        # ln(1 - tanh² u) = ln 4 - 2 |u| - 2 ln(1 + exp(-2 |u|))
        constant = repeat(math.log(4) + 0.5 * math.log(2 * math.pi))
        gaussian = repeat(-0.5) * noise * noise - log_deviation - constant
        store(state.densities, at, multiply_add(two, size + log(one + tail), gaussian))
        store(state.means, at, copy_sign((one - tail) / (one + tail), unsquashed))
        store(state.spreads, at, spread)
        store(state.slopes, at, reach * shrink * shrink)
    for row in range(rows):
        surprise = state.entropy
        for part in range(parts):
            state.critic_work.actions[row, part] = state.means[row * parts + part]
            surprise += state.densities[row * parts + part]
        state.surprises[row] = surprise


@kernel
def _unit(state: SacState) -> float:
    """The size of a usual return. A vast reward at an episode's end must not drown the others."""
    buffer = state.buffer
    unit = buffer.return_size
    if buffer.reward_size > 0 and buffer.discount < 1:
        unit = min(unit, buffer.reward_size / (1 - buffer.discount))
    return unit if unit > 0 else 1.0


@kernel
def _set_targets(state: SacState, rows: int) -> None:
    """Fill `state.targets` with the values y that are kept."""
    batch, work, targets, atoms = state.batch, state.critic_work, state.targets, state.atoms
    _sample_policy(state, batch.next_inputs, rows)
    one, unit, first = repeat(1.0), _unit(state), 0
    for target in (state.target_1, state.target_2):
        forward(target, work, batch.next_inputs, rows)
        for row in range(rows):
            value = load(work.output, row * QUANTILES)
            value = (value - repeat(state.temperature * state.surprises[row])) * repeat(1 / GAIN)
            grown = exp(clamp(value, repeat(-_FURTHEST), repeat(_FURTHEST)))
            earned = repeat(min(max(batch.returns[row] / unit, -1e12), 1e12))
            value = multiply_add(repeat(batch.discounts[row] / 2), grown - one / grown, earned)
            size = log(copy_sign(value, one) + sqrt(multiply_add(value, value, one)))
            store(targets, row * ATOMS + first, copy_sign(size, value) * repeat(GAIN))
        first += QUANTILES
    for row in range(rows):
        left, right = load(targets, row * ATOMS), load(targets, row * ATOMS + QUANTILES)
        store(atoms, 0, left)
        store(atoms, QUANTILES, right)
        left, right, kept = repeat(0.0) - left, repeat(0.0) - right, 0
        for atom in range(ATOMS):
            value = atoms[atom]
            as_high = count_bits(at_most(left, -value)) + count_bits(at_most(right, -value))
            targets[row, kept] = value
            kept += as_high > state.dropped
        state.kept[row] = kept


@kernel
def _critic_gradient(state: SacState, critic: Network, rows: int) -> None:
    """Add the gradient of the critic's loss, for the actions in the workspace."""
    work, batch = state.critic_work, state.batch
    forward(critic, work, batch.inputs, rows)
    levels, low, high = load(_LEVELS, 0), repeat(-HUBER_LIMIT), repeat(HUBER_LIMIT)
    for row in range(rows):
        quantiles = load(work.output, row * QUANTILES)
        errors = excess = repeat(0.0)
        for atom in range(state.kept[row]):
            error = clamp(quantiles - repeat(state.targets[row, atom]), low, high)
            errors, excess = errors + error, excess + where_positive(error, error)
        gradient = (repeat(1.0) - levels) * excess + levels * (errors - excess)
        store(
            work.output_gradient, row * QUANTILES, gradient * repeat(1 / (rows * state.kept[row]))
        )
    backward(critic, work, batch.inputs, rows, YES)


@kernel
def _actor_gradient(state: SacState, rows: int) -> None:
    """Add the gradient of the actor's loss. It is first found against u = μ + σ ε."""
    work, inputs, parts = state.critic_work, state.batch.inputs, len(state.low)
    errors = state.actor_work.output_gradient
    _sample_policy(state, inputs, rows)
    for row in range(rows):
        for part in range(parts):
            errors[row, part] = 2 * state.temperature * work.actions[row, part] / rows
    for critic in (state.critic_1, state.critic_2):
        forward(critic, work, inputs, rows)
        for at in range(0, rows * QUANTILES, QUANTILES):
            value = load(work.output, at) * repeat(1 / GAIN)
            grown = exp(clamp(value, repeat(-_FURTHEST), repeat(_FURTHEST)))
            slope = grown + repeat(1.0) / grown
            store(work.output_gradient, at, repeat(-0.5 / rows) * slope / total(slope))
        backward(critic, work, inputs, rows, NO)
        for row in range(rows):
            for part in range(parts):
                errors[row, part] += work.action_gradient[row, part] * (
                    1 - work.actions[row, part] ** 2
                )
    for row in range(rows):
        for part in range(parts):
            at = row * parts + part
            widening = errors[row, part] * state.spreads[at] - state.temperature / rows
            errors[row, parts + part] = widening * state.slopes[at]
    backward(state.actor, state.actor_work, inputs, rows, YES)


@kernel
def update(state: SacState) -> None:
    """Draw a batch and learn from it."""
    batch, rows, parts = state.batch, len(state.kept), len(state.low)
    step_size = begin_update(state.schedule)
    measure(state.buffer)
    draw(state.buffer, batch, state.rng)
    _set_targets(state, rows)
    for row in range(rows):
        for part in range(parts):
            state.critic_work.actions[row, part] = batch.actions[row, part]
    for critic in (state.critic_1, state.critic_2):
        _critic_gradient(state, critic, rows)
        descend(critic, step_size)
    if state.schedule.updates % ACTOR_PERIOD == 0:
        _actor_gradient(state, rows)
        descend(state.actor, step_size)
        shortfall = 0.0
        for row in range(rows):
            shortfall += state.surprises[row] / (rows * parts)
        state.temperature *= math.exp(TEMPERATURE_RATE * min(max(shortfall, -1.0), 1.0))
        state.temperature = min(max(state.temperature, 1e-6), 10.0)
    if state.schedule.updates % FOLLOW_PERIOD == 0:
        follow(state.target_1, state.critic_1, state.schedule.target_share)
        follow(state.target_2, state.critic_2, state.schedule.target_share)
        follow(state.average, state.actor, averaging_share(state.schedule))


@kernel
def _act(state: SacState, observation: Floats, action: Floats) -> bool:
    """Returns whether the buffer gained a transition."""
    buffer, output, parts = state.buffer, state.actor_work.output, len(action)
    deciding = not is_ignored(buffer, observation)
    if deciding:
        look(buffer, observation)
        actor = state.average if state.frozen else state.actor
        forward(actor, state.actor_work, buffer.current, ONE)
    for part in range(parts):
        unsquashed = output[0, part] if deciding else 0.0
        if deciding and not state.frozen:
            fresh = math.sqrt(1 - _NOISE_CORRELATION**2) * state.rng.standard_normal()
            state.drift[part] = _NOISE_CORRELATION * state.drift[part] + fresh
            noise = math.sqrt(state.correlated) * state.drift[part]
            noise += math.sqrt(1 - state.correlated) * state.rng.standard_normal()
            raw = output[0, parts + part] + SIGMA_START
            squashed = raw / math.sqrt(1 + raw * raw)
            unsquashed += noise * math.exp(SIGMA_MIDDLE + SIGMA_REACH * squashed)
            unsquashed += (
                _EARLY_NOISE * 0.5 ** (state.schedule.updates / _EARLY_HALVING) * state.drift[part]
            )
        state.choice[part] = math.tanh(unsquashed)
        low, high, share = state.low[part], state.high[part], (1 + state.choice[part]) / 2
        if part < state.int_count:
            action[part] = min(low + math.floor((high - low + 1) * share), high)
        else:
            action[part] = min(max(low + (high - low) * share, low), high)
    if state.frozen:
        buffer.waiting = False
    return deciding and not state.frozen and add_decision(buffer, state.choice, False)


@kernel(inline="always")
def _learn(state: SacState) -> None:
    for _ in range(updates_due(state.schedule, state.buffer)):
        update(state)


@kernel
def _start(state: SacState, observation: Floats, action: Floats) -> None:
    state.buffer.waiting = False
    _act(state, observation, action)


@kernel
def _step(state: SacState, reward: float, observation: Floats, action: Floats) -> None:
    add_reward(state.buffer, reward)
    if _act(state, observation, action):
        _learn(state)


@kernel
def _end(state: SacState, reward: float) -> None:
    add_reward(state.buffer, reward)
    if not state.frozen and end_episode(state.buffer):
        _learn(state)


class Sac(CompiledAgent[SacSettings, SacState]):
    """Soft actor-critic with truncated quantile critics, for continuous actions."""

    settings_type = SacSettings
    kernels = AgentKernels(_start, _step, _end)

    def check(self, spec: TaskSpec) -> None:
        """It takes real actions, ints beside them, and more int actions than can be listed."""
        require_inputs(spec, MAX_INPUTS)
        space = spec.actions
        if space.chars or not 1 <= space.size <= MAX_ACTION_PARTS:
            raise UnsuitableTask(f"it needs an action of 1 to {MAX_ACTION_PARTS:,} numbers")
        low, high = space.bounds()
        if not (np.abs([low, high]) < 1e30).all():
            raise UnsuitableTask("it needs bounds on the actions, and the task spec gives none")
        if not space.double_count and np.log(high - low + 1).sum() < math.log(MAX_ACTIONS + 0.5):
            raise UnsuitableTask("it needs continuous actions, and the task's are discrete")

    def build(self, spec: TaskSpec, rng: np.random.Generator) -> SacState:
        """Tasks with more inputs and actions get wider networks and larger batches."""
        settings, inputs, parts = self.settings, spec.observations.size, spec.actions.size
        small = inputs + parts < 8
        width, rows = (
            settings.width or (64 if small else 128),
            settings.batch or (64 if small else 128),
        )
        buffer = settings.new_buffer(spec, parts)
        columns = len(buffer.encoder.places)
        actor = new_network(columns, 0, width, 2 * parts, rng)
        critics = [new_network(columns, parts, width, QUANTILES, rng) for _ in range(2)]
        noise, means, spreads, slopes, densities = matrix(5, rows * parts + LANES)
        low, high = spec.actions.bounds()
        return SacState(
            rng=rng,
            schedule=settings.new_schedule(),
            dropped=settings.dropped,
            entropy=settings.entropy * parts,
            temperature=settings.temperature,
            correlated=settings.correlated,
            low=low,
            high=high,
            int_count=spec.actions.int_count,
            buffer=buffer,
            batch=new_batch(buffer, rows),
            actor=actor,
            average=follower(actor),
            critic_1=critics[0],
            critic_2=critics[1],
            target_1=follower(critics[0]),
            target_2=follower(critics[1]),
            actor_work=new_workspace(actor, rows),
            critic_work=new_workspace(critics[0], rows),
            noise=noise,
            means=means,
            spreads=spreads,
            slopes=slopes,
            densities=densities,
            surprises=np.zeros(rows),
            targets=matrix(rows, ATOMS),
            kept=np.zeros(rows, np.int64),
            atoms=np.zeros(ATOMS, np.float32),
            drift=rng.standard_normal(parts),
            choice=np.zeros(parts),
        )
