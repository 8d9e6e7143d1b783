"""The disturbances of each flight: what a linear model of its own motion failed to predict.

Each control has a channel, which watches up to four parts of the observation. On each step

    gust = parts - motion · (previous parts, previous action, 1)

A record per step and channel keeps the gust and the input features derived from it. The
gusts hardly depend on who was flying, so other networks can be rolled out against the same records.
"""

import numpy as np

from rlglue_bridge.compiled import Floats, Floats2, Floats3, State, kernel

CHANNELS = 4  # aileron, elevator, rudder, collective
PARTS = 4
SPEED, OFFSET, RATE, TILT = range(PARTS)
ACTION, CONSTANT = PARTS, PARTS + 1  # the further columns of `motion`
ABSENT = -1
WATCHED = np.array([[1, 4, 6, 9], [0, 3, 7, 10], [ABSENT, ABSENT, 8, 11], [2, 5, ABSENT, ABSENT]])

# A record is the gust's four parts, then these columns.
CONTINUES = PARTS  # 0 on an episode's first record, whose gust is the whole observation
FIRST_FEATURE = BIAS = PARTS + 1
LAST_LINEAR, LAST_ANGULAR, MEAN_LINEAR, FIRST_FORECAST = range(BIAS + 1, BIAS + 5)
LEADS = (0, 1, 2, 4, 7)  # steps ahead of each forecast
RECORD_SIZE = FIRST_FORECAST + len(LEADS)
FEATURES = RECORD_SIZE - FIRST_FEATURE

_AVERAGE_RATE = 0.1  # per step
_MEAN_WINDOW = 200  # episodes; it lets a saved agent get used to another wind
_LONGEST_LEAD = max(LEADS)

Parts = tuple[float, float, float, float]


class DisturbanceLog(State):
    """The records of one flight, and the mean gusts of earlier episodes."""

    motion: Floats3  # see Pretrained
    low: Floats  # of observations
    high: Floats
    parts: Floats2  # (channels, parts), as last observed
    expected: Floats2  # (channels, parts), on the next step
    average: Floats  # (channels,): the moving average of the linear gust, its SPEED part
    mean_gusts: Floats2  # (steps, channels): the mean linear gust at each step of an episode
    visits: Floats  # (steps,)
    records: Floats3  # (channels, capacity + 1, RECORD_SIZE); the spare record takes any overflow
    current: int = 0  # the record of this step
    filled: int = 0
    step: int = 0  # steps since the episode began


def new_log(motion: Floats3, low: Floats, high: Floats, capacity: int) -> DisturbanceLog:
    """An empty log with room for `capacity` steps."""
    steps = capacity + 1 + _LONGEST_LEAD
    return DisturbanceLog(
        motion=motion.copy(),
        low=low,
        high=high,
        parts=np.zeros((CHANNELS, PARTS)),
        expected=np.zeros((CHANNELS, PARTS)),
        average=np.zeros(CHANNELS),
        mean_gusts=np.zeros((steps, CHANNELS)),
        visits=np.zeros(steps),
        records=np.zeros((CHANNELS, capacity + 1, RECORD_SIZE)),
    )


@kernel(inline="always")
def parts_of(log: DisturbanceLog, channel: int) -> Parts:
    """A channel's parts of the latest observation."""
    parts = log.parts
    return parts[channel, 0], parts[channel, 1], parts[channel, 2], parts[channel, 3]


@kernel(inline="always")
def predict(motion: Floats3, channel: int, part: int, parts: Parts, action: float) -> float:
    """The model's next value of one part."""
    row = motion[channel, part]
    drift = (row[0] * parts[0] + row[1] * parts[1]) + (row[2] * parts[2] + row[3] * parts[3])
    return drift + row[CONSTANT] + row[ACTION] * action  # type: ignore[no-any-return]


@kernel
def begin_episode(log: DisturbanceLog) -> None:
    """Forget the last episode's final step."""
    log.step = 0
    for channel in range(CHANNELS):
        log.average[channel] = 0.0
        for part in range(PARTS):
            log.expected[channel, part] = 0.0


@kernel
def observe(log: DisturbanceLog, observation: Floats, learning: bool) -> None:
    """Write the next record. Unless `learning`, it is the spare one and `mean_gusts` stays."""
    capacity = log.records.shape[1] - 1
    log.current = log.filled if learning else capacity
    step = min(log.step, capacity)
    for channel in range(CHANNELS):
        record = log.records[channel, log.current]
        for part in range(PARTS):
            index, seen = WATCHED[channel, part], 0.0
            if index != ABSENT:
                seen = min(max(observation[index], log.low[index]), log.high[index])
            log.parts[channel, part] = seen
            record[part] = seen - log.expected[channel, part]
        average = log.average[channel] + _AVERAGE_RATE * (record[SPEED] - log.average[channel])
        record[CONTINUES] = step > 0
        record[BIAS] = 1.0
        record[LAST_LINEAR], record[LAST_ANGULAR] = record[SPEED], record[RATE]
        record[MEAN_LINEAR] = log.average[channel] = average
        for slot in range(len(LEADS)):
            later = step + LEADS[slot]
            forecast = log.mean_gusts[later, channel] - average
            record[FIRST_FORECAST + slot] = forecast if log.visits[later] else 0.0
    if learning and step < capacity:
        log.visits[step] = min(log.visits[step] + 1, _MEAN_WINDOW)
        share = 1 / log.visits[step]
        for channel in range(CHANNELS):
            gust = log.records[channel, log.current, SPEED]
            log.mean_gusts[step, channel] += share * (gust - log.mean_gusts[step, channel])
        log.filled = min(log.filled + 1, capacity)
    log.step = step + 1


@kernel
def expect(log: DisturbanceLog, action: Floats) -> None:
    """Predict the next observation, now that the action is known."""
    for channel in range(CHANNELS):
        parts, control = parts_of(log, channel), action[channel]
        for part in range(PARTS):
            log.expected[channel, part] = predict(log.motion, channel, part, parts, control)
