"""The latest steps, in order, in a ring."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from rlglue_bridge.compiled import Floats, Floats2, Ints, State, kernel

# What followed a step's action. It stays UNKNOWN where an episode was cut off.
UNKNOWN, CONTINUED, ENDED = 0, 1, 2
MOST_STEPS, MOST_SIGNAL_VALUES = 2**18, 2**24


class Buffer(State):
    """Step number t is kept at index t % capacity, which is a power of 2."""

    signals: Floats2  # (capacity, signals): the inputs, then their latest changes
    tiles: Annotated[NDArray[np.int32], 2]  # (capacity, tilings)
    state: Ints  # its number in the tabular model
    choice: Ints
    reward: Floats
    outcome: Ints
    target: Floats  # the latest estimate of the action's value
    error: Floats  # scratch: what the selected signals leave unexplained of that
    steps: int = 0
    size: int = 0  # how many of them are kept


def new_buffer(signals: int, tilings: int) -> Buffer:
    """An empty buffer, which holds fewer steps where there are many signals."""
    capacity = min(MOST_STEPS, 1 << ((MOST_SIGNAL_VALUES // signals).bit_length() - 1))
    columns: dict[str, Any] = {name: np.zeros(capacity) for name in ("reward", "target", "error")}
    columns |= {name: np.zeros(capacity, dtype=np.int64) for name in ("state", "choice", "outcome")}
    return Buffer(
        signals=np.zeros((capacity, signals)),
        tiles=np.zeros((capacity, tilings), dtype=np.int32),
        **columns,
    )


@kernel(inline="always")
def index_of(buffer: Buffer, step: int) -> int:
    """Where a step is kept."""
    return step & (len(buffer.choice) - 1)


@kernel(inline="always")
def shuffled(buffer: Buffer, count: int) -> int:
    """Indices in an order that a prime scrambles, since successive steps are alike."""
    return count * 2654435761 % buffer.size


@kernel
def mix(code: int, value: float) -> int:
    """Extend a hash by a number."""
    bits = np.uint64(code) ^ np.float64(value + 0.0).view(np.uint64)  # -0.0 + 0.0 is 0.0
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9) + np.uint64(1)
    return int(np.int64(bits ^ (bits >> np.uint64(32))))
