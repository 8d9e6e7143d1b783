"""Q(λ) by replay, on tile-coded values. Runs of remembered steps are replayed backwards, towards

    target(s, a) = (1 - β) r + γ (G(s') - c - κ (max Q(s, ·) - Q(s, a)))
    G(s') = max Q(s', ·) + β novelty(s') + λ (target(s', a') - Q(s', a'))

where r is centred and scaled, β is the curiosity, c keeps the values near 0, and κ widens the gaps
between actions (advantage learning). As in Watkins's Q(λ), the last term applies only where a' is
greedy; elsewhere G is lowered a little. After an ending, G is `end_value_of`.
"""

import numpy as np

from polyglue.agents.ace import replay_buffer, tilings
from polyglue.agents.ace import values as tile_values
from polyglue.agents.ace.action_similarity import measure_similarity
from polyglue.agents.ace.best_episode import BestEpisode, recall
from polyglue.agents.ace.feature_selection import Selection
from polyglue.agents.ace.replay_buffer import CONTINUED, ENDED, UNKNOWN, Buffer, index_of
from polyglue.agents.ace.rewards import RECURRENCES, Rewards, winsorised
from polyglue.agents.ace.settings import AceSettings
from polyglue.agents.ace.values import NOVELTY, OWN, SHARED, STEP_SIZE, read, update, value_and_gap
from polyglue.agents.simd import LANES, prefetch
from polyglue.agents.tiles import Tiles
from rlglue_bridge.compiled import Floats, State, kernel
from rlglue_bridge.extra import seeks_episode_return
from rlglue_bridge.taskspec import TaskSpec

RUN, LATEST_RUN = 32, 8  # steps in a replayed run, and in the one that ends at the present
SHORTEST_HORIZON, LONGEST_HORIZON = 30.0, 130.0
PLAIN_HORIZON = 10  # up to this horizon, gaps are not widened
HALVING_STEPS, EARLY_STEPS = 150_000, 8000  # the step size halves, and so do the extra replays
CAUTION = 0.08  # a state is valued this far from its best action towards the one that was taken
HOLD = 0.04  # how firmly the known values are held at `optimism` under an unknown 0
PERSISTENCE = 0.85  # the correlation of the exploration noise from one step to the next


class Learner(State):
    """Values are in ranges of the rewards, and are centred."""

    buffer: Buffer
    rewards: Rewards
    coder: tilings.TileCoder
    values: tile_values.Values
    best: BestEpisode
    noise: Floats  # per action: slowly changing standard normal numbers
    tiles: Tiles  # scratch for `evaluate`
    replays: int
    step_size: float
    trace_decay: float
    widen_gaps: bool
    repeat_best: bool
    horizon: float  # 0 stands for auto
    curiosity: float
    optimism: float
    aspiration: float
    exploration: float
    action_sharing: float
    successes: float = 0.0  # evidence from rewards above the mean
    # Running means over the replayed steps:
    usual_gain: float = 0.0  # of reward plus bonus
    usual_value: float = 0.0
    usual_centre: float = 0.0
    start_value: float = 0.0
    error_variance: float = 0.0


def new_learner(settings: AceSettings, spec: TaskSpec, actions: int) -> Learner:
    """A learner that has seen nothing."""
    values, inputs = tile_values.new_values(actions, settings.tilings), spec.observations
    extremes = np.full((2, RECURRENCES if settings.winsorise else 1), -np.inf)
    return Learner(
        buffer=replay_buffer.new_buffer(2 * inputs.size, settings.tilings),
        rewards=Rewards(per_episode=seeks_episode_return(spec), extremes=extremes),
        coder=tilings.new_coder(inputs, settings, len(values.table)),
        values=values,
        noise=np.zeros(actions),
        tiles=np.zeros(settings.tilings, dtype=np.int32),
        best=BestEpisode(),
        horizon=settings.horizon or 0.0,
        **{n: v for n, v in vars(settings).items() if hasattr(Learner, n) and n != "horizon"},
    )


@kernel
def _scales(learner: Learner) -> tuple[float, float, float]:
    """The horizon; the reward that an ending forgoes; and the range of rewards, that included."""
    rewards = learner.rewards
    horizon = min(max((rewards.length or 45.0) * 1.1, SHORTEST_HORIZON), LONGEST_HORIZON)
    horizon = learner.horizon or horizon * (1 + rewards.per_episode / 2)  # a whole return counts
    horizon = 1.0 if rewards.length == 1 and rewards.episode_steps == 0 else horizon
    noise = 20 * rewards.roughness**4 / (abs(rewards.mean) + 1e-300)  # a reset must stand out
    reset_steps = rewards.reset_steps + min(noise, rewards.length / 4, 30.0)
    forgone = rewards.mean * (horizon - 1 if rewards.per_episode else reset_steps * (horizon > 1))
    return horizon, forgone, max(rewards.spread, abs(forgone)) or 1.0


@kernel
def note_evidence(learner: Learner, reward: float, ended: bool) -> None:
    """Count a reward towards the fading of curiosity. Where steps pay, survival is a success."""
    horizon, forgone, unit = _scales(learner)
    excess = (reward - learner.rewards.mean - ended * forgone) / unit
    learner.successes += min(max(excess, 0.0), 1.0) ** 3 + max(forgone, 0.0) / unit / horizon


@kernel
def curiosity_of(learner: Learner) -> float:
    """β. It fades slowly with time, and fast with success."""
    evidence = learner.successes + learner.rewards.count / 6000 + 0.5
    return float(learner.curiosity / (evidence + learner.curiosity) * (_scales(learner)[0] > 1))


@kernel
def end_value_of(learner: Learner, weight: float) -> float:
    """The centred value of what follows an ending, if rewards are multiplied by `weight`.

    For return per episode that is nothing. For reward per step it is the next start, which for a
    while is hoped to go as well as the best episode so far.
    """
    rewards, (horizon, forgone, _) = learner.rewards, _scales(learner)
    rate = 0.0 if rewards.per_episode else rewards.best_rate
    value = horizon * (weight * (rate - rewards.mean) - learner.usual_centre)
    if rewards.per_episode:
        return value
    hope = learner.aspiration * min(max(value - learner.start_value, 0.0), 1.0)
    return learner.start_value - weight * forgone + hope / (1 + rewards.episodes / 2000)


@kernel
def replay(learner: Learner, last: int, length: int) -> None:
    """Update up to `length` steps backwards from step number `last`, each from the one after."""
    buffer, values, rewards = learner.buffer, learner.values, learner.rewards
    (horizon, _, unit), curiosity = _scales(learner), curiosity_of(learner)
    discount, weight, count = 1 - 1 / horizon, (1 - curiosity) / unit, len(learner.tiles)
    step_size = learner.step_size / count / (1 + buffer.steps / HALVING_STEPS)
    step_size *= 0.1 if horizon == 1 else 1.0  # with nothing to propagate, haste only fits noise
    centre = learner.usual_gain + HOLD * (learner.usual_value + learner.optimism)
    learner.usual_centre += 1e-3 * (centre - learner.usual_centre)
    # Gaps shrink as the horizon grows, and widening them amplifies noise too.
    widening = learner.widen_gaps * max(1 - np.sqrt(PLAIN_HORIZON / horizon), 0.0)
    ahead, end_value = 0.0, end_value_of(learner, weight)
    for step in range(last, max(last - length, buffer.steps - buffer.size - 1), -1):
        t = index_of(buffer, step)
        tiles, choice, outcome = buffer.tiles[t], buffer.choice[t], buffer.outcome[t]
        for i in range(0, count, LANES):  # processors do not foresee a walk backwards by rows
            prefetch(buffer.tiles, index_of(buffer, step - 2) * count + i)
        read(values, tiles, False)
        value, gap = value_and_gap(values, choice)
        reward, target = 0.0, value
        if outcome == ENDED or (outcome == CONTINUED and step < last):
            reward = weight * (winsorised(rewards, buffer.reward[t]) - rewards.mean)
            ahead = end_value if outcome == ENDED else ahead
            target = buffer.target[t] = reward + discount * (ahead - centre - widening * gap)
            learner.error_variance += 0.001 * ((target - value) ** 2 - learner.error_variance)
            update(values, tiles, choice, step_size * values.sums[STEP_SIZE] * (target - value))
            value, gap = value_and_gap(values, choice)
        bonus = curiosity * values.sums[NOVELTY] / count
        best = value + gap + bonus
        ahead = best + learner.trace_decay * (target - value)
        ahead = best - CAUTION * gap if gap and outcome != UNKNOWN else ahead
        learner.usual_gain += 5e-5 * (reward + bonus - learner.usual_gain)
        learner.usual_value += 2e-4 * (best - learner.usual_value)
        if buffer.outcome[index_of(buffer, step - 1)] != CONTINUED:
            learner.start_value += 0.02 * (best - learner.start_value)


@kernel
def learn_and_choose(learner: Learner, rng: np.random.Generator) -> int:
    """Replay, then choose for the latest step by Thompson sampling, with draws that persist."""
    buffer, values, noise = learner.buffer, learner.values, learner.noise
    t, sums = index_of(buffer, buffer.steps - 1), values.sums
    tilings.locate(learner.coder, buffer.signals[t], buffer.tiles[t])
    runs = learner.replays * (1 + 1 / (1 + buffer.steps / EARLY_STEPS))
    for _ in range(int(runs + rng.random())):  # recent steps come up more often
        replay(learner, buffer.steps - 1 - int(buffer.size * rng.random() ** 2), RUN)
    replay(learner, buffer.steps - 1, LATEST_RUN)
    read(values, buffer.tiles[t], True)
    deviation = 0.45 * np.sqrt(learner.error_variance) + 0.14 / _scales(learner)[0]
    for choice in range(len(noise)):
        noise[choice] = rng.normal(PERSISTENCE * noise[choice], np.sqrt(1 - PERSISTENCE**2))
        uncertainty = sums[OWN + len(noise) + choice] / len(learner.tiles)
        spread = learner.exploration * deviation * np.sqrt(uncertainty) + 1e-9  # breaks ties
        sums[OWN + choice] += spread * noise[choice]
    best = recall(learner.best, buffer, learner.rewards, rng.random() * learner.repeat_best)
    best = best if best >= 0 else int(sums[OWN : OWN + len(noise)].argmax())
    tile_values.count_try(values, buffer.tiles[t], best)
    return best


@kernel
def evaluate(learner: Learner, signals: Floats, action_values: Floats) -> None:
    """Write each action's value."""
    sums = learner.values.sums
    tilings.locate(learner.coder, signals, learner.tiles)
    read(learner.values, learner.tiles, False)
    for choice in range(len(action_values)):
        action_values[choice] = np.float64(sums[SHARED]) + sums[OWN + choice]


@kernel
def error_at(learner: Learner, t: int) -> float:
    """The target of the step at index t, less its value."""
    buffer, values = learner.buffer, learner.values
    read(values, buffer.tiles[t], False)
    error = buffer.target[t] - value_and_gap(values, buffer.choice[t])[0]
    return 0.0 if buffer.outcome[t] == UNKNOWN else float(error)


@kernel
def retile(learner: Learner, selection: Selection, rng: np.random.Generator) -> None:
    """Lay new tilings, and fit them to the remembered targets."""
    buffer, values, coder = learner.buffer, learner.values, learner.coder
    tilings.lay(coder, selection, _scales(learner)[0] == 1, rng)
    values.occupied.fill(0.0)
    values.table.fill(0.0)
    values.table[:, OWN + values.actions :].fill(1.0)
    for t in range(buffer.size):
        tilings.locate(coder, buffer.signals[t], buffer.tiles[t])
        if t != index_of(buffer, buffer.steps - 1):  # which has yet to be acted in
            tile_values.count_try(values, buffer.tiles[t], buffer.choice[t])
    measure_similarity(values.similarity, selection.predictor, buffer, learner.action_sharing)
    updates = 4 * buffer.size
    for done in range(updates):
        t = int(buffer.size * rng.random())
        error = error_at(learner, t)
        if error:
            update(values, buffer.tiles[t], buffer.choice[t], (1 - done / updates) * error)
