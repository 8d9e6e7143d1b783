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
from polyglue.environments.polyathlon.state import PolyathlonState, clip
from polyglue.environments.polyathlon_tasks.codes import (
    FEATURES,
    GHOST,
    MX,
    MY,
    PLANNER,
    STALKER,
    UD,
    UE,
)
from rlglue_bridge.compiled import kernel

MOUSE, CAT = 4.0, 8.0  # sizes
WANDERING = 0.1  # how often a stalker or a planner moves at random
GHOST_STRIDE = STRIDE / 1.5  # on each axis
GHOST_DRAG = 0.6  # the share of a barrier's strength that a ghost feels
BARRIER_COST = 100.0  # what a planner adds to the distance, for each barrier at its target


@kernel
def _barriers_at(state: PolyathlonState, x: float, y: float) -> int:
    boxes, count = state.barriers, 0
    for row in range(len(boxes)):
        left, low = boxes[row, 0], boxes[row, 1]
        count += left <= x < left + boxes[row, 2] and low <= y < low + boxes[row, 3]
    return count


@kernel(inline="always")
def _towards_mouse(state: PolyathlonState, x: float, y: float, avoids_barriers: bool) -> int:
    cheapest, choice = math.inf, 0
    for primitive in range(4):
        dx, dy = displacement(primitive)
        gap_x, gap_y = x + dx - state.hidden[0], y + dy - state.hidden[1]
        cost = math.sqrt(gap_x * gap_x + gap_y * gap_y)
        if avoids_barriers and cost < cheapest:
            cost += BARRIER_COST * _barriers_at(state, x + dx, y + dy)  # sic: a point, not a body
        if cost < cheapest:
            cheapest, choice = cost, primitive
    return choice


@kernel
def _wander(state: PolyathlonState, x: float, y: float) -> tuple[float, float]:
    signals = state.signals
    return walk(state, x, y, CAT, int(4 * signals[UD]), signals[MX], signals[MY])


@kernel
def _plan(state: PolyathlonState, x: float, y: float) -> tuple[float, float]:
    if state.signals[UE] < WANDERING:
        return _wander(state, x, y)
    return walk(state, x, y, CAT, _towards_mouse(state, x, y, True), 0.5, 0.5)  # with no jitter


@kernel
def _stalk(state: PolyathlonState, x: float, y: float) -> tuple[float, float]:
    if state.signals[UE] >= WANDERING:
        dx, dy = displacement(_towards_mouse(state, x, y, False))
        to_x, to_y = x + dx, y + dy
        if not in_world(to_x, to_y, CAT):
            return x, y
        if resistance(state, to_x, to_y, CAT) == 0:
            return to_x, to_y
    return _wander(state, x, y)


@kernel
def _glide(state: PolyathlonState, x: float, y: float) -> tuple[float, float]:
    to_x = x + clip(state.hidden[0] - x, -GHOST_STRIDE, GHOST_STRIDE)
    to_y = y + clip(state.hidden[1] - y, -GHOST_STRIDE, GHOST_STRIDE)
    if not in_world(to_x, to_y, CAT):
        return x, y
    pace = 1 - GHOST_DRAG * resistance(state, x, y, CAT)
    return x + (to_x - x) * pace, y + (to_y - y) * pace


@kernel
def _move_cat(state: PolyathlonState, cat: int) -> None:
    hidden = state.hidden
    if cat == GHOST:
        hidden[2], hidden[3] = _glide(state, hidden[2], hidden[3])
    elif cat == PLANNER:
        hidden[2], hidden[3] = _plan(state, hidden[2], hidden[3])
    else:
        hidden[2], hidden[3] = _stalk(state, hidden[2], hidden[3])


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
    """Both at the map's starting points, after which the cat moves once."""
    place(state, state.origins[0], state.origins[1])
    state.hidden[2], state.hidden[3] = state.origins[2], state.origins[3]
    _move_cat(state, state.cat if state.episodes else STALKER)  # sic: the very first move stalks
    _show_cat(state)


@kernel
def step_chase(state: PolyathlonState, primitive: int) -> tuple[float, bool]:
    """The mouse moves, then the cat. The episode ends when the mouse is home or caught."""
    home = steer(state, MOUSE, primitive)
    if not _caught(state):
        _move_cat(state, state.cat)  # sic: even when the mouse is home
    _show_cat(state)
    caught = _caught(state)
    reward = state.step_reward + home * state.goal_reward + caught * state.caught_reward
    return reward, home or caught
