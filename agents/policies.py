"""Ways to choose an action from its values."""

import math

import numpy as np

from rlglue_bridge.compiled import Floats, kernel


@kernel(inline="always")
def arg_max(values: Floats) -> int:
    """The lowest index wins a tie."""
    best = 0
    for index in range(1, len(values)):
        if values[index] > values[best]:
            best = index
    return best


@kernel(inline="always")
def epsilon_greedy(values: Floats, epsilon: float, rng: np.random.Generator) -> int:
    """With probability `epsilon` any action, the best included; otherwise the best."""
    if rng.random() < epsilon:
        return int(rng.random() * len(values))
    return arg_max(values)


@kernel
def softmax(values: Floats, temperature: float, rng: np.random.Generator) -> int:
    """Boltzmann choice: each action in proportion to exp(value / temperature)."""
    best = arg_max(values)
    total = 0.0
    for value in values:
        total += math.exp((value - values[best]) / temperature)
    left = total * rng.random()
    for index in range(len(values)):
        left -= math.exp((values[index] - values[best]) / temperature)
        if left < 0:
            return index
    return best  # rounding left a sliver over
