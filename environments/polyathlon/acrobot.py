"""The 2009 acrobot. The state is (t1, t2, w1, w2); primitives are the torques -1, 0 and 1.

It is not the textbook's. Each line marked "sic" is what the competition ran.
"""

import math
from math import pi

from polyglue.environments.polyathlon.state import PolyathlonState, clip, wrap
from polyglue.environments.polyathlon_tasks.codes import FEATURES
from rlglue_bridge.compiled import kernel

SUB_STEPS, DT = 4, 0.05  # seconds
GOAL_HEIGHT = 1.0
LAST_STEP = 1_000_001


@kernel
def _place(state: PolyathlonState, t1: float, t2: float, w1: float, w2: float) -> None:
    hidden, signals = state.hidden, state.signals
    hidden[0], hidden[1], hidden[2], hidden[3] = t1, t2, w1, w2
    signals[FEATURES] = (t1 + pi) / (2 * pi)
    signals[FEATURES + 1] = (t2 + pi) / (2 * pi)
    signals[FEATURES + 2] = (w1 + 4 * pi) / (8 * pi)
    signals[FEATURES + 3] = (t2 + 9 * pi) / (13 * pi)  # sic: t2, so 2009 never shows w2
    signals[FEATURES + 4] = (w2 + 9 * pi) / (18 * pi)  # for fresh tasks


@kernel(inline="always")
def _at_goal(t1: float, t2: float) -> bool:
    return -(math.cos(t1) + math.cos(t2)) > GOAL_HEIGHT  # sic: t2, not t1 + t2


@kernel
def start_acrobot(state: PolyathlonState) -> None:
    """Hanging at rest."""
    _place(state, 0.0, 0.0, 0.0, 0.0)


@kernel
def step_acrobot(state: PolyathlonState, primitive: int) -> tuple[float, bool]:
    """Costs 1 until the tip is above the goal's height."""
    t1, t2, w1, w2 = state.hidden[0], state.hidden[1], state.hidden[2], state.hidden[3]
    torque = state.force * (primitive - 1)
    weight1, weight2 = 14.7 * state.gravity, 4.9 * state.gravity
    for _ in range(SUB_STEPS):
        if _at_goal(t1, t2):
            break
        inertia = 3.5 + math.cos(t2)
        coupling = 1.25 + 0.5 * math.cos(t2)
        g2 = weight2 * math.sin(t1 + t2)
        # sic: t2 squared, not w2
        g1 = weight1 * math.sin(t1) + g2 - (0.5 * t2 * t2 + w1 * w2) * math.sin(t2)
        # sic: no term in w1 squared
        a2 = (torque + coupling / inertia * g1 - g2) / (1.25 - coupling * coupling / inertia)
        a1 = -(coupling * a2 + g1) / inertia
        w1 = clip(w1 + DT * a1, -4 * pi, 4 * pi)
        w2 = clip(w2 + DT * a2, -9 * pi, 9 * pi)
        t1 += DT * w1
        t2 += DT * w2
    t1, t2 = wrap(t1), wrap(t2)  # no sooner, since g1 squares the unwrapped angle
    _place(state, t1, t2, w1, w2)
    return (0.0, True) if _at_goal(t1, t2) or state.steps == LAST_STEP else (-1.0, False)
