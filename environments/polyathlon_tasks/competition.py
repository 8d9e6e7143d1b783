"""The MDPs of 2009: 6 for training, 13 for the proving runs and 20 for the final test."""

from dataclasses import replace

from polyglue.environments.polyathlon_tasks.codes import (
    ANY,
    FOLD,
    INPUTS,
    PARITY,
    ROOT,
    STAY,
    TESTING_ARMS,
    WAVE,
)
from polyglue.environments.polyathlon_tasks.formulas import ZERO, bell, coin, feature, u1, u2, u3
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
    Task,
)

# Features, in the order in which each family writes them.
_features = tuple(map(feature, range(INPUTS)))
P, V, A, W = _features[:4]
A1, A2, W1, Q = _features[:4]
X, Y, CX, CY = _features[:4]
ROOT_Y, FOLD_X = feature(1, ROOT), feature(0, FOLD)
WAVE_X, WAVE_Y, WAVE_CY = (feature(index, WAVE) for index in (0, 1, 3))

_CAR, _ACROBOT = Dynamics(MOUNTAIN_CAR), Dynamics(ACROBOT)
_BALANCING, _SWING_UP = Dynamics(POLE_BALANCING), Dynamics(POLE_SWING_UP)
_ONE_TO_ONE = (0, 1, 2, 3, 4, 5, 0, 0)
_ALTERNATING = (0, 1, 0, 1, 0, 1, 0, PARITY)
_BLEND = 0.3333 * P**3 + 0.6666 * V**2


def _bandit(means: tuple[float, ...], deviations: tuple[float, ...] = (0.1,) * 6) -> Task:
    return Task(Dynamics(BANDIT, means=means, deviations=deviations), _ONE_TO_ONE, (ZERO,) * INPUTS)


TASKS = {
    "proving1": Task(
        _ACROBOT, (ANY, 0, 2, 1, ANY, ANY, ANY, ANY), (1 - A1, W1**6, W1, 0.5 * A2, W1**3, A1)
    ),
    "proving2": Task(
        Dynamics(CAT_AND_MOUSE, cat="ghost"),
        (3, 1, 3, 0, 2, 0, 0, 0),
        (X, CX, coin, u1, WAVE_CY, WAVE_Y),
    ),
    "proving3": Task(
        Dynamics(GRID_WORLD, map="cup"),
        (2, 1, 0, 3, ANY, ANY, STAY, STAY),
        (1 - X, ROOT_Y, X**2, u1, u2 * Y, X * Y),
    ),
    "proving4": Task(
        _CAR, (0, 1, 2, ANY, ANY, ANY, ANY, ANY), (bell, _BLEND, u2, P**3, V**2, u1 * P**3)
    ),
    "proving5": _bandit((0.1, 0.2, 0.4, 0.8, 0.4, 0.2)),
    "proving6": Task(_CAR, (0, 1, 2, 1, 1, 1, ANY, 1), (P, V, ZERO, ZERO, ZERO, ZERO)),
    "proving7": Task(
        _CAR, (0, 1, 2, ANY, ANY, ANY, ANY, ANY), (u1 * P**3, 1 - u2, V**2, P**3, u2, _BLEND)
    ),
    "proving8": _bandit((0.4, 0.4, 0.7, 0.3, 0.1, 0.2), (0.02, 0.04, 0.5, 0.1, 0.3, 0.0)),
    "proving9": Task(
        Dynamics(GRID_WORLD, map="gate"),
        (ANY, 2, ANY, 1, 0, 3, STAY, STAY),
        (1 - X, u2 * X, u1, 0.5 * (X + Y), X**2, 1 - Y**2),
    ),
    "proving10": Task(
        _CAR, (1, 1, 1, 2, 1, 0, 1, 1), (u2, 0.5 * (P**2 + V), P**2, u1 * P**2, V, u3)
    ),
    "proving11": Task(
        Dynamics(CAT_AND_MOUSE),
        (0, 1, 2, 3, ANY, ANY, STAY, ANY),
        (u1, WAVE_Y, CX, WAVE_X, CY, 0.75 - 0.5 * coin),
    ),
    "proving12": Task(
        _ACROBOT, (ANY, ANY, ANY, 2, 1, 0, ANY, 0), (W1, ZERO, A2**2, Q, Q * W1, A1**2)
    ),
    "proving13": Task(
        Dynamics(
            CONTEXT_BANDIT,
            means=(0.1, 0.4, 0.5, 0.3, 0.4, 0.6),
            deviations=(0.02, 0.04, 0.5, 0.1, 0.3, 0.2),
        ),
        _ONE_TO_ONE,
        _features,
    ),
    "testing1": Task(_BALANCING, _ALTERNATING, (ZERO, V, A, P, ZERO, W)),
    "testing6": Task(_SWING_UP, _ALTERNATING, (P, V, A, W, ZERO, ZERO)),
    "testing7": Task(
        _ACROBOT, (ANY, 0, 2, 1, ANY, ANY, ANY, ANY), (1 - A1, W1**6, Q, 0.5 * A2, W1**3, A1)
    ),
    "testing10": _bandit((0.1, 0.2, 0.6, 0.4, 0.5, 0.2)),
    "testing16": Task(
        Dynamics(
            CONTEXT_BANDIT,
            means=(0.4, 0.1, 0.3, 0.6, 0.4, 0.5),
            deviations=(0.212, 0.04, 0.333, 0.45, 0.11, 0.01),
            arms=TESTING_ARMS,
        ),
        _ONE_TO_ONE,
        _features,
    ),
    "testing17": Task(_BALANCING, (0, 1, 1, 1, 1, 1, 1, 1), (0.5 * V, u1, P**2, 1 - W, P * V, A)),
    "testing18": Task(
        _SWING_UP, (0, 1, 0, 0, 0, 0, 0, 0), (0.5 * u1, 0.75 * A, W**2, P, u2 * W, 1 - V)
    ),
    "testing19": Task(
        Dynamics(CAT_AND_MOUSE, cat="planner"),
        (3, 1, 3, 0, 2, 0, 0, 0),
        (coin, FOLD_X, CX, u1, 0.5 * CY, 1 - Y),
    ),
    "testing20": Task(
        _ACROBOT,
        (ANY, 1, 0, 2, ANY, ANY, ANY, ANY),
        (1 - Q, (1 - W1) ** 2, A2, 0.5 * A1, u1 * (1 - Q), u2),
    ),
}
TASKS["training4"] = replace(
    TASKS["proving2"],
    dynamics=Dynamics(CAT_AND_MOUSE, cat="ghost", step_reward=-0.1, goal_reward=10.0),
)

# The other training and testing MDPs are proving MDPs: their numbers, by the proving MDP's.
_REPEATS = {
    "training": {0: 5, 1: 11, 2: 4, 3: 6, 5: 8},
    "testing": {2: 11, 3: 3, 4: 8, 5: 6, 8: 4, 9: 12, 11: 2, 12: 13, 13: 9, 14: 10, 15: 7},
}
TASKS |= {
    f"{stage}{number}": TASKS[f"proving{original}"]
    for stage, repeats in _REPEATS.items()
    for number, original in repeats.items()
}
