"""Small control problems that are not in the Polyathlon.

Each step function advances the hidden state `x`, and returns the reward and whether the episode
has ended. The numbers that an agent may see come first in `x`, and lie in [0, 1].
"""

import math

from numpy.random import Generator

from rlglue_bridge.compiled import Floats, kernel

POLE, PUDDLES, PENDULUM, CONTEXTS, RIVER = range(5)
HIDDEN_SIZE = 5


@kernel
def _clip(x: float) -> float:
    return min(max(x, 0.0), 1.0)


@kernel
def restart(kind: int, x: Floats, rng: Generator) -> None:
    for i in range(len(x)):
        x[i] = rng.random()
        if kind == POLE:
            x[i] = 0.45 + 0.1 * x[i]
    if kind == PUDDLES:
        x[0], x[1] = 0.3 * x[0], 0.3 + 0.4 * x[1]
    elif kind == PENDULUM:
        x[0], x[1] = 0.5, 0.5
    elif kind == RIVER:
        x[0] = x[1] = 0.0


@kernel
def _pole(x: Floats, push: int) -> tuple[float, bool]:
    """Place, tilt and their rates. It pays 1 for each step that the pole survives."""
    place, tilt = 4.8 * (x[0] - 0.5), 0.42 * (x[1] - 0.5)
    speed, spin = 6 * (x[2] - 0.5), 7 * (x[3] - 0.5)
    sin, cos = math.sin(tilt), math.cos(tilt)
    shove = (20 * push - 10 + 0.05 * spin**2 * sin) / 1.1
    swing = (9.8 * sin - cos * shove) / (2 / 3 - 0.05 * cos**2 / 1.1)
    place, tilt = place + 0.02 * speed, tilt + 0.02 * spin
    speed, spin = speed + 0.02 * (shove - 0.05 * swing * cos / 1.1), spin + 0.02 * swing
    x[0], x[1] = _clip(0.5 + place / 4.8), _clip(0.5 + tilt / 0.42)
    x[2], x[3] = _clip(0.5 + speed / 6), _clip(0.5 + spin / 7)
    fallen = abs(place) > 2.4 or abs(tilt) > 0.21
    return 1.0 - fallen, fallen


@kernel
def _puddles(x: Floats, move: int, rng: Generator) -> tuple[float, bool]:
    x[move // 2] += 0.1 * (move % 2) - 0.05
    for i in range(2):
        x[i] = _clip(x[i] + 0.01 * rng.standard_normal())
    if x[0] + x[1] > 1.9:
        return 0.0, True
    first = math.hypot(max(abs(x[0] - 0.275) - 0.175, 0.0), x[1] - 0.75)
    second = math.hypot(x[0] - 0.45, max(abs(x[1] - 0.6) - 0.2, 0.0))
    return -1 - 400 * max(0.1 - min(first, second), 0.0), False


@kernel
def _pendulum(x: Floats, torque: int, rng: Generator) -> tuple[float, bool]:
    """Upright is at angle 0. The motor is too weak to lift it, and a knock comes now and then."""
    angle, spin = 2 * math.pi * x[0], 16 * (x[1] - 0.5)
    spin += 0.05 * (15 * math.sin(angle) + 4 * (torque - 1))
    if rng.random() < 0.01:
        spin += 3 * rng.standard_normal()
    x[1] = _clip(0.5 + spin / 16)
    x[0] = (x[0] + 0.05 * 16 * (x[1] - 0.5) / (2 * math.pi)) % 1
    return math.cos(2 * math.pi * x[0]), False


@kernel
def _river(x: Floats, upstream: int, rng: Generator) -> tuple[float, bool]:
    """Twelve pools. The first pays a little, and the last, against the current, pays well."""
    pool, luck = round(11 * x[0]), rng.random()
    x[0] = _clip((pool + ((luck < 0.35) - 1.0 * (luck > 0.95) if upstream else -1.0)) / 11)
    return 1.0 * (pool == 11) if upstream else 0.05 * (pool == 0), False


@kernel
def advance(kind: int, x: Floats, action: int, rng: Generator) -> tuple[float, bool]:
    if kind == POLE:
        return _pole(x, action)
    if kind == PUDDLES:
        return _puddles(x, action, rng)
    if kind == PENDULUM:
        return _pendulum(x, action, rng)
    if kind == RIVER:
        return _river(x, action, rng)
    miss = math.hypot(x[0] - (action % 3) / 2, x[1] - action // 3)  # each arm has a best spot
    return 1.0 * (rng.random() < 0.9 - 0.6 * miss), True
