"""Differential drive, infrared sensors, the reward and the reflex. Millimetres and radians."""

import math

import numpy as np

from polyglue.environments.khepera.arena import ROBOT_RADIUS
from rlglue_bridge.compiled import Floats, Floats2, Ints, State, kernel

WHEEL_BASE = 52.0
TOP_SPEED = 16.0  # of a wheel, in a step
SENSOR_RANGE = 50.0
CLEAR = 0.2  # the way is clear while no reading is above this
PENALTY = np.array([1, 1, 0.5, 0.5, 0.25, 0.25])  # of each reading, while the way is not clear
# S1 to S6: ahead of the centre, to its left, and degrees to the left of straight ahead.
SENSORS = np.array(
    [
        (27, 7.5, 0),
        (27, -7.5, 0),
        (21, 18.5, 45),
        (21, -18.5, -45),
        (12, 24.5, 85),
        (12, -24.5, -85),
    ]
)

_SETBACK = 2.0  # rays start this far behind a sensor, inside the body and so outside any wall
_REACH = ROBOT_RADIUS + _SETBACK + SENSOR_RANGE  # no ray ends further from the centre
_AIM = np.radians(SENSORS[:, 2])
_ORIGIN_AHEAD = SENSORS[:, 0] - _SETBACK * np.cos(_AIM)
_ORIGIN_LEFT = SENSORS[:, 1] - _SETBACK * np.sin(_AIM)
_RAYS = _AIM[:, None] + np.radians([-30, -15, 0, 15, 30])  # (sensors, rays)
_RAY_AHEAD, _RAY_LEFT = np.cos(_RAYS), np.sin(_RAYS)
_MOTORS = np.array([(0.0, 1.0), (1.0, 1.0), (1.0, 0.0)])  # spin left, ahead, spin right


class KheperaState(State):
    """The arena and the robot."""

    rng: np.random.Generator
    boxes: Floats2  # left, bottom, right and top of each block and wall
    nearby: Ints  # scratch: the boxes that a sensor might see
    wheel_noise: float
    sensor_noise: float
    start_x: float
    start_y: float
    start_heading: float  # NaN for a random one
    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0  # anticlockwise from the x axis
    clear: bool = False
    distance: float = 0.0
    collisions: int = 0


@kernel
def start(state: KheperaState, observation: Floats) -> None:
    """Put the robot at its start."""
    state.x, state.y, state.heading = state.start_x, state.start_y, state.start_heading
    if math.isnan(state.heading):
        state.heading = math.tau * state.rng.random()
    _sense(state, observation)


@kernel
def step(state: KheperaState, action: Floats, observation: Floats) -> tuple[float, bool]:
    """Drive, straight ahead if the way is clear, and sense."""
    if state.clear:
        left, right = 1.0, 1.0
    elif len(action) == 1:
        choice = int(_clamp(action[0], 2.0))
        left, right = _MOTORS[choice, 0], _MOTORS[choice, 1]
    else:
        left, right = _clamp(action[0], 1.0), _clamp(action[1], 1.0)
    _drive(state, _wheel_travel(state, left), _wheel_travel(state, right))
    _sense(state, observation)
    if state.clear:
        return 1.0, False
    reward = 0.0
    for sensor in range(len(PENALTY)):
        reward -= PENALTY[sensor] * observation[1 + sensor]
    return reward, False


@kernel(inline="always")
def _clamp(value: float, high: float) -> float:
    """Into [0, high]. NaN becomes 0."""
    return min(value, high) if value > 0 else 0.0


@kernel(inline="always")
def _wheel_travel(state: KheperaState, motor: float) -> float:
    return (2 * motor - 1) * TOP_SPEED * (1 + state.wheel_noise * (2 * state.rng.random() - 1))


@kernel(inline="always")
def _squared_gap(boxes: Floats2, box: int, x: float, y: float) -> float:
    across = max(boxes[box, 0] - x, 0.0, x - boxes[box, 2])
    along = max(boxes[box, 1] - y, 0.0, y - boxes[box, 3])
    return float(across * across + along * along)


@kernel
def _drive(state: KheperaState, left: float, right: float) -> None:
    """Follow the arc that the wheels trace. A blocked robot turns, but stays where it is."""
    half_turn = (right - left) / (2 * WHEEL_BASE)
    chord = (left + right) / 2 * (math.sin(half_turn) / half_turn if half_turn else 1.0)
    x = state.x + chord * math.cos(state.heading + half_turn)
    y = state.y + chord * math.sin(state.heading + half_turn)
    state.heading = (state.heading + 2 * half_turn) % math.tau
    for box in range(len(state.boxes)):
        if _squared_gap(state.boxes, box, x, y) < ROBOT_RADIUS**2:
            state.collisions += 1
            return
    state.x, state.y = x, y
    state.distance += abs(chord)


@kernel
def _sense(state: KheperaState, observation: Floats) -> None:
    """Write the reflex's flag and the six readings."""
    boxes, nearby, count = state.boxes, state.nearby, 0
    for box in range(len(boxes)):
        if _squared_gap(boxes, box, state.x, state.y) < _REACH**2:
            nearby[count] = box
            count += 1
    cos, sin = math.cos(state.heading), math.sin(state.heading)
    strongest = 0.0
    for sensor in range(len(_RAY_AHEAD)):
        x = state.x + _ORIGIN_AHEAD[sensor] * cos - _ORIGIN_LEFT[sensor] * sin
        y = state.y + _ORIGIN_AHEAD[sensor] * sin + _ORIGIN_LEFT[sensor] * cos
        nearest = _SETBACK + SENSOR_RANGE
        for place in range(count):
            if _squared_gap(boxes, nearby[place], x, y) >= nearest * nearest:
                continue
            for ray in range(_RAY_AHEAD.shape[1]):
                dx = _RAY_AHEAD[sensor, ray] * cos - _RAY_LEFT[sensor, ray] * sin
                dy = _RAY_AHEAD[sensor, ray] * sin + _RAY_LEFT[sensor, ray] * cos
                nearest = min(nearest, _ray_length(boxes, nearby[place], x, y, dx, dy))
        reading = min(1.0, 1 - (nearest - _SETBACK) / SENSOR_RANGE)
        reading = _clamp(reading + state.sensor_noise * state.rng.standard_normal(), 1.0)
        observation[1 + sensor] = reading
        strongest = max(strongest, reading)
    state.clear = strongest <= CLEAR
    observation[0] = state.clear


@kernel(inline="always")
def _ray_length(boxes: Floats2, box: int, x: float, y: float, dx: float, dy: float) -> float:
    """How far a ray runs before it is within the box's span on both axes; inf if it never is."""
    # A ray along an axis is tilted imperceptibly, since 0 × inf is NaN.
    per_x, per_y = 1 / (dx if dx else 1e-100), 1 / (dy if dy else 1e-100)
    left, right = (boxes[box, 0] - x) * per_x, (boxes[box, 2] - x) * per_x
    bottom, top = (boxes[box, 1] - y) * per_y, (boxes[box, 3] - y) * per_y
    enters = max(min(left, right), min(bottom, top))
    leaves = min(max(left, right), max(bottom, top))
    return enters if 0 <= enters <= leaves else math.inf
