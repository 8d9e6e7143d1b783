"""Generates a task from a number, in the manner of the 2009 organisers.

A released number keeps its meaning for ever. So the choices come from SHA-256 and not from a
library's generator, they are made in whole numbers, and no choice here may be added, removed or
reordered. New kinds of task need a new name.
"""

import hashlib
import itertools
from collections.abc import Iterable, Sequence
from typing import TypeVar

from polyglue.environments.polyathlon_tasks.catalogue import CATALOGUE
from polyglue.environments.polyathlon_tasks.codes import (
    ACTIONS,
    ANY,
    COIN,
    FOLD,
    INPUTS,
    ROOT,
    TENT_ARMS,
    WAVE,
)
from polyglue.environments.polyathlon_tasks.formulas import (
    ONE,
    ZERO,
    Polynomial,
    bell,
    coin,
    feature,
    u1,
    u2,
    u3,
)
from polyglue.environments.polyathlon_tasks.task import (
    ACROBOT,
    BANDIT,
    CAT_AND_MOUSE,
    CONTEXT_BANDIT,
    GRID_WORLD,
    MOUNTAIN_CAR,
    POLE_BALANCING,
    POLE_SWING_UP,
    Dynamics,
    Family,
    Task,
    Tent,
)

T = TypeVar("T")

_FAMILIES = (
    *(MOUNTAIN_CAR, ACROBOT, GRID_WORLD, CAT_AND_MOUSE),
    *(BANDIT, CONTEXT_BANDIT, POLE_BALANCING, POLE_SWING_UP),
)


class _Choices:
    """An endless, repeatable stream of random choices."""

    def __init__(self, number: int) -> None:
        self._texts = (f"polyathlon/fresh{number}:{count}" for count in itertools.count())

    def integer(self, low: int, high: int) -> int:
        digest = hashlib.sha256(next(self._texts).encode()).digest()
        return low + int.from_bytes(digest, "big") % (high - low + 1)

    def hundredths(self, low: int, high: int) -> float:
        return self.integer(low, high) / 100

    def one_in(self, count: int) -> bool:
        return self.integer(1, count) == 1

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.integer(0, len(left) - 1)) for _ in range(len(left))]


def fresh_task(number: int) -> Task:
    """The task `polyathlon/freshN`."""
    choose = _Choices(number)
    family = choose.pick(_FAMILIES)
    if family in CATALOGUE:
        dynamics = choose.pick(CATALOGUE[family])
        table = _action_table(choose, dynamics.primitive_count)
        while _traps_random_play(dynamics, table):
            table = _action_table(choose, dynamics.primitive_count)
    else:
        arms = choose.integer(3, ACTIONS)
        table = _action_table(choose, arms)
        dynamics = (_bandit if family == BANDIT else _context_bandit)(choose, table)
    scale, shift = _rewards(choose, family)
    inputs = _inputs(choose, dynamics)
    return Task(dynamics, (*table, table[0], table[0]), inputs, scale, shift, clips_inputs=True)


def needed_features(dynamics: Dynamics) -> list[int]:
    """The features that determine the hidden state, as far as rewards depend on it."""
    if dynamics.family == CONTEXT_BANDIT:
        return sorted({tent.part for tent in dynamics.tents})
    # The acrobot's Q repeats its second angle.
    return [index for index, name in enumerate(dynamics.family.features) if name != "Q"]


def _traps_random_play(dynamics: Dynamics, table: list[int]) -> bool:
    """Whether one random episode could last most of a budget, which would blur the score's 0.

    A biased torque can hold the acrobot short of its goal, and a drift can hold the mouse in a
    corner while a barrier holds the cat.
    """
    count = table.count
    if dynamics.family == CAT_AND_MOUSE and dynamics.cat != "ghost":
        return count(0) != count(1) or count(2) != count(3)
    return dynamics.family == ACROBOT and count(0) != count(2)


def _action_table(choose: _Choices, primitives: int) -> list[int]:
    """Every primitive has an action of its own, so the table never holds the best policy back."""
    spare = [
        ANY if choose.one_in(2) else choose.integer(0, primitives - 1)
        for _ in range(ACTIONS - primitives)
    ]
    return choose.shuffled([*range(primitives), *spare])


def _arm_heights(choose: _Choices, table: list[int]) -> list[float]:
    """One arm is best, and far enough above the random policy that luck hardly moves a score."""
    arms = max(table) + 1
    while True:
        heights = [choose.integer(5, 90) for _ in range(arms)]
        second, top = sorted(heights)[-2:]
        total = sum(sum(heights) if arm == ANY else arms * heights[arm] for arm in table)
        if top - second >= 3 and (top - 25) * arms * ACTIONS >= total:
            return [height / 100 for height in heights]


def _bandit(choose: _Choices, table: list[int]) -> Dynamics:
    means = _arm_heights(choose, table)
    deviations = [choose.hundredths(0, 30) for _ in means]
    return Dynamics(BANDIT, means=tuple(means), deviations=tuple(deviations))


def _context_bandit(choose: _Choices, table: list[int]) -> Dynamics:
    arms, matters = max(table) + 1, choose.one_in(2)
    parts = choose.shuffled(range(INPUTS))[: choose.integer(1, arms // 2)]
    if matters:  # steep tents of like height, so that the context decides which is best
        shapes = [(choose.hundredths(70, 80), choose.hundredths(100, 150)) for _ in range(arms)]
    else:
        shapes = [(peak, choose.hundredths(0, 20)) for peak in _arm_heights(choose, table)]
    # The arms that read one part have their peaks spread along it.
    places = []
    for index, part in enumerate(parts):
        count = len(range(index, arms, len(parts)))
        places += [(part, 10 + 80 * rank // (count - 1)) for rank in range(count)]
    tents = (
        Tent(part, choose.hundredths(centre - 10, centre + 10), *shape, choose.hundredths(0, 20))
        for (part, centre), shape in zip(choose.shuffled(places), shapes, strict=True)
    )
    return Dynamics(
        CONTEXT_BANDIT,
        tents=tuple(tents),
        means=tuple(choose.hundredths(40, 60) for _ in range(INPUTS)),
        deviations=tuple(choose.hundredths(25, 35) for _ in range(INPUTS)),
        arms=TENT_ARMS,
        context_matters=matters,
    )


def _rewards(choose: _Choices, family: Family) -> tuple[float, float]:
    """A scale and a shift. Rewards stay in [-1, 1], and none tempts an agent to fail early."""
    size = choose.hundredths(20, 95)
    if family in (MOUNTAIN_CAR, ACROBOT, GRID_WORLD):
        # A cost for each step, a prize at the goal, or both.
        step, goal = choose.pick(((-size, 0), (-size, 0), (-size / 100, size), (0, size)))
        return goal - step, goal
    if family == POLE_BALANCING:
        step, fall = choose.pick(((size, -size), (size, 0), (0, -size)))
        return (step - fall) / 2, (step + fall) / 2
    if family == CAT_AND_MOUSE:
        return size, -size * choose.pick((0, 0.002, 0.005, 0.01))
    if family == POLE_SWING_UP:
        return size, size * choose.pick((0.001, 0, -0.001))
    return size, choose.pick((0, 0, -size / 2, -size)) if family == BANDIT else 0


def _inputs(choose: _Choices, dynamics: Dynamics) -> tuple[Polynomial, ...]:
    """Six inputs, from which the needed features can be worked out exactly, one after another."""
    needed = choose.shuffled(needed_features(dynamics))
    inputs: list[Polynomial] = []
    for place, index in enumerate(needed):
        has_room = len(inputs) + len(needed) - place < INPUTS
        if place and choose.one_in(5):  # mixed with a feature that is already known
            share = choose.hundredths(50, 80)
            other = feature(choose.pick(needed[:place]))
            inputs.append(share * _bent(choose, index) + (1 - share) * other)
        elif has_room and choose.one_in(10):  # folded, with another input to say which side
            inputs += [feature(index, FOLD), feature(index, COIN)]
        else:
            inputs.append(_rescaled(choose, _bent(choose, index)))
    noises = choose.shuffled((u1, u2, u3, coin, bell))
    if dynamics.family == BANDIT:
        inputs = noises[: choose.integer(0, 2)]
        inputs += [ZERO] * (INPUTS - len(inputs))
    while len(inputs) < INPUTS:
        inputs.append(_distractor(choose, dynamics, noises.pop()))
    return tuple(choose.shuffled(inputs))


def _bent(choose: _Choices, index: int) -> Polynomial:
    """A strictly monotonic function of a feature."""
    x = feature(index)
    return choose.pick((x, x, x, x**2, x**3, feature(index, ROOT), feature(index, WAVE)))


def _rescaled(choose: _Choices, x: Polynomial) -> Polynomial:
    """An input as it is, reversed, or squeezed into a part of its range."""
    width = choose.integer(40, 80)
    squeezed = choose.hundredths(0, 100 - width) * ONE + width / 100 * x
    return choose.pick((x, x, 1 - x, squeezed))


def _distractor(choose: _Choices, dynamics: Dynamics, noise: Polynomial) -> Polynomial:
    """An input that an agent can do without."""
    first, second = choose.shuffled(range(len(dynamics.family.features)))[:2]
    x, y = feature(first), feature(second)
    return choose.pick(
        (ZERO, noise, noise, noise * x, x * y, 0.5 * (x + y), feature(first, FOLD), 1 - x**2)
    )
