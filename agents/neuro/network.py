"""One channel's network: a linear path from its parts and features, beside a hidden layer.

    action = clip(a · parts + b · features + Σ_h c_h softsign(d_h · parts), -1, 1)

The weights are laid out as a, b, then (d_h, c_h) for each hidden unit.
"""

import numpy as np

from polyglue.agents.neuro.disturbances import FEATURES, FIRST_FEATURE, PARTS, Parts
from rlglue_bridge.compiled import Floats, kernel

HIDDEN = 2
FIRST_HIDDEN = PARTS + FEATURES
WEIGHTS = FIRST_HIDDEN + HIDDEN * (PARTS + 1)

# The size of a large change to each weight.
SPREAD = np.array([0.3, 0.3, 0.3, 2.0, 0.03] + [1.0] * (FEATURES - 1) + [2, 2, 2, 8, 0.03] * HIDDEN)

# m. A greater offset is seen as this one, which bounds the speed of the flight home.
_FARTHEST = 1.5


@kernel(inline="always")
def respond(weights: Floats, first: int, stride: int, parts: Parts, record: Floats) -> float:
    """The action of the network whose weight i is `weights[first + i * stride]`."""
    inputs = parts[0], min(max(parts[1], -_FARTHEST), _FARTHEST), parts[2], parts[3]
    total = 0.0
    for feature in range(FEATURES):
        total += weights[first + (PARTS + feature) * stride] * record[FIRST_FEATURE + feature]
    total += _weigh(weights, first, stride, inputs)
    for unit in range(HIDDEN):
        start = first + (FIRST_HIDDEN + unit * (PARTS + 1)) * stride
        drive = _weigh(weights, start, stride, inputs)
        total += weights[start + PARTS * stride] * drive / (1 + abs(drive))
    return min(max(total, -1.0), 1.0)


@kernel(inline="always")
def _weigh(weights: Floats, first: int, stride: int, inputs: Parts) -> float:
    linear = weights[first] * inputs[0] + weights[first + stride] * inputs[1]
    angular = weights[first + 2 * stride] * inputs[2] + weights[first + 3 * stride] * inputs[3]
    return linear + angular  # type: ignore[no-any-return]
