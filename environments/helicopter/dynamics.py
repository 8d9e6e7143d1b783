"""Abbeel, Coates and Ng's model of an XCell Tempest near hover, as the 2009 competition ran it.

World axes are north, east and down; body axes are forward, right and down.
"""

import math

import numpy as np

from rlglue_bridge.compiled.kernels import kernel
from rlglue_bridge.compiled.state import Floats, Floats3, State

EPISODE_STEPS = 6000
SUBSTEPS = 10
SUBSTEP = 0.01  # s

MAX_SPEED = 5.0  # m/s
MAX_DISTANCE = 20.0  # m
MAX_RATE = 12.566  # rad/s
_MIN_QW = math.cos(math.radians(15))  # a rotation of 30° about any axis
CRASH_COST = 3 * (MAX_DISTANCE**2 + MAX_RATE**2 + MAX_SPEED**2) + 1 - _MIN_QW**2  # per step lost

_GRAVITY = 9.81
_GUST_SIZES = (0.1941, 0.2975, 0.6058, 0.1508, 0.2492, 0.0734)

Triple = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]


class HelicopterState(State):
    """The airframe, the wind and the gusts."""

    rng: np.random.Generator
    wind: Floats3  # see wind_table
    velocity: Floats  # world axes
    position: Floats  # world axes
    rate: Floats  # body axes
    attitude: Floats  # a quaternion, scalar last
    gusts: Floats  # three linear and three angular accelerations; they outlive an episode
    draws: Floats  # this step's six standard normal numbers
    steps: int = 0
    crashes: int = 0


@kernel(inline="always")
def _clip(number: float, limit: float) -> float:
    """NaN becomes -limit, as in the original."""
    raised = number if number > -limit else -limit
    return raised if raised < limit else limit


@kernel(inline="always")
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel(inline="always")
def _plus(a: Triple, scale: float, b: Triple) -> Triple:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@kernel(inline="always")
def _exceeds(a: Triple, limit: float) -> bool:
    return (abs(a[0]) > limit) | (abs(a[1]) > limit) | (abs(a[2]) > limit)


@kernel(inline="always")
def _body_axes(q: Quaternion) -> tuple[Triple, Triple, Triple]:
    """Forward, right and down, in world axes."""
    x, y, z, w = q
    x2, y2, z2 = x + x, y + y, z + z
    return (
        (1 - y * y2 - z * z2, x * y2 + w * z2, x * z2 - w * y2),
        (x * y2 - w * z2, 1 - x * x2 - z * z2, y * z2 + w * x2),
        (x * z2 + w * y2, y * z2 - w * x2, 1 - x * x2 - y * y2),
    )


@kernel(inline="always")
def _turned(q: Quaternion, rate: Triple) -> Quaternion:
    """The attitude one substep later."""
    # The half-angle stays under 0.05 at full stick, where these series are exact to rounding.
    u = _dot(rate, rate) * (SUBSTEP / 2) ** 2
    scale = SUBSTEP / 2 * (1 - u * (1 / 6 - u * (1 / 120 - u * (1 / 5040))))
    dw = 1 - u * (1 / 2 - u * (1 / 24 - u * (1 / 720 - u * (1 / 40320))))
    dx, dy, dz = scale * rate[0], scale * rate[1], scale * rate[2]
    x, y, z, w = q
    return (
        (w * dx + x * dw) + (y * dz - z * dy),
        (w * dy + y * dw) + (z * dx - x * dz),
        (w * dz + z * dw) + (x * dy - y * dx),
        (w * dw - x * dx) - (y * dy + z * dz),
    )


@kernel
def start(state: HelicopterState, observation: Floats) -> None:
    """Put the helicopter at rest on the target."""
    for axis in range(3):
        state.velocity[axis] = state.position[axis] = state.rate[axis] = state.attitude[axis] = 0.0
    state.attitude[3] = 1.0
    state.steps = 0
    for index in range(12):
        observation[index] = 0.0


@kernel
def advance(state: HelicopterState, action: Floats, observation: Floats) -> tuple[float, bool]:
    """One step of 0.1 s, with the random numbers in `state.draws`."""
    gusts = state.gusts
    for index in range(6):
        gusts[index] = 0.8 * gusts[index] + 0.4 * _GUST_SIZES[index] * state.draws[index]
    push = gusts[0], gusts[1] - 0.54, gusts[2] - 42.15 * _clip(action[3], 1.0)
    torque = (
        gusts[3] + 33.04 * _clip(action[0], 1.0),
        gusts[4] - 33.32 * _clip(action[1], 1.0),
        gusts[5] + 70.54 * _clip(action[2], 1.0),
    )
    v = state.velocity[0], state.velocity[1], state.velocity[2]
    p = state.position[0], state.position[1], state.position[2]
    w = state.rate[0], state.rate[1], state.rate[2]
    q = state.attitude[0], state.attitude[1], state.attitude[2], state.attitude[3]
    tick = min(state.steps, EPISODE_STEPS - 1)  # a caller may step on past the end
    crashed = False
    for substep in range(SUBSTEPS):
        forward, right, down = _body_axes(q)
        air = v[0] + state.wind[tick, substep, 0], v[1] + state.wind[tick, substep, 1], v[2]
        acceleration = _plus((0.0, 0.0, _GRAVITY), push[0] - 0.18 * _dot(forward, air), forward)
        acceleration = _plus(acceleration, push[1] - 0.43 * _dot(right, air), right)
        acceleration = _plus(acceleration, push[2] - 0.49 * _dot(down, v), down)
        p = _plus(p, SUBSTEP, v)
        v = _plus(v, SUBSTEP, acceleration)
        q = _turned(q, w)
        spin = torque[0] - 12.78 * w[0], torque[1] - 10.12 * w[1], torque[2] - 8.16 * w[2]
        w = _plus(w, SUBSTEP, spin)
        crashed |= _exceeds((p[0], p[1], 0.0), MAX_DISTANCE) | _exceeds(v, MAX_SPEED)
        crashed |= _exceeds(w, MAX_RATE) | (abs(q[3]) < _MIN_QW)

    forward, right, down = _body_axes(q)
    body_v = _dot(forward, v), _dot(right, v), _dot(down, v)
    body_p = _dot(forward, p), _dot(right, p), _dot(down, p)
    for axis in range(3):
        state.velocity[axis], state.position[axis] = v[axis], p[axis]
        state.rate[axis], state.attitude[axis] = w[axis], q[axis]
        observation[axis] = _clip(body_v[axis], MAX_SPEED)
        observation[3 + axis] = _clip(body_p[axis], MAX_DISTANCE)
        observation[6 + axis] = _clip(w[axis], MAX_RATE)
        observation[9 + axis] = _clip(q[axis], 1.0)
    state.attitude[3] = q[3]
    state.steps = tick + 1
    state.crashes += crashed
    if crashed or state.steps == EPISODE_STEPS:
        return -CRASH_COST * (EPISODE_STEPS - state.steps), True
    return -(_dot(v, v) + _dot(p, p) + _dot(w, w) + _dot(q[:3], q[:3])), False


@kernel
def step(state: HelicopterState, action: Floats, observation: Floats) -> tuple[float, bool]:
    """Draw this step's gusts, and advance."""
    for index in range(6):
        state.draws[index] = state.rng.standard_normal()
    return advance(state, action, observation)
