"""The 6 training and 13 proving MDPs, as rows of data over the six families."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from polyglue.environments.polyathlon import state as names
from polyglue.environments.polyathlon.recipes import (
    BELL,
    COIN,
    ROOT,
    WAVE,
    ZERO,
    Polynomial,
    signal,
)
from polyglue.environments.polyathlon.state import ANY, FEATURES, INPUTS, STAY


class Family(NamedTuple):
    title: str
    code: int
    variables: int
    primitives: int
    draws: str  # that its dynamics use
    parameters: tuple[str, ...] = ()  # the fields of an Mdp that it reads


_REWARDS = ("step_reward", "goal_reward", "caught_reward")
_ARMS = ("means", "deviations")
MOUNTAIN_CAR = Family("mountain car", names.MOUNTAIN_CAR, 2, 3, "k u0")
ACROBOT = Family("acrobot", names.ACROBOT, 4, 3, "k")
GRID_WORLD = Family("grid world", names.GRID_WORLD, 2, 4, "k nx ny", ("map",))
CAT_AND_MOUSE = Family(
    "cat and mouse", names.CAT_AND_MOUSE, 4, 4, "k nx ny ue ud mx my", ("map", "cat", *_REWARDS)
)
BANDIT = Family("bandit", names.BANDIT, 0, 6, "z", _ARMS)
CONTEXT_BANDIT = Family("context bandit", names.CONTEXT_BANDIT, 6, 6, "w z0 z1 z2 z3 z4 z5", _ARMS)


class Map(NamedTuple):
    goal: tuple[float, ...]  # x, y, width, height
    barriers: tuple[tuple[float, ...], ...]  # x, y, width, height, strength


MAPS = {
    "cup": Map(
        (75, 75, 25, 25), ((50, 50, 10, 100, 1), (50, 50, 100, 10, 1), (150, 50, 10, 100, 1))
    ),
    "gate": Map(
        (75, 125, 50, 50), ((0, 50, 100, 30, 1), (100, 50, 30, 30, 0.25), (130, 50, 50, 30, 1))
    ),
    "house": Map(
        (150, 75, 50, 50),
        (
            (20, 50, 20, 50, 1),
            (60, 125, 20, 50, 1),
            (100, 100, 50, 20, 1),
            (130, 30, 20, 120, 1),
            (90, 10, 20, 50, 1),
        ),
    ),
}


@dataclass(frozen=True)
class Mdp:
    family: Family
    primitives: tuple[int, ...]  # for actions 0 to 5, then for those below and those above
    inputs: tuple[Polynomial, ...]
    map: str = "house"
    cat: str = "stalker"
    step_reward: float = -0.01
    goal_reward: float = 1.0
    caught_reward: float = -1.0
    means: tuple[float, ...] = ()
    deviations: tuple[float, ...] = ()


# Features, in the order in which each family writes them.
_features = tuple(signal(FEATURES + index) for index in range(INPUTS))
P, V = _features[:2]
A1, A2, W1, Q = _features[:4]
X, Y, CX, CY = _features[:4]
ROOT_Y = signal(FEATURES + 1, ROOT)
WAVE_X, WAVE_Y, WAVE_CY = (signal(FEATURES + index, WAVE) for index in (0, 1, 3))
# Noise.
u1, u2, u3 = signal(names.U1), signal(names.U2), signal(names.U3)
coin, bell = signal(names.B, COIN), signal(names.G, BELL)

_ONE_TO_ONE = (0, 1, 2, 3, 4, 5, 0, 0)
_BLEND = 0.3333 * P**3 + 0.6666 * V**2

MDPS = {
    "proving1": Mdp(
        ACROBOT, (ANY, 0, 2, 1, ANY, ANY, ANY, ANY), (1 - A1, W1**6, W1, 0.5 * A2, W1**3, A1)
    ),
    "proving2": Mdp(
        CAT_AND_MOUSE, (3, 1, 3, 0, 2, 0, 0, 0), (X, CX, coin, u1, WAVE_CY, WAVE_Y), cat="ghost"
    ),
    "proving3": Mdp(
        GRID_WORLD,
        (2, 1, 0, 3, ANY, ANY, STAY, STAY),
        (1 - X, ROOT_Y, X**2, u1, u2 * Y, X * Y),
        map="cup",
    ),
    "proving4": Mdp(
        MOUNTAIN_CAR, (0, 1, 2, ANY, ANY, ANY, ANY, ANY), (bell, _BLEND, u2, P**3, V**2, u1 * P**3)
    ),
    "proving5": Mdp(
        BANDIT,
        _ONE_TO_ONE,
        (ZERO,) * INPUTS,
        means=(0.1, 0.2, 0.4, 0.8, 0.4, 0.2),
        deviations=(0.1, 0.1, 0.1, 0.1, 0.1, 0.1),
    ),
    "proving6": Mdp(MOUNTAIN_CAR, (0, 1, 2, 1, 1, 1, ANY, 1), (P, V, ZERO, ZERO, ZERO, ZERO)),
    "proving7": Mdp(
        MOUNTAIN_CAR,
        (0, 1, 2, ANY, ANY, ANY, ANY, ANY),
        (u1 * P**3, 1 - u2, V**2, P**3, u2, _BLEND),
    ),
    "proving8": Mdp(
        BANDIT,
        _ONE_TO_ONE,
        (ZERO,) * INPUTS,
        means=(0.4, 0.4, 0.7, 0.3, 0.1, 0.2),
        deviations=(0.02, 0.04, 0.5, 0.1, 0.3, 0.0),
    ),
    "proving9": Mdp(
        GRID_WORLD,
        (ANY, 2, ANY, 1, 0, 3, STAY, STAY),
        (1 - X, u2 * X, u1, 0.5 * (X + Y), X**2, 1 - Y**2),
        map="gate",
    ),
    "proving10": Mdp(
        MOUNTAIN_CAR, (1, 1, 1, 2, 1, 0, 1, 1), (u2, 0.5 * (P**2 + V), P**2, u1 * P**2, V, u3)
    ),
    "proving11": Mdp(
        CAT_AND_MOUSE,
        (0, 1, 2, 3, ANY, ANY, STAY, ANY),
        (u1, WAVE_Y, CX, WAVE_X, CY, 0.75 - 0.5 * coin),
    ),
    "proving12": Mdp(
        ACROBOT, (ANY, ANY, ANY, 2, 1, 0, ANY, 0), (W1, ZERO, A2**2, Q, Q * W1, A1**2)
    ),
    "proving13": Mdp(
        CONTEXT_BANDIT,
        _ONE_TO_ONE,
        _features,
        means=(0.1, 0.4, 0.5, 0.3, 0.4, 0.6),
        deviations=(0.02, 0.04, 0.5, 0.1, 0.3, 0.2),
    ),
}
MDPS |= {
    "training0": MDPS["proving5"],
    "training1": MDPS["proving11"],
    "training2": MDPS["proving4"],
    "training3": MDPS["proving6"],
    "training4": replace(MDPS["proving2"], step_reward=-0.1, goal_reward=10.0),
    "training5": MDPS["proving8"],
}
