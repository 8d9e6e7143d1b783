"""The maps of the grid world and of cat and mouse, in a square of side 200."""

from typing import NamedTuple

Point = tuple[float, float]


class Map(NamedTuple):
    """A goal, barriers, and where each body starts."""

    goal: tuple[float, ...]  # x, y, width, height
    barriers: tuple[tuple[float, ...], ...]  # x, y, width, height, strength
    walker: Point = (0.1, 0.1)
    mouse: Point = (0.1, 100.0)
    cat: Point = (180.0, 80.0)


def _map(goal: tuple[float, ...], start: Point, cat: Point, *walls: tuple[float, ...]) -> Map:
    """Bodies start off the multiples of 10, so that jitter seldom decides a move or a cat's tie."""
    barriers = tuple(wall if len(wall) == 5 else (*wall, 1) for wall in walls)
    start = (start[0] + 3, start[1] + 4.6)
    return Map(goal, barriers, start, start, (cat[0] + 1, cat[1] + 1))


# fmt: off
MAPS = {
    # Those of 2009.
    "cup": Map(
        (75, 75, 25, 25), ((50, 50, 10, 100, 1), (50, 50, 100, 10, 1), (150, 50, 10, 100, 1))
    ),
    "gate": Map(
        (75, 125, 50, 50), ((0, 50, 100, 30, 1), (100, 50, 30, 30, 0.25), (130, 50, 50, 30, 1))
    ),
    "house": Map(
        (150, 75, 50, 50),
        ((20, 50, 20, 50, 1), (60, 125, 20, 50, 1), (100, 100, 50, 20, 1),
         (130, 30, 20, 120, 1), (90, 10, 20, 50, 1)),
    ),
    # Those of fresh tasks. Released numbers depend on them, so they never change.
    "zigzag": _map((160, 160, 40, 40), (10, 10), (170, 20),
        (50, 0, 20, 140), (120, 60, 20, 140)),
    "rooms": _map((150, 150, 30, 30), (20, 20), (160, 40),
        (90, 0, 10, 40), (90, 60, 10, 90), (90, 170, 10, 30), (20, 90, 70, 10), (100, 110, 70, 10)),
    "pillars": _map((160, 140, 40, 50), (10, 30), (150, 110),
        (40, 40, 30, 30), (110, 30, 30, 40), (50, 120, 40, 30), (120, 110, 20, 50)),
    "hook": _map((90, 90, 30, 30), (10, 170), (100, 20),
        (60, 60, 10, 90), (60, 140, 90, 10), (140, 60, 10, 90), (100, 60, 50, 10)),
    "marsh": _map((160, 80, 30, 40), (10, 90), (180, 170),
        (50, 50, 90, 100, 0.5), (90, 0, 20, 30), (150, 60, 10, 80)),
    "shelves": _map((10, 160, 40, 30), (170, 10), (30, 110),
        (40, 40, 160, 10), (0, 90, 90, 10), (120, 90, 80, 10), (0, 140, 140, 10)),
    "cross": _map((120, 120, 30, 30), (60, 60), (170, 170),
        (90, 30, 20, 140), (30, 90, 140, 20)),
    "trap": _map((160, 80, 40, 40), (20, 90), (170, 30),
        (120, 50, 10, 100), (60, 50, 70, 10), (60, 140, 70, 10)),
    "ford": _map((20, 150, 40, 40), (30, 10), (120, 160),
        (0, 80, 70, 30), (70, 80, 30, 30, 0.75), (100, 80, 50, 30), (80, 140, 10, 60)),
    "alleys": _map((170, 0, 30, 40), (0, 180), (140, 90),
        (30, 110, 20, 70), (70, 20, 20, 100), (110, 90, 20, 90), (150, 0, 10, 70)),
}
# fmt: on
