"""Learning from remembered steps: replay, and moving what is known onto new tilings."""

import numpy as np

from polyglue.agents.ace.layout import Layout, lay_tilings, locate, new_layout
from polyglue.agents.ace.memory import (
    CONTINUED,
    ENDED,
    UNKNOWN,
    Memory,
    below,
    index_of,
    new_memory,
)
from polyglue.agents.ace.outlook import (
    Outlook,
    curiosity_now,
    discount_now,
    is_bandit,
    new_outlook,
    reward_weights,
    scaled,
)
from polyglue.agents.ace.relevance import judge_signals, sample_knots, tally_error
from polyglue.agents.ace.settings import AceSettings
from polyglue.agents.ace.values import (
    NOVELTY,
    OWN,
    PACE,
    SHARED,
    Values,
    best_own,
    clear,
    count_try,
    count_visit,
    new_values,
    nudge,
    read,
    value_of,
)
from rlglue_bridge.compiled import State, kernel
from rlglue_bridge.taskspec import Space

HALVING_STEPS = 100_000  # of the step size
CAUTION = 0.1  # a state is valued this far from its best action towards the one that was taken
OPTIMISM = 0.1  # known values are held about this far under the 0 of an unknown tile
HOLD = 0.07  # how firmly
PLAIN_HORIZON = 11  # up to this horizon, gaps are not widened
FINEST, BANDIT_FINEST = 30.0, 8.0  # tiles across a signal's range
BANDIT_PACE = 0.1  # with nothing to propagate, fast replay would only fit the noise
REFIT_PASSES = 4
ERROR_SAMPLES = 30_000


class Learner(State):
    memory: Memory
    layout: Layout
    values: Values
    outlook: Outlook
    step_size: float
    trace_decay: float
    widen_gaps: bool
    # Running means over the replayed steps:
    usual_gain: float = 0.0  # of reward plus bonus
    usual_value: float = 0.0
    start_value: float = 0.0
    error_variance: float = 0.0


def new_learner(settings: AceSettings, inputs: Space, actions: int) -> Learner:
    values = new_values(actions)
    return Learner(
        memory=new_memory(2 * inputs.size, settings.tilings),
        layout=new_layout(settings, inputs, len(values.table)),
        values=values,
        outlook=new_outlook(settings),
        step_size=settings.step_size,
        trace_decay=settings.trace_decay,
        widen_gaps=settings.widen_gaps,
    )


@kernel
def replay(learner: Learner, last: int, length: int) -> None:
    """Update up to `length` steps backwards from step number `last`, each from the one after."""
    memory, values, outlook = learner.memory, learner.values, learner.outlook
    sums, tilings = values.sums, memory.tiles.shape[1]
    discount, curiosity = discount_now(outlook), curiosity_now(outlook)
    weight, bad_ending_weight = reward_weights(outlook)
    pace = learner.step_size / tilings / (1 + memory.steps / HALVING_STEPS)
    pace *= BANDIT_PACE if is_bandit(outlook) else 1.0
    centre = learner.usual_gain + HOLD * (learner.usual_value + OPTIMISM)
    # Gaps shrink as the horizon grows, and widening them amplifies noise too.
    widening = learner.widen_gaps * max(1 - np.sqrt(PLAIN_HORIZON * (1 - discount)), 0.0)
    ahead = 0.0
    for step in range(last, max(last - length, memory.steps - len(memory.choice) - 1, -1), -1):
        t = index_of(memory, step)
        tiles, choice, outcome = memory.tiles[t], memory.choice[t], memory.outcome[t]
        read(values, tiles, sums)
        reward = unlearned = 0.0
        if outcome == ENDED or (outcome == CONTINUED and step < last):
            reward = scaled(outlook, memory.reward[t])
            reward *= bad_ending_weight if outcome == ENDED and reward < 0 else weight
            ahead = learner.start_value if outcome == ENDED else ahead
            shortfall = best_own(values) - sums[OWN + choice]
            memory.target[t] = reward + discount * (ahead - centre - widening * shortfall)
            error = memory.target[t] - value_of(values, choice)
            step_size = pace * sums[PACE]
            nudge(values, tiles, choice, step_size * error)
            unlearned = (1 - step_size) * error
            learner.error_variance += 0.001 * (error * error - learner.error_variance)
        best, bonus = best_own(values), curiosity * sums[NOVELTY] / tilings
        value = sums[SHARED] + best + bonus
        shortfall = 0.0 if outcome == UNKNOWN else best - sums[OWN + choice]
        ahead = (
            value - CAUTION * shortfall if shortfall else value + learner.trace_decay * unlearned
        )
        learner.usual_gain += 5e-5 * (reward + bonus - learner.usual_gain)
        learner.usual_value += 2e-4 * (value - learner.usual_value)
        if memory.outcome[index_of(memory, step - 1)] != CONTINUED:
            learner.start_value += 0.02 * (value - learner.start_value)


@kernel
def _error(learner: Learner, t: int) -> float:
    memory, values = learner.memory, learner.values
    read(values, memory.tiles[t], values.sums)
    return float(memory.target[t] - value_of(values, memory.choice[t]))


@kernel
def rebuild(learner: Learner, rng: np.random.Generator) -> None:
    """Lay new tilings, and fit them to the remembered targets. The ring must not have wrapped."""
    memory, layout, values = learner.memory, learner.layout, learner.values
    sample_knots(layout.relevance.knots, memory, rng)
    # With nothing kept, some tilings cover every input, and would hide what each explains.
    any_kept = layout.relevance.kept.any()
    for t in range(0, memory.steps, 1 + memory.steps // ERROR_SAMPLES):
        if memory.outcome[t] != UNKNOWN:
            error = _error(learner, t) if any_kept else memory.target[t]
            tally_error(layout.relevance, memory.signals[t], memory.choice[t], error)
    judge_signals(layout.relevance, memory, layout.use_changes)
    lay_tilings(layout, BANDIT_FINEST if is_bandit(learner.outlook) else FINEST, rng)
    clear(values)
    for t in range(memory.steps):
        locate(layout, memory.signals[t], memory.tiles[t])
        count_visit(values, memory.tiles[t])
        count_try(values, memory.tiles[t], memory.choice[t])
    updates = REFIT_PASSES * memory.steps
    for done in range(updates):
        t = below(rng, memory.steps)
        if memory.outcome[t] != UNKNOWN:
            amount = (1 - done / updates) * _error(learner, t)
            nudge(values, memory.tiles[t], memory.choice[t], amount)
