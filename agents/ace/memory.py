"""The latest steps, in order, in a ring."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from rlglue_bridge.compiled import Floats, Floats2, Ints, State, kernel

# What followed a step's action. It stays UNKNOWN where an episode was cut off.
UNKNOWN, CONTINUED, ENDED = 0, 1, 2
MOST_STEPS, MOST_SIGNAL_VALUES = 2**18, 2**23


class Memory(State):
    """Step number t is kept at index t % capacity, which is a power of 2."""

    signals: Floats2  # (capacity, signals): the inputs, then their changes over the step before
    tiles: Annotated[NDArray[np.int32], 2]  # (capacity, tilings)
    choice: Ints
    reward: Floats
    outcome: Ints
    target: Floats  # the latest estimate of the step's action value
    steps: int = 0


def new_memory(signals: int, tilings: int) -> Memory:
    capacity = min(MOST_STEPS, 1 << ((MOST_SIGNAL_VALUES // signals).bit_length() - 1))
    return Memory(
        signals=np.zeros((capacity, signals)),
        tiles=np.zeros((capacity, tilings), dtype=np.int32),
        choice=np.zeros(capacity, dtype=np.int64),
        reward=np.zeros(capacity),
        outcome=np.zeros(capacity, dtype=np.int64),
        target=np.zeros(capacity),
    )


@kernel(inline="always")
def index_of(memory: Memory, step: int) -> int:
    return step & (len(memory.choice) - 1)


@kernel
def below(rng: np.random.Generator, count: int) -> int:
    """Uniform on 0..count-1. `Generator.integers` is slower, both to run and to compile."""
    return int(rng.random() * count)
