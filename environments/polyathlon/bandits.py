"""The bandit, which has no state, and the context bandit, whose state is what it shows."""

import math

from polyglue.environments.polyathlon.state import FEATURES, INPUTS, Z0, PolyathlonState, W, Z, clip
from rlglue_bridge.compiled import kernel


@kernel
def pull_arm(state: PolyathlonState, arm: int) -> tuple[float, bool]:
    return clip(state.means[arm] + state.deviations[arm] * state.signals[Z], 0.0, 1.0), True


@kernel
def new_context(state: PolyathlonState) -> None:
    for part in range(INPUTS):
        value = state.means[part] + state.deviations[part] * state.signals[Z0 + part]
        state.hidden[part] = state.signals[FEATURES + part] = clip(value, 0.0, 1.0)


@kernel
def pull_in_context(state: PolyathlonState, arm: int) -> tuple[float, bool]:
    new_context(state)  # sic: the reward owes nothing to the context that the agent saw
    s = state.hidden
    if arm == 1:
        return math.cos(s[1]), True
    if arm == 2:
        return s[2], True
    if arm == 4:
        return state.signals[W] * s[4], True
    if arm == 5:
        return math.sin(s[5]), True
    return 0.25 * (s[0] + s[1] + s[2] + s[3]), True
