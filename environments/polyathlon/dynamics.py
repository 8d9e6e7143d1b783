"""A start or step of any MDP: draw, then translate the action, advance the family and observe."""

from polyglue.environments.polyathlon.acrobot import start_acrobot, step_acrobot
from polyglue.environments.polyathlon.bandits import new_context, pull_arm, pull_in_context
from polyglue.environments.polyathlon.cat_and_mouse import start_chase, step_chase
from polyglue.environments.polyathlon.grid_world import start_walker, step_walker
from polyglue.environments.polyathlon.mountain_car import start_car, step_car
from polyglue.environments.polyathlon.recipes import observe
from polyglue.environments.polyathlon.state import (
    ACROBOT,
    ACTIONS,
    ANY,
    BANDIT,
    CAT_AND_MOUSE,
    CONTEXT_BANDIT,
    GRID_WORLD,
    MOUNTAIN_CAR,
    G,
    K,
    PolyathlonState,
)
from rlglue_bridge.compiled import Floats, kernel


@kernel
def _draw(state: PolyathlonState) -> None:
    for index in state.draws:
        state.signals[index] = state.rng.random() if index < G else state.rng.standard_normal()


@kernel
def _primitive(state: PolyathlonState, action: float) -> int:
    column = int(action) if 0 <= action < ACTIONS else ACTIONS if action < 0 else ACTIONS + 1
    primitive: int = state.primitives[column]
    return int(state.primitive_count * state.signals[K]) if primitive == ANY else primitive


@kernel
def start_from_draws(state: PolyathlonState, observation: Floats) -> None:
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
    state.episodes += 1
    state.steps = 0
    observe(state.recipe, state.signals, observation)


@kernel
def step_from_draws(
    state: PolyathlonState, action: Floats, observation: Floats
) -> tuple[float, bool]:
    primitive = _primitive(state, action[0])
    state.steps += 1
    if state.family == MOUNTAIN_CAR:
        outcome = step_car(state, primitive)
    elif state.family == ACROBOT:
        outcome = step_acrobot(state, primitive)
    elif state.family == GRID_WORLD:
        outcome = step_walker(state, primitive)
    elif state.family == CAT_AND_MOUSE:
        outcome = step_chase(state, primitive)
    elif state.family == BANDIT:
        outcome = pull_arm(state, primitive)
    else:
        outcome = pull_in_context(state, primitive)
    observe(state.recipe, state.signals, observation)
    return outcome


@kernel
def start(state: PolyathlonState, observation: Floats) -> None:
    _draw(state)
    start_from_draws(state, observation)


@kernel
def step(state: PolyathlonState, action: Floats, observation: Floats) -> tuple[float, bool]:
    _draw(state)
    return step_from_draws(state, action, observation)
