"""Cat and mouse, in a grid world. The state is the mouse's (x, y), then the cat's."""

import math

from polyglue.environments.polyathlon.grid_world import (
    SIDE,
    STRIDE,
    displacement,
    in_world,
    overlaps,
    place,
    resistance,
    steer,
    walk,
)
from polyglue.environments.polyathlon.state import FEATURES, MX, MY, UD, UE, PolyathlonState, clip
from rlglue_bridge.compiled import kernel

MOUSE, CAT = 4.0, 8.0  # sizes
WANDERING = 0.1  # how often a stalker moves at random
GHOST_STRIDE = STRIDE / 1.5  # on each axis
GHOST_DRAG = 0.6  # the share of a barrier's strength that a ghost feels


@kernel
def _stalk(state: PolyathlonState, x: float, y: float) -> tuple[float, float]:
    signals = state.signals
    if signals[UE] >= WANDERING:
        nearest, to_x, to_y = math.inf, x, y
        for primitive in range(4):
            dx, dy = displacement(primitive)
            gap_x, gap_y = x + dx - state.hidden[0], y + dy - state.hidden[1]
            distance = math.sqrt(gap_x * gap_x + gap_y * gap_y)
            if distance < nearest:
                nearest, to_x, to_y = distance, x + dx, y + dy
        if not in_world(to_x, to_y, CAT):
            return x, y
        if resistance(state, to_x, to_y, CAT) == 0:
            return to_x, to_y
    return walk(state, x, y, CAT, int(4 * signals[UD]), signals[MX], signals[MY])


@kernel
def _haunt(state: PolyathlonState, x: float, y: float) -> tuple[float, float]:
    to_x = x + clip(state.hidden[0] - x, -GHOST_STRIDE, GHOST_STRIDE)
    to_y = y + clip(state.hidden[1] - y, -GHOST_STRIDE, GHOST_STRIDE)
    if not in_world(to_x, to_y, CAT):
        return x, y
    pace = 1 - GHOST_DRAG * resistance(state, x, y, CAT)
    return x + (to_x - x) * pace, y + (to_y - y) * pace


@kernel
def _move_cat(state: PolyathlonState, ghost: bool) -> None:
    hidden = state.hidden
    chased = _haunt(state, hidden[2], hidden[3]) if ghost else _stalk(state, hidden[2], hidden[3])
    hidden[2], hidden[3] = chased


@kernel
def _caught(state: PolyathlonState) -> bool:
    hidden = state.hidden
    return overlaps(hidden[0], hidden[1], MOUSE, hidden[2], hidden[3], CAT, CAT)


@kernel
def _show_cat(state: PolyathlonState) -> None:
    state.signals[FEATURES + 2] = state.hidden[2] / SIDE
    state.signals[FEATURES + 3] = state.hidden[3] / SIDE


@kernel
def start_chase(state: PolyathlonState) -> None:
    place(state, 0.1, 100.0)
    state.hidden[2], state.hidden[3] = 180.0, 80.0
    _move_cat(state, state.ghost and state.episodes > 0)  # sic: a ghost's very first move stalks
    _show_cat(state)


@kernel
def step_chase(state: PolyathlonState, primitive: int) -> tuple[float, bool]:
    home = steer(state, MOUSE, primitive)
    if not _caught(state):
        _move_cat(state, state.ghost)  # sic: even when the mouse is home
    _show_cat(state)
    caught = _caught(state)
    reward = state.step_reward + home * state.goal_reward + caught * state.caught_reward
    return reward, home or caught
