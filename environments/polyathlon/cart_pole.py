"""Pole balancing and pole swing-up. The primitives push the cart left and right.

The state is the cart's position and velocity, then the pole's angle from upright and its velocity.
"""

import math
from math import pi

from polyglue.environments.polyathlon.state import PolyathlonState, clip, wrap
from polyglue.environments.polyathlon_tasks.codes import FEATURES
from rlglue_bridge.compiled import kernel

DT = 0.02  # seconds
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
TRACK = 2.4  # either side of the middle
FALLEN = pi / 15  # balancing fails beyond this angle
UPRIGHT, STEADY = pi / 4, 1.0  # a swing-up succeeds within this angle and angular velocity


@kernel
def _advance(state: PolyathlonState, primitive: int) -> tuple[float, float, float, float]:
    p, v, t, w = state.hidden[0], state.hidden[1], state.hidden[2], state.hidden[3]
    sin, cos, arm = math.sin(t), math.cos(t), HALF_LENGTH * state.length
    push = (state.force * (20 * primitive - 10) + POLE_MASS * arm * w * w * sin) / TOTAL_MASS
    inertia = arm * (4 / 3 - POLE_MASS * cos * cos / TOTAL_MASS)
    aw = (9.8 * state.gravity * sin - push * cos) / inertia
    av = push - POLE_MASS * arm * aw * cos / TOTAL_MASS
    return p + DT * v, v + DT * av, t + DT * w, w + DT * aw


@kernel
def _place(
    state: PolyathlonState, p: float, v: float, t: float, w: float, t_range: float, w_range: float
) -> None:
    hidden, signals = state.hidden, state.signals
    hidden[0], hidden[1], hidden[2], hidden[3] = p, v, t, w
    signals[FEATURES] = (p + 2.5) / 5
    signals[FEATURES + 1] = (v + 6) / 12
    signals[FEATURES + 2] = (t + t_range) / (2 * t_range)
    signals[FEATURES + 3] = (w + w_range) / (2 * w_range)


@kernel
def start_balancing(state: PolyathlonState) -> None:
    """At rest, with the pole upright."""
    _place(state, 0.0, 0.0, 0.0, 0.0, FALLEN + pi / 4, 6.0)


@kernel
def step_balancing(state: PolyathlonState, primitive: int) -> tuple[float, bool]:
    """Pays 1 until the pole falls or the cart leaves the track, which costs 1."""
    p, v, t, w = _advance(state, primitive)
    _place(state, p, v, t, w, FALLEN + pi / 4, 6.0)
    return (-1.0, True) if abs(p) > TRACK or abs(t) > FALLEN else (1.0, False)


@kernel
def start_swing_up(state: PolyathlonState) -> None:
    """At rest, with the pole hanging."""
    _place(state, 0.0, 0.0, pi, 0.0, pi, 9.0)


@kernel
def step_swing_up(state: PolyathlonState, primitive: int) -> tuple[float, bool]:
    """Pays 1 for bringing the pole to rest near the top, and costs 1 for leaving the track."""
    p, v, t, w = _advance(state, primitive)
    v, t, w = clip(v, -6.0, 6.0), wrap(t), clip(w, -9.0, 9.0)
    _place(state, p, v, t, w, pi, 9.0)
    if abs(t) < UPRIGHT and abs(w) < STEADY:
        return 1.0, True
    return (-1.0, True) if abs(p) > TRACK else (-0.001, False)
