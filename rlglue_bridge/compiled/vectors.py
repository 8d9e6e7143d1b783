"""Kernels see an observation or action as one float64 vector: its ints, then its doubles."""

import math
from typing import Any

import numpy as np
from numba import types

from rlglue_bridge.compiled.kernels import kernel
from rlglue_bridge.compiled.state import Floats
from rlglue_bridge.errors import PolyglueError
from rlglue_bridge.taskspec import Space
from rlglue_bridge.values import Value

VECTOR = types.float64[::1]


class Vector:
    """A reusable buffer for the values of one space."""

    def __init__(self, space: Space, name: str, error: type[PolyglueError]) -> None:
        self.numbers: Floats = np.zeros(space.size)
        self._ints = self.numbers[: space.int_count]
        self._doubles = self.numbers[space.int_count :]
        self._int_count, self._double_count = space.int_count, space.double_count
        self._space, self._name, self._error = space, name, error

    def __reduce__(self) -> Any:
        """A copy needs its own views of its own buffer."""
        return Vector, (self._space, self._name, self._error)

    def load(self, value: Value) -> Floats:
        """Copy a value into the buffer."""
        ints, doubles = value.intArray, value.doubleArray
        if len(ints) != self._int_count or len(doubles) != self._double_count:
            raise self._error(
                f"the {self._name} has {len(ints)} ints and {len(doubles)} doubles, but the task "
                f"spec declares {self._int_count} and {self._double_count}"
            )
        if self._int_count:
            self._ints[...] = ints
        if self._double_count:
            self._doubles[...] = doubles
        return self.numbers

    def value(self) -> Value:
        """The buffer as a value of its own."""
        return Value(
            self._ints.astype(np.int32) if self._int_count else [],
            self._doubles.copy() if self._double_count else [],
            [],
        )


@kernel(inline="always")
def all_finite(reward: float, numbers: Floats) -> bool:
    """Whether neither holds NaN or infinity."""
    finite = math.isfinite(reward)
    for index in range(len(numbers)):
        finite &= math.isfinite(numbers[index])
    return finite
