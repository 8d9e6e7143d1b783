"""Kernels see an observation or action as one float64 vector: its ints, then its doubles."""

import math

import numpy as np

from rlglue_bridge.compiled.kernels import kernel
from rlglue_bridge.compiled.state import Floats
from rlglue_bridge.errors import IllegalAction, IllegalObservation
from rlglue_bridge.taskspec import Space
from rlglue_bridge.values import Value

_INT32, _new = np.dtype(np.int32), object.__new__  # looked up once: each step comes through here


class Vector:
    """A reusable buffer for the values of one space."""

    def __init__(self, space: Space, is_action: bool) -> None:
        self.numbers: Floats = np.zeros(space.size)
        self._ints = self.numbers[: space.int_count]
        self._doubles = self.numbers[space.int_count :]
        self._int_count, self._double_count = space.int_count, space.double_count
        self._is_action = is_action

    def load(self, value: Value) -> None:
        """Copy a value into the buffer. An action may have spare numbers, which are dropped."""
        ints, doubles = value.intArray, value.doubleArray
        int_count, double_count = self._int_count, self._double_count
        if len(ints) != int_count or len(doubles) != double_count:
            if not self._is_action or len(ints) < int_count or len(doubles) < double_count:
                raise (IllegalAction if self._is_action else IllegalObservation)(
                    f"the {'action' if self._is_action else 'observation'} has {len(ints)} ints "
                    f"and {len(doubles)} doubles, but the task spec declares {int_count} and "
                    f"{double_count}"
                )
            ints, doubles = ints[:int_count], doubles[:double_count]
        if int_count == 1:  # most actions
            self._ints[0] = ints[0]
        elif int_count:
            self._ints[...] = ints
        if double_count:
            self._doubles[...] = doubles

    def value(self) -> Value:
        """The buffer as a value of its own."""
        value = _new(Value)
        value.intArray = self._ints.astype(_INT32) if self._int_count else []
        value.doubleArray = self._doubles.copy() if self._double_count else []
        value.charArray = []
        return value


@kernel(inline="always")
def all_finite(reward: float, numbers: Floats) -> bool:
    """Whether neither holds NaN or infinity."""
    finite = math.isfinite(reward)
    for index in range(len(numbers)):
        finite &= math.isfinite(numbers[index])
    return finite
