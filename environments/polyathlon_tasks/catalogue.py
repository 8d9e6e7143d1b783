"""The dynamics from which fresh tasks draw, bandits apart. Each has a stored yardstick.

Released numbers index these lists, so they never change. None is a dynamics of 2009, so that an
agent which is tuned on fresh tasks has still not met the final's.
"""

from polyglue.environments.polyathlon_tasks.task import (
    ACROBOT,
    CAT_AND_MOUSE,
    GRID_WORLD,
    MOUNTAIN_CAR,
    POLE_BALANCING,
    POLE_SWING_UP,
    Dynamics,
)

# fmt: off
# Force, gravity and the pole's length, as multiples of 2009's.
_PHYSICS = {
    MOUNTAIN_CAR: (
        (0.8, 0.8), (0.9, 1.1), (1.0, 0.8), (1.1, 1.2), (1.2, 1.0), (1.3, 1.4), (1.5, 1.1),
        (1.6, 1.5),
    ),
    ACROBOT: (
        (0.8, 0.9), (0.9, 0.7), (1.0, 1.2), (1.2, 0.8), (1.25, 1.1), (1.5, 1.0), (1.5, 1.4),
        (2.0, 1.2),
    ),
    POLE_BALANCING: (
        (0.6, 1.0, 1.0), (0.8, 0.7, 0.6), (0.8, 1.2, 1.5), (1.0, 1.5, 0.8), (1.2, 1.0, 2.0),
        (1.3, 0.8, 1.2), (1.5, 1.3, 1.0), (1.0, 1.1, 0.5),
    ),
    POLE_SWING_UP: (
        (0.8, 0.8, 0.8), (0.8, 1.0, 1.2), (1.0, 0.7, 1.0), (1.1, 1.2, 1.1), (1.2, 0.9, 1.4),
        (1.3, 1.0, 0.9), (1.5, 1.3, 1.2), (0.7, 0.6, 1.3),
    ),
}
_MAZES = (
    "zigzag", "rooms", "pillars", "hook", "marsh", "shelves", "cross", "trap", "ford", "alleys",
)
# The map, the cat, and the rewards for getting home and for being caught.
_CHASES = (
    ("pillars", "stalker", 1.0, -1.0), ("rooms", "stalker", 1.0, -0.5),
    ("trap", "stalker", 0.5, -1.0), ("alleys", "stalker", 1.0, -1.0),
    ("pillars", "ghost", 1.0, -0.5), ("cross", "ghost", 1.0, -1.0),
    ("trap", "ghost", 1.0, -1.0), ("alleys", "ghost", 0.5, -1.0),
    ("pillars", "planner", 0.5, -1.0), ("cross", "planner", 1.0, -0.5),
    ("hook", "planner", 1.0, -1.0), ("alleys", "planner", 1.0, -1.0),
)
# fmt: on

CATALOGUE = {
    family: tuple(Dynamics(family, *numbers) for numbers in rows)  # type: ignore[arg-type]
    for family, rows in _PHYSICS.items()
}
CATALOGUE[GRID_WORLD] = tuple(Dynamics(GRID_WORLD, map=name) for name in _MAZES)
CATALOGUE[CAT_AND_MOUSE] = tuple(
    Dynamics(CAT_AND_MOUSE, map=name, cat=cat, step_reward=0, goal_reward=goal, caught_reward=loss)
    for name, cat, goal, loss in _CHASES
)
