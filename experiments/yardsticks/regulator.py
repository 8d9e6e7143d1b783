"""Pole balancing by the sign of a linear-quadratic regulator, fitted to the real dynamics."""

import numpy as np
from scipy.linalg import solve_discrete_are

from polyglue.environments.polyathlon.dynamics import advance, reset
from polyglue.environments.polyathlon.state import PolyathlonState
from rlglue_bridge.compiled import Floats, kernel

_PERTURBATION = 1e-6


def regulated_rate(state: PolyathlonState, steps: int) -> float:
    """Reward per step over `steps` steps. It is 1, which nothing can beat, if the pole stays up."""

    def after(hidden: Floats, primitive: int) -> Floats:
        state.hidden[:] = hidden
        advance(state, primitive)
        return state.hidden.copy()

    left, right = after(np.zeros(4), 0), after(np.zeros(4), 1)
    a = (
        np.column_stack([after(change, 1) - right for change in _PERTURBATION * np.eye(4)])
        / _PERTURBATION
    )
    b = (right - left)[:, None] / 2
    cost_to_go = solve_discrete_are(a, b, np.eye(4), np.eye(1))
    return _play(state, (b.T @ cost_to_go @ a).ravel(), steps)


@kernel
def _play(state: PolyathlonState, gains: Floats, steps: int) -> float:
    total, terminal = 0.0, True
    for _ in range(steps):
        if terminal:
            reset(state)
        reward, terminal = advance(state, int((gains * state.hidden).sum() < 0))
        total += reward
    return total / steps
