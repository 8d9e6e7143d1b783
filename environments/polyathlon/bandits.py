"""The bandit, which has no state, and the context bandit, whose state is its context."""

import math

from polyglue.environments.polyathlon.state import PolyathlonState, clip
from polyglue.environments.polyathlon_tasks.codes import (
    FEATURES,
    INPUTS,
    PROVING_ARMS,
    TESTING_ARMS,
    Z0,
    W,
    Z,
)
from rlglue_bridge.compiled import Floats, kernel


@kernel
def pull_arm(state: PolyathlonState, arm: int) -> tuple[float, bool]:
    """Pays the arm's normal draw, clipped to [0, 1]."""
    return clip(state.means[arm] + state.deviations[arm] * state.signals[Z], 0.0, 1.0), True


@kernel
def new_context(state: PolyathlonState) -> None:
    """Six normal draws, each clipped to [0, 1]."""
    for part in range(INPUTS):
        value = state.means[part] + state.deviations[part] * state.signals[Z0 + part]
        state.hidden[part] = state.signals[FEATURES + part] = clip(value, 0.0, 1.0)


@kernel
def _proving_arm(arm: int, s: Floats, uniform: float) -> float:
    if arm == 1:
        return math.cos(s[1])
    if arm == 2:
        return float(s[2])
    if arm == 4:
        return float(uniform * s[4])
    if arm == 5:
        return math.sin(s[5])
    return float(0.25 * (s[0] + s[1] + s[2] + s[3]))


@kernel
def _testing_arm(arm: int, s: Floats, uniform: float, normal: float) -> float:
    if arm == 0:
        return uniform - 0.4
    if arm == 1:
        return normal * math.sin(0.5 * (s[2] + s[3]))
    if arm == 2:
        return float(0.5 - s[2])
    if arm == 3:
        return float(0.5 - 0.25 * (s[0] + s[1] + s[2] + s[3]))
    return float(uniform * s[4]) if arm == 4 else normal * math.cos(s[1])


@kernel
def pull_in_context(state: PolyathlonState, arm: int) -> tuple[float, bool]:
    """Pays the arm's function of the context."""
    if not state.context_matters:
        new_context(state)  # as in 2009: the reward owes nothing to the context that the agent saw
    s, uniform, tents = state.hidden, state.signals[W], state.tents
    if state.arms == PROVING_ARMS:
        return _proving_arm(arm, s, uniform), True
    if state.arms == TESTING_ARMS:
        return _testing_arm(arm, s, uniform, state.signals[Z]), True
    distance = abs(s[int(tents[arm, 0])] - tents[arm, 1])
    return tents[arm, 2] - tents[arm, 3] * distance + tents[arm, 4] * (uniform - 0.5), True
