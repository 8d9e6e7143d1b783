"""The agent's memory of the air: what a linear model of its own motion failed to predict.

Each control has a channel, which watches up to four parts of the observation. On each step

    gust = parts - motion · (previous parts, previous action, 1)

A page per step and channel keeps the gust and the memory inputs (senses) derived from it. The
gusts hardly depend on who was flying, so other networks can be rehearsed against the same pages.
"""

import numpy as np

from rlglue_bridge.compiled import Floats, Floats2, Floats3, State, kernel

CHANNELS = 4  # aileron, elevator, rudder, collective
PARTS = 4
SPEED, OFFSET, RATE, TILT = range(PARTS)
ACTION, CONSTANT = PARTS, PARTS + 1  # the further columns of `motion`
ABSENT = -1
WATCHED = np.array([[1, 4, 6, 9], [0, 3, 7, 10], [ABSENT, ABSENT, 8, 11], [2, 5, ABSENT, ABSENT]])

# A page is the gust's four parts, then these columns.
CONTINUES = PARTS  # 0 on an episode's first page, whose gust is the whole observation
FIRST_SENSE = BIAS = PARTS + 1
LAST_PUSH, LAST_TWIST, STEADY_PUSH, FIRST_FORECAST = range(BIAS + 1, BIAS + 5)
LEADS = (0, 1, 2, 4, 7)  # steps ahead of each forecast
PAGE = FIRST_FORECAST + len(LEADS)
SENSES = PAGE - FIRST_SENSE

_STEADY_RATE = 0.1  # per step
_CLIMATE_MEMORY = 200  # episodes; it lets a saved agent get used to another wind
_LONGEST_LEAD = max(LEADS)

Parts = tuple[float, float, float, float]


class Logbook(State):
    motion: Floats3  # see Schooling
    low: Floats  # of observations
    high: Floats
    parts: Floats2  # (channels, parts), as last observed
    expected: Floats2  # (channels, parts), on the next step
    steady: Floats  # (channels,): the moving average of the push, which is the gust's SPEED part
    climate: Floats2  # (ticks, channels): the mean push at each step of an episode
    visits: Floats  # (ticks,)
    pages: Floats3  # (channels, capacity + 1, PAGE); the spare page takes any overflow
    page: int = 0  # the current one
    filled: int = 0
    tick: int = 0  # steps since the episode began


def new_logbook(motion: Floats3, low: Floats, high: Floats, capacity: int) -> Logbook:
    ticks = capacity + 1 + _LONGEST_LEAD
    return Logbook(
        motion=motion.copy(),
        low=low,
        high=high,
        parts=np.zeros((CHANNELS, PARTS)),
        expected=np.zeros((CHANNELS, PARTS)),
        steady=np.zeros(CHANNELS),
        climate=np.zeros((ticks, CHANNELS)),
        visits=np.zeros(ticks),
        pages=np.zeros((CHANNELS, capacity + 1, PAGE)),
    )


@kernel(inline="always")
def parts_of(log: Logbook, channel: int) -> Parts:
    parts = log.parts
    return parts[channel, 0], parts[channel, 1], parts[channel, 2], parts[channel, 3]


@kernel(inline="always")
def predict(motion: Floats3, channel: int, part: int, parts: Parts, action: float) -> float:
    row = motion[channel, part]
    drift = (row[0] * parts[0] + row[1] * parts[1]) + (row[2] * parts[2] + row[3] * parts[3])
    return drift + row[CONSTANT] + row[ACTION] * action  # type: ignore[no-any-return]


@kernel
def begin_episode(log: Logbook) -> None:
    log.tick = 0
    for channel in range(CHANNELS):
        log.steady[channel] = 0.0
        for part in range(PARTS):
            log.expected[channel, part] = 0.0


@kernel
def observe(log: Logbook, observation: Floats, learning: bool) -> None:
    """Write the next page. Unless `learning`, it is the spare one and the climate stays."""
    capacity = log.pages.shape[1] - 1
    log.page = log.filled if learning else capacity
    tick = min(log.tick, capacity)
    for channel in range(CHANNELS):
        page = log.pages[channel, log.page]
        for part in range(PARTS):
            index, seen = WATCHED[channel, part], 0.0
            if index != ABSENT:
                seen = min(max(observation[index], log.low[index]), log.high[index])
            log.parts[channel, part] = seen
            page[part] = seen - log.expected[channel, part]
        steady = log.steady[channel] + _STEADY_RATE * (page[SPEED] - log.steady[channel])
        page[CONTINUES] = tick > 0
        page[BIAS] = 1.0
        page[LAST_PUSH], page[LAST_TWIST] = page[SPEED], page[RATE]
        page[STEADY_PUSH] = log.steady[channel] = steady
        for slot in range(len(LEADS)):
            later = tick + LEADS[slot]
            forecast = log.climate[later, channel] - steady
            page[FIRST_FORECAST + slot] = forecast if log.visits[later] else 0.0
    if learning and tick < capacity:
        log.visits[tick] = min(log.visits[tick] + 1, _CLIMATE_MEMORY)
        share = 1 / log.visits[tick]
        for channel in range(CHANNELS):
            push = log.pages[channel, log.page, SPEED]
            log.climate[tick, channel] += share * (push - log.climate[tick, channel])
        log.filled = min(log.filled + 1, capacity)
    log.tick = tick + 1


@kernel
def expect(log: Logbook, action: Floats) -> None:
    for channel in range(CHANNELS):
        parts, control = parts_of(log, channel), action[channel]
        for part in range(PARTS):
            log.expected[channel, part] = predict(log.motion, channel, part, parts, control)
