"""A start or step of any MDP: draw, then translate the action, advance the family and observe."""

from polyglue.environments.polyathlon.acrobot import start_acrobot, step_acrobot
from polyglue.environments.polyathlon.bandits import new_context, pull_arm, pull_in_context
from polyglue.environments.polyathlon.cart_pole import (
    start_balancing,
    start_swing_up,
    step_balancing,
    step_swing_up,
)
from polyglue.environments.polyathlon.cat_and_mouse import start_chase, step_chase
from polyglue.environments.polyathlon.grid_world import start_walker, step_walker
from polyglue.environments.polyathlon.mountain_car import start_car, step_car
from polyglue.environments.polyathlon.recipes import observe
from polyglue.environments.polyathlon.state import PolyathlonState
from polyglue.environments.polyathlon_tasks.codes import (
    ACROBOT,
    ACTIONS,
    ANY,
    BANDIT,
    CAT_AND_MOUSE,
    CONTEXT_BANDIT,
    GRID_WORLD,
    MOUNTAIN_CAR,
    PARITY,
    POLE_BALANCING,
    POLE_SWING_UP,
    G,
    K,
)
from rlglue_bridge.compiled import Floats, kernel


@kernel
def draw(state: PolyathlonState) -> None:
    """Make the random draws for one start or step."""
    for index in state.draws:
        state.signals[index] = state.rng.random() if index < G else state.rng.standard_normal()


@kernel
def _primitive(state: PolyathlonState, action: float) -> int:
    column = int(action) if 0 <= action < ACTIONS else ACTIONS if action < 0 else ACTIONS + 1
    primitive: int = state.primitives[column]
    if primitive == PARITY:
        return int(action) % 2
    return int(state.primitive_count * state.signals[K]) if primitive == ANY else primitive


@kernel
def reset(state: PolyathlonState) -> None:
    """Put the hidden state at an episode's start, given the draws."""
    if state.family == MOUNTAIN_CAR:
        start_car(state)
    elif state.family == ACROBOT:
        start_acrobot(state)
    elif state.family == GRID_WORLD:
        start_walker(state)
    elif state.family == CAT_AND_MOUSE:
        start_chase(state)
    elif state.family == CONTEXT_BANDIT:
        new_context(state)
    elif state.family == POLE_BALANCING:
        start_balancing(state)
    elif state.family == POLE_SWING_UP:
        start_swing_up(state)
    state.episodes += 1
    state.steps = 0


@kernel
def advance(state: PolyathlonState, primitive: int) -> tuple[float, bool]:
    """Move the hidden state, given the draws. The reward is the dynamics' own, before scaling."""
    if state.family == MOUNTAIN_CAR:
        return step_car(state, primitive)
    if state.family == ACROBOT:
        return step_acrobot(state, primitive)
    if state.family == GRID_WORLD:
        return step_walker(state, primitive)
    if state.family == CAT_AND_MOUSE:
        return step_chase(state, primitive)
    if state.family == BANDIT:
        return pull_arm(state, primitive)
    if state.family == CONTEXT_BANDIT:
        return pull_in_context(state, primitive)
    if state.family == POLE_BALANCING:
        return step_balancing(state, primitive)
    return step_swing_up(state, primitive)


@kernel
def start_from_draws(state: PolyathlonState, observation: Floats) -> None:
    """A start whose draws are already in `state.signals`."""
    reset(state)
    observe(state.recipe, state.signals, observation)


@kernel
def step_from_draws(
    state: PolyathlonState, action: Floats, observation: Floats
) -> tuple[float, bool]:
    """A step whose draws are already in `state.signals`."""
    state.steps += 1
    reward, terminal = advance(state, _primitive(state, action[0]))
    observe(state.recipe, state.signals, observation)
    return state.reward_scale * reward + state.reward_shift, terminal


@kernel
def start(state: PolyathlonState, observation: Floats) -> None:
    """Begin an episode."""
    draw(state)
    start_from_draws(state, observation)


@kernel
def step(state: PolyathlonState, action: Floats, observation: Floats) -> tuple[float, bool]:
    """Take one action, and return the reward and whether the episode is over."""
    draw(state)
    return step_from_draws(state, action, observation)
