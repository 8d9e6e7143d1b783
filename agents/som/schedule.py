"""Parameters that decay with time: last + (first − last) exp(−t / time)."""

import math

from rlglue_bridge.compiled import State, kernel


class Schedule(State):
    """One decaying parameter."""

    first: float
    last: float
    time: float  # steps


def schedule(ends: tuple[float, float], time: float) -> Schedule:
    """A schedule from its first and last values."""
    return Schedule(first=ends[0], last=ends[1], time=time)


@kernel(inline="always")
def value_at(decay: Schedule, step: int) -> float:
    """The value after `step` steps."""
    # The cap keeps long runs out of subnormal numbers, which are slow.
    return decay.last + (decay.first - decay.last) * math.exp(-min(step / decay.time, 100.0))
