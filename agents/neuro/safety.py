"""Two safeguards that stand between any network and the controls.

The governor bounds the attitude. With the stick centred, each rate dies away and the attitude comes
to rest at tilt + coast · rate; an action moves that resting point by reach · action. The attitude
trails the resting point without overshoot, so it stays inside any ball that holds the latter.

`danger_ahead` says when speed or offset is about to leave the region in which networks are trusted.
"""

import math

import numpy as np

from polyglue.agents.neuro.disturbances import (
    ACTION,
    CHANNELS,
    OFFSET,
    RATE,
    SPEED,
    TILT,
    DisturbanceLog,
)
from polyglue.agents.neuro.pretrained import Pretrained
from rlglue_bridge.compiled import Floats, State, kernel

_TURNING = 3  # the first three channels turn the helicopter
_TILT_SHARE = 0.97  # of the limit; the rest is room for gusts
_TRUSTED_SPEED = 2.5  # m/s
_TRUSTED_OFFSET = 3.0  # m


class Governor(State):
    """A reference governor for the three axes of the attitude."""

    coast: Floats
    reach: Floats
    resting: Floats  # scratch
    radius: float


def new_governor(pretrained: Pretrained) -> Governor:
    """The governor that follows from the model of the motion."""
    motion = pretrained.motion[:_TURNING]
    coast = motion[:, TILT, RATE] / (1 - motion[:, RATE, RATE])
    return Governor(
        coast=coast,
        reach=motion[:, TILT, ACTION] + coast * motion[:, RATE, ACTION],
        resting=np.zeros(_TURNING),
        radius=_TILT_SHARE * pretrained.tilt_limit,
    )


@kernel
def govern(governor: Governor, log: DisturbanceLog, action: Floats) -> None:
    """If the action would rest the attitude outside the ball, aim for the nearest point on it."""
    resting, square = governor.resting, 0.0
    for axis in range(_TURNING):
        coasting = log.parts[axis, TILT] + governor.coast[axis] * log.parts[axis, RATE]
        resting[axis] = coasting + governor.reach[axis] * action[axis]
        square += resting[axis] ** 2
    if square > governor.radius**2:
        excess = 1 - governor.radius / math.sqrt(square)
        for axis in range(_TURNING):
            eased = action[axis] - excess * resting[axis] / governor.reach[axis]
            action[axis] = min(max(eased, -1.0), 1.0)


@kernel
def danger_ahead(log: DisturbanceLog) -> bool:
    """Whether the next step is predicted to leave the trusted region."""
    danger = False
    for channel in range(CHANNELS):
        danger |= abs(log.expected[channel, SPEED] + log.average[channel]) > _TRUSTED_SPEED
        danger |= abs(log.expected[channel, OFFSET]) > _TRUSTED_OFFSET
    return danger
