"""ε-greedy choice, with ties broken at random."""

import numpy as np

from rlglue_bridge.compiled import Floats, kernel


@kernel
def epsilon_greedy(rng: np.random.Generator, values: Floats, epsilon: float) -> int:
    if epsilon > 0 and rng.random() < epsilon:
        return int(rng.random() * len(values))
    best, ties = 0, 1
    for choice in range(1, len(values)):
        if values[choice] > values[best]:
            best, ties = choice, 1
        elif values[choice] == values[best]:
            ties += 1
            if rng.random() * ties < 1:
                best = choice
    return best
