"""The continuous grid world. The state is (x, y); primitives move +x, -x, +y and -y.

A body is a square, placed by its lowest corner. Cat and mouse shares this geometry.
"""

from polyglue.environments.polyathlon.state import PolyathlonState
from polyglue.environments.polyathlon_tasks.codes import FEATURES, NX, NY
from rlglue_bridge.compiled import kernel

SIDE = 200.0
STRIDE = 10.0
JITTER = 0.125  # the width of the uniform noise on each axis
WALKER = 1.0  # size
SOLID = 1.0  # a barrier's strength


@kernel
def in_world(x: float, y: float, size: float) -> bool:
    """Whether a body is wholly inside the world."""
    return x >= 0 and y >= 0 and x + size <= SIDE and y + size <= SIDE


@kernel
def in_goal(state: PolyathlonState, x: float, y: float, size: float) -> bool:
    """Whether a body is wholly inside the goal."""
    left, low, width, height = state.goal[0], state.goal[1], state.goal[2], state.goal[3]
    return bool(x >= left and y >= low and x + size <= left + width and y + size <= low + height)


@kernel
def overlaps(
    x: float, y: float, size: float, left: float, low: float, width: float, height: float
) -> bool:
    """Whether a body overlaps a rectangle. Touching does not count."""
    return x + size > left and y + size > low and x < left + width and y < low + height


@kernel
def resistance(state: PolyathlonState, x: float, y: float, size: float) -> float:
    """The strength of the strongest barrier that a body overlaps."""
    boxes, strongest = state.barriers, 0.0
    for row in range(len(boxes)):
        if overlaps(x, y, size, boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]):
            strongest = max(strongest, boxes[row, 4])
    return strongest


@kernel
def displacement(primitive: int) -> tuple[float, float]:
    """A primitive's move along x and y."""
    return (
        STRIDE * ((primitive == 0) - (primitive == 1)),
        STRIDE * ((primitive == 2) - (primitive == 3)),
    )


@kernel
def walk(
    state: PolyathlonState,
    x: float,
    y: float,
    size: float,
    primitive: int,
    noise_x: float,
    noise_y: float,
) -> tuple[float, float]:
    """Where a body ends up. A blocked move is cancelled whole, its noise too."""
    dx, dy = displacement(primitive)
    to_x = x + (dx + JITTER * (noise_x - 0.5))
    to_y = y + (dy + JITTER * (noise_y - 0.5))
    if not in_world(to_x, to_y, size):
        return x, y
    pace = 1 - resistance(state, x, y, size)
    to_x, to_y = x + (to_x - x) * pace, y + (to_y - y) * pace
    return (x, y) if resistance(state, to_x, to_y, size) == SOLID else (to_x, to_y)


@kernel
def place(state: PolyathlonState, x: float, y: float) -> None:
    """Put down the body that the agent steers."""
    state.hidden[0], state.hidden[1] = x, y
    state.signals[FEATURES], state.signals[FEATURES + 1] = x / SIDE, y / SIDE


@kernel
def steer(state: PolyathlonState, size: float, primitive: int) -> bool:
    """Move the agent's body, and say whether it is home."""
    hidden, signals = state.hidden, state.signals
    x, y = walk(state, hidden[0], hidden[1], size, primitive, signals[NX], signals[NY])
    place(state, x, y)
    return in_goal(state, x, y, size)


@kernel
def start_walker(state: PolyathlonState) -> None:
    """At the map's starting point."""
    place(state, state.origins[0], state.origins[1])


@kernel
def step_walker(state: PolyathlonState, primitive: int) -> tuple[float, bool]:
    """Costs 1 until the body is inside the goal."""
    return (0.0, True) if steer(state, WALKER, primitive) else (-1.0, False)
