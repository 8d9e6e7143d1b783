"""Mountain car. The state is (position, velocity); primitives push left, coast and push right."""

import math

from polyglue.environments.polyathlon.state import PolyathlonState, clip
from polyglue.environments.polyathlon_tasks.codes import FEATURES, U0
from rlglue_bridge.compiled import kernel

LEFT, RIGHT, SUMMIT = -1.2, 0.6, 0.5
TOP_SPEED = 0.07


@kernel
def _place(state: PolyathlonState, position: float, velocity: float) -> None:
    state.hidden[0], state.hidden[1] = position, velocity
    state.signals[FEATURES] = (position - LEFT) / 1.8
    state.signals[FEATURES + 1] = (velocity + TOP_SPEED) / (2 * TOP_SPEED)


@kernel
def start_car(state: PolyathlonState) -> None:
    """At rest, somewhere in the valley."""
    _place(state, -0.5 + (1.8 * state.signals[U0] + LEFT) / 3, 0.0)


@kernel
def step_car(state: PolyathlonState, primitive: int) -> tuple[float, bool]:
    """Costs 1 until the car reaches the summit."""
    position, velocity = state.hidden[0], state.hidden[1]
    thrust, weight = 0.001 * state.force, 0.0025 * state.gravity
    velocity += thrust * (primitive - 1) - weight * math.cos(3 * position)
    velocity = clip(velocity, -TOP_SPEED, TOP_SPEED)
    position = clip(position + velocity, LEFT, RIGHT)
    if position == LEFT and velocity < 0:
        velocity = 0.0
    _place(state, position, velocity)
    return (0.0, True) if position >= SUMMIT else (-1.0, False)
